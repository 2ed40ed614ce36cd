"""Load a study into its grid of cells, and validate it before any simulation."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from gatesim.core import limits
from gatesim.core.arrays import Array
from gatesim.core.errors import ImpossibleProcessError, KeyPath, OptionError, prefix_error_path
from gatesim.gates.checks import Check
from gatesim.gates.rules.parsing import bind_functions, list_labelled_rules, parse_rule
from gatesim.gates.rules.rule import Rule
from gatesim.gates.scale import Scale
from gatesim.io.documents import Document, open_document, pop_format_version
from gatesim.io.files import PathLike
from gatesim.io.provenance import get_engine_identity
from gatesim.io.rule_files import Functions, load_functions
from gatesim.simulation.engines.engine import require_supported_checks
from gatesim.simulation.engines.retrains import Retrains
from gatesim.simulation.engines.select import choose_engine
from gatesim.simulation.parsing import load_process_files, parse_process
from gatesim.simulation.processes.slices import SlicedStream
from gatesim.simulation.source import Pool, Window, get_source_checks
from gatesim.sweeps.axes import Variants, expand_variants
from gatesim.sweeps.cells import Cell, Job, SimulatedSource, get_window_key
from gatesim.sweeps.recorded import ModelPair, RecordedOptions, ReplayedSource, read_pairs
from gatesim.sweeps.schema import StudySettings, parse_windows

STUDY_VERSION = 1


@dataclass(frozen=True, eq=False)
class Grid:
    """A validated study. Every cell is evaluated under every rule.

    Cells are indexed in C order over `shape`: (source, window, row count).
    """

    name: str
    study_json: str  # with any fitted process inlined
    settings: StudySettings
    sources: Variants[Any]  # of SimulatedSource or of ReplayedSource
    streams: list[Any]  # each source's stream or recording; None for an impossible one
    impossible_reason: str | None  # the error of the first impossible source
    pairs: list[ModelPair]
    windows: list[Window]
    rules: Variants[Rule]
    input_paths: list[Path]

    @cached_property
    def job(self) -> Job:
        settings = self.settings
        method: Any = (
            "replay" if self.pairs else "retrains" if settings.retrains else settings.method
        )
        return Job(
            settings.seed,
            method,
            settings.max_replicates,
            settings.pool,
            settings.challengers,
            tuple(self.rules.items),
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.sources.items), len(self.windows), len(self.settings.rows)

    @cached_property
    def gains(self) -> Array:
        """Each source's true gain; NaN for an impossible one."""
        if self.pairs:
            return np.array(
                [
                    0.0 if source.swap_block_rows else source.pair.gain
                    for source in self.sources.items
                ]
            )
        gains = []
        for source, stream in zip(self.sources.items, self.streams, strict=True):
            # Prefer the configured gain: a resampled binary stream rounds it to whole rows.
            configured_gain = None if source.process.kind == "slices" else source.process.gain
            if stream is None:
                gains.append(np.nan)
            else:
                gains.append(round(stream.gain, 12) if configured_gain is None else configured_gain)
        return np.array(gains)

    @property
    def scales(self) -> list[Scale | None]:
        return [stream and stream.scale for stream in self.streams]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that determines the results: study, data, functions and engine."""
        data_keys = [
            source.get_key()
            for source in self.sources.items
            if self.pairs or source.process.kind == "resampled"
        ]
        function_fingerprints = [function.fingerprint for function in self.job.functions]
        serialized = json.dumps(
            [self.study_json, data_keys, function_fingerprints, get_engine_identity()]
        )
        return hashlib.sha256(serialized.encode()).hexdigest()[:16]

    @cached_property
    def distinct_cells(self) -> dict[Cell, tuple[Any, list[int]]]:
        """Each possible cell once, with its source's stream and its indices in the grid."""
        cells: dict[Cell, tuple[Any, list[int]]] = {}
        row_counts = self.settings.rows
        sources = zip(self.sources.items, self.streams, strict=True)
        for block_index, ((source, stream), window) in enumerate(product(sources, self.windows)):
            if stream is not None:
                key = get_window_key(source, stream, window, self.settings.pool)
                for index, row_count in enumerate(row_counts, start=block_index * len(row_counts)):
                    cell = Cell(source, window, key, row_count)
                    cells.setdefault(cell, (stream, []))[1].append(index)
        return cells


def load_grid(study: PathLike | Mapping[str, Any], functions: Functions | None = None) -> Grid:
    document, loaded_functions = open_document(study), load_functions(functions)

    def parse_bound_rule(spec: Any, key_path: KeyPath, label: str) -> Rule:
        rule = parse_rule(spec, key_path, label)
        with prefix_error_path(key_path):
            return bind_functions(rule, loaded_functions)

    with document.add_error_locations():
        pop_format_version(document.values, STUDY_VERSION)
        settings = StudySettings.parse(document.values)
        windows = parse_windows(settings.windows, settings.recorded is not None)
        rules = expand_variants(
            list_labelled_rules(settings.rules, ("rules",)),
            parse_bound_rule,
            limits.MAX_RULE_VARIANTS,
        )
        max_sources = min(limits.MAX_CELLS, limits.MAX_RESULTS // rules.index.size) // (
            len(windows) * len(settings.rows)
        )
        input_paths = [document.path] if document.path else []
        pairs: list[ModelPair] = []
        if settings.recorded is None:
            sources = _expand_processes(document, settings, max_sources, input_paths)
        else:
            sources, pairs = _expand_recordings(
                document, settings.recorded, max_sources, input_paths
            )
            recorded_row_count = max(len(pair.recording.pair) for pair in pairs)
            if min(settings.rows) * min(window.step for window in windows) > recorded_row_count:
                raise OptionError(
                    f"no window fits in the {recorded_row_count:,} recorded rows. Reduce 'rows' "
                    "or the "
                    "spread.",
                    ("rows",),
                )
        name = document.path.stem if document.path else "study"
        study_json = json.dumps(document.values, default=_get_object_name)
        grid = Grid(
            name,
            study_json,
            settings,
            sources,
            *_build_streams(sources),
            pairs,
            windows,
            rules,
            input_paths,
        )
        _check_rules(grid)
        if settings.method == "exact":
            _check_exact(grid)
    return grid


def _get_object_name(value: Any) -> str:
    """Return the name that represents a function, metric or history in the study's JSON."""
    value = getattr(value, "function", value)
    return str(
        getattr(value, "__name__", None) or getattr(value, "name", None) or type(value).__name__
    )


def _expand_processes(
    document: Document, settings: StudySettings, max_sources: int, input_paths: list[Path]
) -> Variants[Any]:
    values = document.values
    key_paths: list[tuple[str, ...]]
    if settings.processes:
        parent, key_paths = (
            values["processes"],
            [("processes", label) for label in settings.processes],
        )
    else:
        parent, key_paths = values, [("process",)]
    entries: list[tuple[str, Any, KeyPath]] = []
    for key_path in key_paths:
        raw_spec = parent[key_path[-1]]
        spec = load_process_files(raw_spec, document.directory, key_path)
        input_paths += [document.directory / str(raw_spec["file"])] if "file" in raw_spec else []
        if raw_spec.get("kind") == "fitted":
            parent[key_path[-1]] = spec
        if settings.retrains is not None:
            if spec.get("gain"):
                raise OptionError(
                    f"gain is {spec['gain']!r}, but with 'retrains' each retrain has its own "
                    "gain. Remove 'gain'.",
                    (*key_path, "gain"),
                )
            spec = spec | {"gain": 0.0, "retrains": settings.retrains}
        entries.append((key_path[-1], spec, key_path))

    def parse_source(spec: dict[str, Any], key_path: KeyPath, _: str) -> SimulatedSource:
        process = parse_process({key: spec[key] for key in spec if key != "retrains"}, key_path)
        has_retrains = settings.retrains is not None
        return SimulatedSource(
            process, Retrains.parse(spec["retrains"], ("retrains",)) if has_retrains else None
        )

    return expand_variants(entries, parse_source, max_sources)


def _expand_recordings(
    document: Document, values: dict[str, Any], max_sources: int, input_paths: list[Path]
) -> tuple[Variants[Any], list[ModelPair]]:
    swept_options = {key: values[key] for key in ("swap", "block_rows") if key in values}
    key_path: KeyPath = ("recorded",)
    swap_variants = expand_variants(
        [("", swept_options, key_path)],
        lambda spec, key_path, _: RecordedOptions.parse(values | spec, key_path),
        max_sources,
    )
    pairs = read_pairs(swap_variants.items[0], document.directory)
    input_paths.append(document.directory / swap_variants.items[0].file)
    if len(pairs) * len(swap_variants.items) > max_sources:
        raise OptionError(
            f"{len(pairs):,} pairs put the grid past {limits.MAX_CELLS:,} cells.", key_path
        )
    items = [
        ReplayedSource(
            pair, {"none": 0, "rows": 1, "blocks": variant.block_rows}[variant.swap], variant.swaps
        )
        for pair in pairs
        for variant in swap_variants.items
    ]
    labels = [f"{pair.champion} vs {pair.challenger}" for pair in pairs]
    index = np.arange(len(items)).reshape(len(pairs), *swap_variants.index.shape[1:])
    return Variants(labels, swap_variants.axes, items, [key_path] * len(items), index), pairs


def _build_streams(sources: Variants[Any]) -> tuple[list[Any], str | None]:
    """Return each source's stream (None if impossible), and the first such source's error."""
    streams, reason = [], None
    for source in sources.items:
        try:
            streams.append(
                source.pair.recording
                if isinstance(source, ReplayedSource)
                else source.process.build_stream()
            )
        except ImpossibleProcessError as error:
            streams.append(None)
            reason = reason or str(error)
    if not any(streams):
        raise OptionError(f"no cell is possible: {reason}.", sources.key_paths[0])
    return streams, reason


def _check_rules(grid: Grid) -> None:
    settings = grid.settings
    is_sliced = any(isinstance(stream, SlicedStream) for stream in grid.streams)
    is_pooled = bool(settings.pool) and Window("random") in grid.windows
    for name in set(grid.rules.axes) & set(grid.sources.axes):
        raise OptionError(f"{name} is a list in both a rule and the process.", ("rules",))
    for stream in filter(None, grid.streams):
        source = Pool(stream, settings.pool) if is_pooled and settings.pool else stream
        require_supported_checks(source, settings.challengers)
    has_slices = any(Check.SLICES in get_source_checks(stream) for stream in grid.streams)
    has_clusters = not grid.pairs or grid.pairs[0].recording.pair.clusters is not None
    for rule, key_path in zip(grid.rules.items, grid.rules.key_paths, strict=True):
        with prefix_error_path(key_path):
            for scale in set(filter(None, grid.scales)):
                for row_count in sorted(settings.rows, reverse=True):  # look limits fail first
                    rule.build_plan(row_count, scale)
                with prefix_error_path(("slices",)):
                    rule.slice_check.resolve_max_drop(scale)
        if rule.cluster and (
            is_sliced or is_pooled or not has_clusters or settings.challengers > 1
        ):
            message = "'cluster' needs clustered rows, with one challenger and no 'pool'."
            raise OptionError(message, (*key_path, "cluster"))
        if is_sliced and (rule.has_looks or rule.slice_check.min_accuracy is not None):
            raise OptionError(
                "a process of kind 'slices' requires rules with one look and no 'min_accuracy'.",
                key_path,
            )
        if rule.slices and not has_slices:
            message = "'slices' needs a process of kind 'slices', or a history with slices."
            raise OptionError(message, (*key_path, "slices"))


def _check_exact(grid: Grid) -> None:
    message_suffix = "has no exact form. Use 'method: simulate'."
    scale = next(filter(None, grid.scales))
    for rule, key_path in zip(grid.rules.items, grid.rules.key_paths, strict=True):
        if not rule.build_plan(grid.settings.rows[0], scale).reads_only_statistics:
            raise OptionError(
                f"{rule.format_description()} reads more than the counts so far, and "
                f"{message_suffix}",
                key_path,
            )
    if grid.settings.pool and Window("random") in grid.windows:
        raise OptionError(f"a random window from a finite pool {message_suffix}", ("pool",))
    with prefix_error_path(("method",)):
        for cell, (stream, _) in grid.distinct_cells.items():
            choose_engine(cell.build_experiment(grid.job, stream), "exact")
