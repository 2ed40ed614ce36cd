"""Count a log's earlier looks at a pair, and tries on a hold-out, one entry at a time."""

import sqlite3
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, Self

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice
from gatesim.core.sample import Sample
from gatesim.gates.rules.rule import Rule
from gatesim.io.files import PathLike
from gatesim.io.holdout_matcher import HoldoutMatcher

_CACHE_SIZE = 2**14  # window lengths whose digests are kept
_BATCH_SIZE = 2000  # database rows

# The models of the matching entries, and then those of every entry that shares one, transitively.
_CREATE_LINKED = """
CREATE TABLE linked_models AS
WITH RECURSIVE linked(fingerprint) AS (
    SELECT fingerprint FROM models WHERE is_match
    UNION
    SELECT other.fingerprint FROM linked
    CROSS JOIN models AS shared USING (fingerprint)
    CROSS JOIN models AS other USING (entry)
)
SELECT fingerprint FROM linked
"""
_COUNT_TRIES = """
SELECT count(DISTINCT fingerprint) FILTER (WHERE is_challenger), min(tries)
FROM linked_models CROSS JOIN models USING (fingerprint)
"""
_IS_LINKED = "SELECT 1 FROM linked_models WHERE fingerprint = ?"


class LookCounter:
    """The same pair has the same model tags or, without them, the same columns or first rows."""

    def __init__(
        self, rule: Rule, planned_row_count: int | None, window: Sample, tags: Mapping[str, str]
    ) -> None:
        self._window, self._row_count, self._tags = window, len(window), tags
        self._roles = [role for role in ("champion", "challenger") if role in tags]
        self._corrected_plan = (
            (rule.to_dict(), planned_row_count) if rule.corrects_for_looks else None
        )
        self._get_digests = lru_cache(_CACHE_SIZE)(self._compute_digests)
        self._look_count = 0

    def add_entry(self, entry: dict[str, Any]) -> None:
        is_corrected = (entry.get("gate"), entry.get("planned_rows")) == self._corrected_plan
        self._look_count += not is_corrected and self._is_same_pair(entry)

    def get_notices(self) -> list[Notice]:
        return (
            [Notice("earlier_looks", {"look_count": self._look_count})] if self._look_count else []
        )

    def _is_same_pair(self, entry: dict[str, Any]) -> bool:
        roles = [role for role in self._roles if role in entry["tags"]]
        if any(self._tags[role] != entry["tags"][role] for role in roles):
            return False
        source, row_count = self._window.source, entry["rows"]
        is_same_source = source is not None and entry.get("source") == source
        return (
            "challenger" in roles
            or (is_same_source and entry["tags"] == self._tags)
            or (row_count <= self._row_count and entry["inputs"] in self._get_digests(row_count))
        )

    def _compute_digests(self, row_count: int) -> list[str]:
        models = range(1, len(self._window.names))
        return [
            self._window.select_pair(0, model, slice(row_count)).compute_digest()
            for model in models
        ]


class TryCounter:
    """A try is a challenger's results that this hold-out has not had before.

    A hold-out is identified by its tag, by distinctive labels, or through models that decisions
    share. Any entry may be such a link, so the fingerprints go to a temporary database on disk.
    """

    def __init__(
        self, tries: int | None, alpha: float | None, window: Sample, tags: Mapping[str, str]
    ) -> None:
        self._tries, self._alpha, self._tag = tries, alpha, tags.get("holdout")
        self._entry_count = 0
        self._database = sqlite3.connect("")
        self._database.execute(
            "CREATE TABLE models (entry INTEGER, fingerprint TEXT, is_challenger, label, "
            "is_match, tries, PRIMARY KEY (entry, fingerprint, is_challenger)) WITHOUT ROWID"
        )
        self._matcher = HoldoutMatcher(window, self._database)
        self._pending_rows: list[tuple[Any, ...]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._database.close()
        if isinstance(error, sqlite3.OperationalError):
            raise GatesimError(
                f"cannot count the log's tries in a temporary file: {error}. Set TMPDIR to a "
                "writable directory with free space."
            ) from None

    def add_entry(self, entry: dict[str, Any]) -> None:
        if not (holdout := entry.get("holdout")):
            return
        tag = None if self._tag is None else entry["tags"].get("holdout")
        if tag in (None, self._tag):
            self._matcher.add_holdout(holdout, has_same_tag=tag is not None)
            self._add_models(holdout, tag is not None, entry.get("tries"))

    @cached_property
    def holdout(self) -> dict[str, Any]:
        """The fingerprints to log. Read it only after the last entry is added."""
        return self._matcher.build_holdout()

    def check_tries(self, path: PathLike) -> list[Notice]:
        """After the last entry: return the notices, or raise if the tries are exhausted."""
        holdout, database = self.holdout, self._database
        self._add_models(holdout, True, self._tries)
        self._flush_rows()
        database.execute("UPDATE models SET is_match = 1 WHERE label = ?", [holdout["label"]])
        database.execute("CREATE INDEX by_fingerprint ON models (fingerprint)")
        database.execute(_CREATE_LINKED)
        try_count, allowed_count = database.execute(_COUNT_TRIES).fetchone()
        if allowed_count and try_count > allowed_count:
            raise GatesimError(
                f"this hold-out's gate allows {allowed_count:,} tries, and {path} shows that this "
                f"would be try {try_count:,}. Its alpha is spent: evaluate this challenger on new "
                "rows."
            )
        notices = []
        if self._tag is None and any(
            not database.execute(_IS_LINKED, [fingerprint]).fetchone()
            for fingerprint in self._matcher.iterate_possible_champions()
        ):
            notices.append(Notice("ambiguous_holdout"))
        if self._tries:
            parameters = {"try_count": try_count, "max_try_count": self._tries}
            notices.append(Notice("tries_used", parameters))
        elif try_count > len(holdout["challengers"]):
            notices.append(
                Notice("uncorrected_tries", {"try_count": try_count, "alpha": self._alpha})
            )
        return notices

    def _add_models(self, holdout: dict[str, Any], is_match: bool, tries: int | None) -> None:
        self._entry_count += 1
        roles = [(holdout["champion"], 0), *((model, 1) for model in holdout["challengers"])]
        # Labels link entries as models do, but only such entries omit indistinctive ones.
        if unordered := holdout.get("unordered"):
            roles += [(label, 0) for label in (holdout["label"], unordered["label_by_id"]) if label]
        self._pending_rows += [
            (self._entry_count, fingerprint, is_challenger, holdout["label"], +is_match, tries)
            for fingerprint, is_challenger in roles
        ]
        if len(self._pending_rows) >= _BATCH_SIZE:
            self._flush_rows()

    def _flush_rows(self) -> None:
        statement = "INSERT OR IGNORE INTO models VALUES (?, ?, ?, ?, ?, ?)"
        self._database.executemany(statement, self._pending_rows)
        self._pending_rows.clear()
