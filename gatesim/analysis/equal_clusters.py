"""A synthetic history of equal clusters, for sizing a test of clusters without data."""

from typing import Annotated

import numpy as np
from pydantic import Field

from gatesim.core.options import Integer, Options, Share
from gatesim.simulation.history import History
from gatesim.simulation.processes.process import Process
from gatesim.simulation.resampling import Resampled
from gatesim.simulation.series import Series

_ROW_COUNT = 2_000_000


class ClusterRequest(Options):
    cluster_rows: Annotated[Integer, Field(ge=1, le=10_000)]
    correlation: Share


def build_clustered_process(process: Process, request: ClusterRequest, seed: int) -> Process:
    """Each row mixes its own draw from `process` with one that its cluster shares."""
    stream, rng = process.build_stream(), np.random.default_rng(seed)
    cluster_count = max(_ROW_COUNT // request.cluster_rows, 2000)
    individual = stream.draw_windows(request.cluster_rows, cluster_count, rng).differences
    shared = stream.draw_windows(1, cluster_count, rng).differences
    if stream.scale.is_binary:
        is_shared = rng.random(individual.shape) < request.correlation**0.5
        values = np.where(is_shared, shared, individual)
    else:
        values = request.correlation**0.5 * shared + (1 - request.correlation) ** 0.5 * individual
    series = Series(values.ravel(), np.arange(cluster_count).repeat(request.cluster_rows))
    return Resampled(history=History([series], stream.scale, is_independent=True))
