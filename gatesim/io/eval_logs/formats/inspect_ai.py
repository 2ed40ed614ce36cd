"""The logs of Inspect AI: `.json`, and the `.eval` archive."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from compression.zstd import ZstdError
from functools import partial
from pathlib import Path
from typing import Any

from gatesim.core import limits
from gatesim.core.errors import GatesimError
from gatesim.io.eval_logs.log_format import LogFile, LogFormat, LogSample
from gatesim.io.json_streams import iterate_json_items
from gatesim.io.unpacking import InputFile

_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}
_BOOLEANS = {"YES": 1, "TRUE": 1, "NO": 0, "FALSE": 0}
# The scorers that Inspect defines, with whether higher is better.
_SCORERS = {"f1": True, "perplexity": False, "target_perplexity": False}
_SCORERS |= dict.fromkeys(("answer", "choice", "exact", "includes", "match", "math"), True)
_SCORERS |= dict.fromkeys(("model_graded_fact", "model_graded_qa", "pattern"), True)
_SUMMARY_TEXT_LENGTH = 5120  # an archive's summaries truncate each text here
_SAMPLE_MEMBER = re.compile(
    r"samples/.*_epoch_[0-9]+(/sample)?\.json", re.DOTALL
)  # whole or chunked


def is_log(file: InputFile) -> bool:
    if file.prefix.startswith(b"PK\3\4"):
        first_member = file.prefix[30:60]
        return file.name.endswith(".eval") or first_member.startswith(
            (b"_journal/", b"header.json")
        )
    # An eval set's manifest holds its logs' headers, under their file names.
    is_manifest = re.match(rb'\{\s*"[^"]*\.(eval|json)"\s*:', file.prefix)
    has_keys = all(re.search(key, file.prefix) for key in (rb'"status"\s*:', rb'"eval"\s*:\s*\{'))
    return file.prefix.startswith(b"{") and has_keys and not is_manifest


def drop_merged_shards(paths: list[Path]) -> list[Path]:
    shard_directories = {path.with_suffix(".shards") for path in paths if path.suffix == ".eval"}
    return [path for path in paths if shard_directories.isdisjoint(path.parents)]


def read_samples(log: LogFile) -> Iterator[LogSample]:
    header = next(_iterate_part(log, "header"))
    spec, results = header.get("eval") or {}, header.get("results") or {}
    config = spec.get("config") or {}
    if header.get("status") != "success":
        log.incomplete_reason = f"its status is {header.get('status') or 'started'!r}"
    elif config.get("log_samples") is False:
        raise GatesimError(
            f"{log.name} holds no samples, since it was run with log_samples=False. Run it again "
            "with samples logged."
        )
    log.default_directions = dict(_SCORERS)
    if spec.get("task_id"):
        log.attempt = str(spec["task_id"]), str(spec.get("created"))
    if log.name.endswith(".eval") and (shards := Path(log.name).with_suffix(".shards")).is_dir():
        log.add_notice("ignored_shards", directory=str(shards))
    headline = results.get("headline") or spec.get("headline_metric") or {}
    log.headline = ".".join(dict.fromkeys(filter(None, map(headline.get, ("scorer", "score")))))
    if (statistic := headline.get("metric")) not in (None, "accuracy", "mean"):
        log.add_notice("other_headline_statistic", statistic=statistic)
    # Summaries are much smaller than samples, but lack invalidations and, in older logs, choices.
    first_summary = next(_iterate_part(log, "summaries"), {})
    lacks_choices = "choices" not in first_summary and any(
        map(_is_letter, _get_targets(first_summary))
    )
    part = "samples" if header.get("invalidated") or lacks_choices else "summaries"
    read_epochs = partial(
        _read_epochs, log, part, str(spec.get("task", "")), results.get("total_samples") or 0
    )
    reducer = headline.get("reducer") or (config.get("epochs_reducer") or ["mean"])[0]
    if reducer == "mean" or config.get("epochs") == 1:
        return read_epochs()
    # The estimates of pass@k and pass^k mean the same from any number of epochs.
    log.reducer = (
        reducer if reducer.startswith("pass_") else f"{reducer} of {config.get('epochs')} epochs"
    )
    return _reduce_epochs(log, reducer, read_epochs)


def _read_epochs(log: LogFile, part: str, task: str, expected_count: int) -> Iterator[LogSample]:
    sample_count = graded_error_count = 0
    for record in _iterate_part(log, part):
        error, scores = record.get("error") or "", record.get("scores") or {}
        if record.get("invalidation"):
            error, scores = "it was invalidated", {}
        sample_count += 1
        graded_error_count += bool(error and scores)
        yield LogSample(
            record.get("id"),
            record.get("epoch") or 1,
            _format_question(record),
            _parse_scores(log, {name: score.get("value") for name, score in scores.items()}),
            record,
            {"task": task},
            str(error.get("message") if isinstance(error, dict) else error),
        )
    if sample_count < expected_count and not log.incomplete_reason:
        log.incomplete_reason = f"it holds {sample_count:,} of its {expected_count:,} samples"
    if graded_error_count:
        log.add_notice("graded_errors", sample_count=graded_error_count)


def _reduce_epochs(
    log: LogFile, reducer: str, read_epochs: Callable[[], Iterator[LogSample]]
) -> Iterator[LogSample]:
    """Yield each item with the log's reduced scores, since it lacks the reducer's code."""
    values: dict[str, dict[str, Any]] = defaultdict(dict)
    for reduction in _iterate_part(log, "reductions"):
        for score in reduction["samples"] if reduction.get("reducer") in (reducer, None) else ():
            values[str(score.get("sample_id"))][reduction["scorer"]] = score.get("value")
    errors = {str(sample.id): sample.error for sample in read_epochs() if not sample.results}
    yielded_ids = set()
    for sample in read_epochs():
        if (key := str(sample.id)) not in yielded_ids:
            yielded_ids.add(key)
            sample.results = {} if errors.get(key) else _parse_scores(log, values.pop(key, {}))
            sample.error = errors.get(key) or f"no {reducer} was logged"
            yield sample


def _format_question(record: dict[str, Any]) -> str:
    """Return the input, choices and target, alike in summaries and when choices are shuffled."""
    prompt, choices, texts = record.get("input"), record.get("choices") or [], []
    if not prompt and not choices and not record.get("target"):
        return str(record.get("id"))
    for message in prompt if isinstance(prompt, list) else [{"content": prompt}]:
        content = message.get("content") if message.get("role") != "system" else []
        for block in content if isinstance(content, list) else [{"text": content}]:
            texts.append(block.get("text", f"({str(block.get('type')).capitalize()})"))
    choices_by_letter = {chr(ord("A") + index): choice for index, choice in enumerate(choices)}
    targets = [
        choices_by_letter.get(target, "") if _is_letter(target) else target
        for target in _get_targets(record)
    ]
    texts += [*sorted(choices), *sorted(targets)]
    return "\0".join(str(text)[:_SUMMARY_TEXT_LENGTH] for text in texts)


def _get_targets(record: dict[str, Any]) -> list[str]:
    target = record.get("target") or []
    return list(map(str, target if isinstance(target, list) else [target]))


def _is_letter(target: str) -> bool:
    return len(target) == 1 and "A" <= target <= "Z"


def _parse_scores(log: LogFile, scores: dict[str, Any]) -> dict[str, Any]:
    results = {}
    for scorer, score in scores.items():
        for key, value in score.items() if isinstance(score, dict) else [(scorer, score)]:
            name, word = scorer if key == scorer else f"{scorer}.{key}", str(value).upper()
            results[name] = _GRADES.get(word, _BOOLEANS.get(word, value))
            if word in _GRADES:
                log.default_directions[name] = True
    return results


def _iterate_part(log: LogFile, part: str) -> Iterator[dict[str, Any]]:
    """Yield the `header`, or each of the `samples`, their `summaries`, or the `reductions`."""
    if log.source.prefix.startswith(b"PK"):
        try:
            with zipfile.ZipFile(log.source.path) as archive:
                yield from _iterate_archive(log.name, archive, part)
        except zipfile.BadZipFile, KeyError, EOFError, zlib.error, ZstdError:
            raise GatesimError(f"{log.name} is a corrupt or truncated log. Run it again.") from None
    elif part == "header":
        yield {key: next(log.iterate_json(key), None) for key in ("status", "eval", "results")}
    else:
        yield from log.iterate_json("reductions.item" if part == "reductions" else "samples.item")


def _iterate_archive(name: str, archive: zipfile.ZipFile, part: str) -> Iterator[dict[str, Any]]:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    samples = list(filter(_SAMPLE_MEMBER.fullmatch, sizes))
    summaries = ["summaries.json"] * ("summaries.json" in sizes)
    # A run that was killed has only its journal and its samples.
    members = {
        "header": ["header.json" if "header.json" in sizes else "_journal/start.json"],
        "summaries": summaries or samples,
        "samples": samples or summaries,
        "reductions": ["reductions.json"] * ("reductions.json" in sizes),
    }[part]
    metadata_members = [
        member for member in sizes if member.endswith("/metadata.json") and members is samples
    ]
    if (
        byte_count := sum(map(sizes.__getitem__, members + metadata_members))
    ) > limits.MAX_ARCHIVE_BYTES:
        raise GatesimError(
            f"{name} unpacks to {byte_count:,} bytes, past the limit of "
            f"{limits.MAX_ARCHIVE_BYTES:,}. Split the task into several runs."
        )
    for member in members:
        prefix = "item" if member in ("summaries.json", "reductions.json") else ""
        with archive.open(member) as stream:
            for record in iterate_json_items(name, stream, prefix):
                # A chunked sample's metadata is a separate member.
                if (metadata := member.removesuffix("sample.json") + "metadata.json") in sizes:
                    record["metadata"] = next(iterate_json_items(name, archive.open(metadata), ""))
                yield record


FORMAT = LogFormat(
    "Inspect AI",
    is_log,
    read_samples,
    "sample {id}",
    "sample {id}, epoch {position}",
    file_pattern="*.eval",
    filter_paths=drop_merged_shards,
)
