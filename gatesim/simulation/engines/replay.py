"""Run gates over the windows of one recording, in the order in which they occurred."""

from collections.abc import Iterator, Sequence

import numpy as np

from gatesim.core.arrays import Array
from gatesim.gates.batches import WindowBatch
from gatesim.gates.designs import select_design
from gatesim.gates.evaluation import GatePlan
from gatesim.gates.rules.rule import Rule
from gatesim.inference.variance.cosine import estimate_mean_error
from gatesim.simulation.engines.engine import (
    PROMOTED,
    SQUARED_ERROR,
    WINDOWS,
    Experiment,
    build_tally,
    compute_binomial_error,
)
from gatesim.simulation.engines.prefix import UnitSums
from gatesim.simulation.engines.select import choose_engine
from gatesim.simulation.recording import Recording
from gatesim.simulation.series import Series
from gatesim.simulation.source import Window

MAX_SLIDING_WINDOWS = 100_000  # more sliding windows than this are thinned evenly
_MAX_ROW_COUNT = 4_000_000  # and so are those whose every row is read, above this total
_BATCH_SIZE = 2**19  # sums or rows


def replay_recording(
    recording: Recording,
    rules: tuple[Rule, ...],
    row_count: int,
    window: Window,
    random_window_count: int = 0,
    seed: np.random.SeedSequence | None = None,
) -> Array:
    """Return the tally, with its squared errors. It is empty if the recording is too short."""
    experiment, length = Experiment(recording, rules, row_count), len(recording.pair)
    if row_count * window.step > length:
        return build_tally(0, np.zeros(len(rules)), 0)
    if window.kind == "random":
        assert seed is not None
        engine = choose_engine(experiment)(experiment, random_window_count)
        tally = engine(random_window_count, seed).astype(float)
        rates = tally[:, PROMOTED] / random_window_count
        tally[:, SQUARED_ERROR] = compute_binomial_error(rates, random_window_count) ** 2
        return tally
    verdicts = []
    for batch in _iterate_batches(experiment, window):
        evaluations = (plan.evaluate([batch]) for plan in experiment.gate_plans)
        verdicts.append([(result.promoted, result.look_index[0]) for result in evaluations])
    promoted, look_indices = np.concatenate(verdicts, axis=-1).swapaxes(0, 1)
    used_row_counts = [
        plan.looks[indices].sum()
        for plan, indices in zip(experiment.rule_plans, look_indices, strict=True)
    ]
    tally = build_tally(promoted.shape[1], promoted.sum(axis=1, dtype=float), used_row_counts)
    tally[:, SQUARED_ERROR] = estimate_replay_errors(promoted, length // row_count) ** 2
    return tally


def estimate_replay_errors(promoted: Array, disjoint_count: int) -> Array:
    """Return the standard error of each rule's share of `promoted` [rule, window].

    Windows overlap or depend on their neighbours, so it allows for autocorrelation. It is never
    below that of the `disjoint_count` disjoint windows that the recording holds.
    """
    disjoint_count = max(min(promoted.shape[1], disjoint_count), 1)
    smoothed_rates = (promoted.mean(axis=1) * disjoint_count + 0.5) / (disjoint_count + 1)
    min_errors = compute_binomial_error(smoothed_rates, disjoint_count)
    return np.maximum(estimate_mean_error(promoted) if promoted.shape[1] > 1 else 0, min_errors)


def replay_row_ranges(
    recordings: Sequence[Recording], gates: Sequence[tuple[Rule, int | None]], ranges: Array
) -> Array:
    """Return whether each gate, a rule with its `tries`, promotes: [gate, window].

    `recordings` are competing challengers on the same rows. `ranges` is [window, (start, end)].
    """
    pairs, scale = [recording.pair for recording in recordings], recordings[0].scale
    checks = frozenset().union(*(recording.checks for recording in recordings))
    sizes, design = np.diff(ranges)[:, 0], select_design(pairs[0])
    promoted = np.zeros((len(gates), len(ranges)), bool)
    for size in np.unique(sizes).tolist():
        plans = [GatePlan(rule, scale, size, checks, len(pairs), tries) for rule, tries in gates]
        window_indices = np.flatnonzero(sizes == size)
        batch_size = max(_BATCH_SIZE // (size * len(pairs)), 1)
        for indices in np.array_split(window_indices, -(-len(window_indices) // batch_size)):
            row_indices = ranges[indices, :1] + np.arange(size)
            batches = [design.build_batch(pair.take_rows(row_indices)) for pair in pairs]
            promoted[:, indices] = [plan.evaluate(batches).promoted for plan in plans]
    return promoted


def _iterate_batches(experiment: Experiment, window: Window) -> Iterator[WindowBatch]:
    """Yield the windows in time order. A period's spread windows interleave to cover it."""
    assert isinstance(experiment.source, Recording)
    pair, row_count = experiment.source.pair, experiment.row_count
    cuts, step = experiment.cuts, window.step
    reads_rows = experiment.needs_rows or not pair.metric.is_mean or pair.clusters is not None
    if window.kind == "sliding":
        max_count = (
            max(_MAX_ROW_COUNT, 4 * len(pair)) // row_count if reads_rows else MAX_SLIDING_WINDOWS
        )
        starts = np.arange(0, len(pair) - row_count + 1, (len(pair) - row_count) // max_count + 1)
    else:
        periods = np.arange(len(pair) // (row_count * step))
        starts = (periods[:, None] * row_count * step + np.arange(step)).ravel()
    batch_size = max(_BATCH_SIZE // (row_count if reads_rows else len(cuts)), 1)
    batches = np.split(starts, np.arange(batch_size, len(starts), batch_size))
    if reads_rows:
        for batch_starts in batches:
            row_indices = batch_starts[:, None] + step * np.arange(row_count)
            yield select_design(pair).build_batch(pair.take_rows(row_indices))
        return
    # With the `step` interleaved subsequences concatenated, a spread window is contiguous.
    length = -(-len(pair) // step)
    sums = UnitSums([Series(np.resize(pair.compute_differences(), (length, step)).T.ravel())])
    for batch_starts in batches:
        offsets = batch_starts % step * length + batch_starts // step

        def sum_to_cuts(column: int, cut_indices: Array, offsets: Array = offsets) -> Array:
            prefix = sums.prefix[column]
            return prefix[offsets + cuts[cut_indices, None]] - prefix[offsets]

        yield sums.build_batch(cuts, sum_to_cuts)


def replay_swapped(
    recording: Recording,
    rules: tuple[Rule, ...],
    row_count: int,
    window: Window,
    random_window_count: int,
    seed: np.random.SeedSequence,
    *,
    block: int,
    swaps: int,
) -> Array:
    """Replay `swaps` true nulls of the recording. The error is that between them."""
    rules = tuple(rule.resolve_amounts(recording.scale) for rule in rules)
    window_count = -(-random_window_count // swaps)

    def replay_null(null_seed: np.random.SeedSequence) -> Array:
        null = recording.swap_blocks(block, np.random.default_rng(null_seed.spawn(1)[0]))
        return replay_recording(null, rules, row_count, window, window_count, null_seed)

    tallies = np.array([replay_null(null_seed) for null_seed in seed.spawn(swaps)])
    total = tallies.sum(axis=0)
    if swaps > 1 and total[0, WINDOWS]:
        rates = tallies[..., PROMOTED] / tallies[..., WINDOWS]
        total[:, SQUARED_ERROR] = rates.var(axis=0, ddof=1) / swaps
    return total
