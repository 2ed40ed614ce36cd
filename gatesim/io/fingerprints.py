"""Fingerprints of a hold-out's columns, and the probability that another hold-out shares one."""

import hashlib
import math
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sample import IdColumn, Sample
from gatesim.io.columns import factorize_values
from gatesim.io.values import normalize_group

NEGLIGIBLE_PROBABILITY = 1e-9
_DIGEST_LENGTH = 16
_MIN_MEAN_CLASS_SIZE = 10  # labels with more values than this allows are not strata
_MAX_PATTERN_ROWS = 2**16
_MIN_VARIOGRAM_RATIO = 0.1  # it is about 1 at every lag for rows in random order


class CollisionProbabilities(NamedTuple):
    """The probabilities that a fresh hold-out with the same labels reproduces a model's results."""

    counts: float  # in any order
    exact: float  # row by row


class ModelFingerprints(NamedTuple):
    """One model's results, as the log stores them."""

    exact: str  # in row order
    by_id: str | None  # in id order, if ids are named and a collision is negligible
    counts: str  # of the multiset of (label, result)
    joint_counts: str  # of the multiset of (label, champion's result, result)


class HoldoutFingerprints(NamedTuple):
    """What recognises a hold-out whose rows are in another order."""

    label_counts: str  # of the multiset of labels, or else of the row count
    id_set: str | None
    label_by_id: str | None  # if the labels are distinctive in id order
    models: list[ModelFingerprints]


def compute_holdout_fingerprints(sample: Sample) -> HoldoutFingerprints:
    labels = [] if sample.label is None else [sample.label]
    id_set = label_by_id = None
    by_id: list[str | None] = [None] * len(sample.names)
    if sample.ids:
        id_set, row_indices = _sort_ids(sample.ids)
        ordered = sample.take_rows(row_indices)
        label, *models = compute_ordered_fingerprints(ordered)
        if ordered.label is not None and is_distinctive(ordered.label):
            label_by_id = combine_fingerprints(id_set, label)
        for index, results in enumerate(sample.results):
            if (
                compute_collision_probabilities(sample.label, results).exact
                < NEGLIGIBLE_PROBABILITY
            ):
                by_id[index] = combine_fingerprints(id_set, label, models[index])
    return HoldoutFingerprints(
        _hash_multiset(*labels or [np.zeros(len(sample), np.int8)]),
        id_set,
        label_by_id,
        [
            ModelFingerprints(
                _hash_results(sample, index),
                by_id[index],
                _hash_multiset(*labels, results),
                _hash_multiset(*labels, sample.results[0], results),
            )
            for index, results in enumerate(sample.results)
        ],
    )


def compute_ordered_fingerprints(sample: Sample) -> list[str | None]:
    """Return the fingerprint of the labels, or None, and then that of each model's results."""
    models = [_hash_results(sample, index) for index in range(len(sample.names))]
    return [None if sample.label is None else _hash_bytes(sample.label.tobytes()), *models]


def combine_fingerprints(*fingerprints: str | None) -> str:
    return _hash_bytes(repr(fingerprints).encode())


def compute_collision_probabilities(label: Array | None, results: Array) -> CollisionProbabilities:
    """Use the normal approximation to the multinomial within each class.

    The class sizes count as fixed, since a stratified hold-out has the same ones every time.
    """
    class_sizes, cells = np.array([len(results)]), _encode_values(results)[1]
    if label is not None:
        classes, class_codes = _encode_values(label)
        if len(classes) * _MIN_MEAN_CLASS_SIZE <= len(label):
            class_sizes = np.bincount(class_codes)
            cells = factorize_values(cells.astype(np.int64) * len(classes) + class_codes)[1]
    cell_sizes = np.bincount(cells)
    log_counts = 0.5 * (
        np.log1p(4 * np.pi * class_sizes).sum() - np.log1p(4 * np.pi * cell_sizes).sum()
    )
    log_order_count = _sum_log_factorials(class_sizes) - _sum_log_factorials(cell_sizes)
    return CollisionProbabilities(math.exp(log_counts), math.exp(log_counts - log_order_count))


def is_distinctive(label: Array) -> bool:
    """Return whether the order of `label` identifies a hold-out, and not just its storage layout.

    It does not if it is sorted, grouped by class, nearly periodic or nearly constant.
    """
    classes, codes = _encode_values(label[:_MAX_PATTERN_ROWS])
    steps = np.diff(codes)
    is_grouped = np.count_nonzero(steps) < len(classes) <= len(codes) / 2
    if is_grouped or (steps >= 0).all() or (steps <= 0).all():
        return False
    if compute_collision_probabilities(None, codes).exact >= NEGLIGIBLE_PROBABILITY:
        return False
    # The codes are permuted, so that only equal labels count as similar.
    values = np.random.default_rng(0).permutation(len(classes))[codes].astype(float)
    values -= values.mean()
    row_count, lags = len(values), np.arange(1, len(values) // 2 + 1)
    products = np.fft.irfft(abs(np.fft.rfft(values, 2 * row_count)) ** 2)[lags]
    squares = np.cumsum(values**2)
    square_sums = squares[row_count - lags - 1] + squares[-1] - squares[lags - 1]
    variogram = (square_sums / 2 - products) / (row_count - lags)
    return bool(variogram.min() > _MIN_VARIOGRAM_RATIO * values.var())


def _sort_ids(columns: tuple[IdColumn, ...]) -> tuple[str, Array]:
    """Return the fingerprint of the set of ids, and the row indices in id order."""
    keys, contents = [], []
    for values, categories in columns:
        if categories is None:
            keys.append(values.astype(np.int64 if values.dtype.kind in "biu" else float))
            continue
        used_codes, codes = factorize_values(values)
        texts = [normalize_group(categories[code]) for code in used_codes.tolist()]
        # By length first, so that numbered ids keep their numeric order and any pattern in it.
        ordered = sorted(set(texts), key=lambda text: (len(text), text))
        ranks = {text: rank for rank, text in enumerate(ordered)}
        keys.append(np.array([ranks[text] for text in texts], np.int64)[codes])
        contents.append(ascii(ordered).encode())
    row_indices = np.lexsort(keys[::-1])
    return _hash_bytes(*contents, *(key[row_indices].tobytes() for key in keys)), row_indices


def _hash_multiset(*columns: Array) -> str:
    """Return a fingerprint of the rows of `columns` that does not depend on their order."""
    cells, contents = np.zeros(len(columns[0]), np.int8), []
    for column in columns:
        distinct, codes = _encode_values(column)
        used_cells, cells = factorize_values(cells.astype(np.int64) * len(distinct) + codes)
        # Adding 0.0 turns -0.0 into 0.0.
        distinct = distinct if distinct.dtype.kind in "UV" else distinct + 0.0
        contents.append(_hash_bytes(distinct.tobytes(), used_cells.tobytes()).encode())
    return _hash_bytes(*contents, np.bincount(cells).tobytes())


def _hash_results(sample: Sample, model_index: int) -> str:
    return sample.compute_digest(slice(model_index, model_index + 1))[:_DIGEST_LENGTH]


def _hash_bytes(*contents: bytes) -> str:
    return hashlib.sha256(b"".join(contents)).hexdigest()[:_DIGEST_LENGTH]


def _encode_values(values: Array) -> tuple[Array, Array]:
    if values.dtype.kind in "UV":  # class names, or packed probabilities
        return np.unique(
            values.view(f"V{values.itemsize}") if values.dtype.names else values,
            return_inverse=True,
        )
    return factorize_values(values.view(np.int8) if values.dtype == bool else values)


def _sum_log_factorials(counts: Array) -> float:
    distinct, frequencies = np.unique(counts, return_counts=True)
    return float(np.array([math.lgamma(count + 1) for count in distinct]) @ frequencies)
