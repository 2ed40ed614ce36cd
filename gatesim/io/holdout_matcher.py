"""Give a window's columns the fingerprints that they had before they grew or were shuffled."""

import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from gatesim.core.sample import Sample
from gatesim.io.fingerprints import (
    NEGLIGIBLE_PROBABILITY,
    ModelFingerprints,
    combine_fingerprints,
    compute_collision_probabilities,
    compute_holdout_fingerprints,
    compute_ordered_fingerprints,
    is_distinctive,
)

_MAX_FALSE_LINK_PROBABILITY = 0.01  # for one model, over all comparable models in the log
_MIN_PREFIX_ROWS = 100
_CACHE_SIZE = 2**14  # prefix lengths whose fingerprints are kept


class HoldoutMatcher:
    """Compares a window with the logged hold-outs, which are added one at a time.

    The table `candidates` holds the logged models whose hold-outs have this window's label counts
    and no other ids. Only those can be this window's rows in another order.
    """

    def __init__(self, window: Sample, database: sqlite3.Connection) -> None:
        self._window, self._row_count, self._database = window, len(window), database
        self._fingerprints = compute_holdout_fingerprints(window)
        self._get_prefix_fingerprints = lru_cache(_CACHE_SIZE)(
            lambda row_count: compute_ordered_fingerprints(window.take_rows(slice(row_count)))
        )
        self._is_distinctive = lru_cache(_CACHE_SIZE)(self._is_prefix_distinctive)
        # By column, with the labels first: the shortest logged prefix, and its fingerprint.
        self._prefixes: dict[int, tuple[int, str]] = {}
        self._prefix_limit = len(window)  # no column can match a longer prefix than this
        database.execute(
            "CREATE TABLE candidates (fingerprint, champion, champion_exact, has_same_tag, "
            f"{', '.join(ModelFingerprints._fields)})"
        )

    def add_holdout(self, holdout: dict[str, Any], *, has_same_tag: bool) -> None:
        models, unordered = [holdout["champion"], *holdout["challengers"]], holdout.get("unordered")
        stored = list(zip(models, unordered["models"], strict=True)) if unordered else []
        if _MIN_PREFIX_ROWS <= (row_count := holdout["rows"]) < self._prefix_limit:
            logged = {fingerprint: fingerprint for fingerprint in (holdout["label"], *models)}
            logged |= {model["exact"]: fingerprint for fingerprint, model in stored}
            for index, fingerprint in enumerate(self._get_prefix_fingerprints(row_count)):
                is_shorter = index not in self._prefixes or row_count < self._prefixes[index][0]
                if (
                    is_shorter
                    and logged.get(fingerprint)
                    and self._is_distinctive(index, row_count)
                ):
                    self._prefixes[index] = row_count, logged[fingerprint]
            if len(self._prefixes) > len(self._window.names):
                self._prefix_limit = max(length for length, _ in self._prefixes.values())
        if unordered and self._is_comparable(unordered):
            context = holdout["champion"], stored[0][1]["exact"], +has_same_tag
            self._database.executemany(
                "INSERT INTO candidates VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [
                    (fingerprint, *context, *map(model.get, ModelFingerprints._fields))
                    for fingerprint, model in stored
                ],
            )

    def build_holdout(self) -> dict[str, Any]:
        """After the last hold-out: return the `holdout` field of this window's entry."""
        query = "SELECT count(DISTINCT fingerprint) FROM candidates"
        candidate_count = self._database.execute(query).fetchone()[0]
        max_probability = _MAX_FALSE_LINK_PROBABILITY / max(candidate_count, 1)
        champion = self._resolve_model(0, None, max_probability)
        label = None
        if 0 in self._prefixes:
            label = self._prefixes[0][1]
        elif self._is_distinctive(0, self._row_count):
            label = self._get_prefix_fingerprints(self._row_count)[0]
        models = [model._asdict() for model in self._fingerprints.models]
        return {
            "rows": self._row_count,
            "label": label,
            "champion": champion,
            "challengers": [
                self._resolve_model(index, champion, max_probability)
                for index in range(1, len(models))
            ],
            "unordered": self._fingerprints._asdict() | {"models": models},
        }

    def iterate_possible_champions(self) -> Iterator[str]:
        """Yield the logged models that have the same counts as this window's champion."""
        query = "SELECT fingerprint FROM candidates WHERE counts = ?"
        for (fingerprint,) in self._database.execute(query, [self._fingerprints.models[0].counts]):
            yield fingerprint

    def _resolve_model(self, index: int, champion: str | None, max_probability: float) -> str:
        """Return a model's fingerprint. `champion` is the resolved one, or None to resolve it."""
        if index + 1 in self._prefixes:
            return self._prefixes[index + 1][1]
        models, window = self._fingerprints.models, self._window
        probabilities = compute_collision_probabilities(window.label, window.results[index])
        is_identifying = probabilities.exact <= max_probability
        conditions = ["exact = :exact"] * is_identifying + ["by_id = :by_id"]
        if champion is None:
            is_rare = probabilities.counts <= max_probability
            conditions.append(
                "counts = :counts" if is_rare else "counts = :counts AND has_same_tag"
            )
        else:
            # Similar challengers often have equal counts, and each of them is a try.
            is_unique = probabilities.counts < NEGLIGIBLE_PROBABILITY
            has_same_counts = (
                "counts = :counts"
                if is_unique
                else "joint_counts = :joint_counts AND champion = :champion"
            )
            conditions.append(f"{has_same_counts} AND champion_exact != :champion_exact")
        parameters = models[index]._asdict() | {
            "champion": champion,
            "champion_exact": models[0].exact,
        }
        for condition in conditions:
            query = f"SELECT fingerprint FROM candidates WHERE {condition} ORDER BY rowid LIMIT 1"
            if row := self._database.execute(query, parameters).fetchone():
                return str(row[0])
        if is_identifying:
            return models[index].exact
        # A constant or a perfect model can have these results on any hold-out.
        context = [model.exact for model in models] if champion is None else [champion]
        return combine_fingerprints(models[index].exact, *context)

    def _is_comparable(self, unordered: dict[str, Any]) -> bool:
        id_sets = {unordered["id_set"], self._fingerprints.id_set} - {None}
        return unordered["label_counts"] == self._fingerprints.label_counts and len(id_sets) <= 1

    def _is_prefix_distinctive(self, column_index: int, row_count: int) -> bool:
        prefix = self._window.take_rows(slice(row_count))
        if column_index == 0:
            return prefix.label is not None and is_distinctive(prefix.label)
        results = prefix.results[column_index - 1]
        return compute_collision_probabilities(prefix.label, results).exact < NEGLIGIBLE_PROBABILITY
