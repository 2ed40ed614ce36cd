"""The sample logs of lm-evaluation-harness, with the results file that it writes beside them."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import Any

from gatesim.core.errors import GatesimError
from gatesim.io.eval_logs.log_format import LogFile, LogFormat, LogSample
from gatesim.io.json_streams import iterate_json_lines
from gatesim.io.unpacking import InputFile

_FILE_NAME = re.compile(r"samples_(.+?)(_[0-9]{4}-[0-9]{2}-[0-9]{2}T[-0-9.]+)?\.jsonl.*")
# Logs before 0.4.7 do not list their metrics, which are the fields other than these.
_STANDARD_FIELD = re.compile(
    r"doc|doc_id|target|arguments|(filtered_)?resps|filter|metrics|(doc|prompt|target)_hash"
)
# The metrics that the harness registers, and those of its IFEval task.
_ACCURACIES = ("acc", "acc_norm", "acc_mutual_info", "acc_bytes", "exact_match", "f1", "mcc")
_PROMPT_ACCURACIES = ("prompt_level_strict_acc", "prompt_level_loose_acc")
_POOLED = ("inst_level_strict_acc", "inst_level_loose_acc")
_PERPLEXITIES = ("perplexity", "word_perplexity", "byte_perplexity", "bits_per_byte")


def is_log(file: InputFile) -> bool:
    if not file.prefix.startswith(b"{") or b'"doc_id"' not in file.prefix.split(b"\n", 1)[0]:
        return False
    first_record = next(iterate_json_lines(file))[1]
    return "doc_id" in first_record and bool(
        first_record.keys() & {"doc", "doc_hash", "resps", "metrics"}
    )


def read_samples(log: LogFile) -> Iterator[LogSample]:
    match = _FILE_NAME.fullmatch(Path(log.name).name)
    log.default_directions = dict.fromkeys((*_ACCURACIES, *_PROMPT_ACCURACIES, *_POOLED), True)
    log.stated_directions = {"brier_score": False}
    log.aggregations = dict.fromkeys(_PERPLEXITIES, "log_likelihood")
    log.aggregations |= {"f1": "pairs", "mcc": "mcc"} | dict.fromkeys(_POOLED, "pooled")
    filters = _read_results_file(log, *match.groups("")) if match else []
    occurrences: Counter[str] = Counter()
    for line_number, record in iterate_json_lines(log.source):
        doc_id, filter_name = record.get("doc_id"), str(record.get("filter") or "")
        if not filter_name:  # before 0.4.7, a document is listed once for each filter, in order
            index = occurrences[str(doc_id)]
            occurrences[str(doc_id)] += 1
            filter_name = filters[index % len(filters)] if filters else f"#{index + 1}"
        names = record.get("metrics") or filterfalse(_STANDARD_FIELD.fullmatch, record)
        results = {name: _parse_value(log, name, record.get(name)) for name in names}
        # `doc_id` is only an index. The hashes identify the document.
        hashes = [str(record[key]) for key in ("doc_hash", "target_hash") if key in record]
        question = " ".join(hashes) or str(doc_id)
        attributes = {"task": match[1] if match else "", "filter": filter_name}
        yield LogSample(doc_id, line_number, question, results, record, attributes)


def _read_results_file(log: LogFile, task: str, timestamp: str) -> list[str]:
    """Update `log` with what the run's results file states, and return the task's filters."""
    directory = Path(log.name).parent
    # `--output_path NAME.json` replaces the word `results`.
    patterns = [
        f"results{timestamp}.json",
        *[f"*{timestamp}.json"] * bool(timestamp),
        "results*.json",
    ]
    paths = next(filter(None, (list(directory.glob(pattern)) for pattern in patterns)), [])
    if len(paths) != 1:
        return []
    try:
        summary = json.loads(paths[0].read_bytes())
        keys = "results", "higher_is_better", "configs"
        values, directions, config = (summary.get(key, {}).get(task) or {} for key in keys)
    except OSError, ValueError, AttributeError:
        raise GatesimError(
            f"cannot read {paths[0]}, the results file of {log.name}. Restore or remove it."
        ) from None
    log.stated_directions |= {name: flag for name, flag in directions.items() if flag is not None}
    metrics_to_verify = {"f1", "mcc"}
    for metric in config.get("metric_list") or ():
        name, aggregation = (
            str(metric["metric"]),
            metric.get("aggregation"),
        )  # a name, or source code
        if aggregation in ("perplexity", "weighted_perplexity", "bits_per_byte"):
            log.aggregations[name] = "log_likelihood"
            continue
        if aggregation and name in _PERPLEXITIES:
            del log.aggregations[name]
        if aggregation not in (None, "mean", "nanmean", "brier_score"):
            metrics_to_verify.add(name)
    values = {tuple(key.split(",", 1)): value for key, value in values.items() if "," in key}
    log.reported_values = {
        key: value for key, value in values.items() if key[0] in metrics_to_verify
    }
    return list(dict.fromkeys(filter_name for _, filter_name in values))


def _parse_value(log: LogFile, name: str, value: Any) -> Any:
    if type(value) is not list or len(value) != 2:
        return value
    if log.aggregations.get(name) == "log_likelihood":
        return value[0]  # the other is the document's length, which is the same in every run
    if name == "brier_score":
        with suppress(ValueError, TypeError):  # the probabilities may be a NumPy array's text
            label, probabilities = int(value[0]), re.findall(r"[^\[\],\s]+", str(value[1]))
            if 0 <= label < len(probabilities):
                return sum(
                    (float(probability) - (class_index == label)) ** 2
                    for class_index, probability in enumerate(probabilities)
                )
        return str(value)
    return value


FORMAT = LogFormat(
    "lm-evaluation-harness",
    is_log,
    read_samples,
    "doc_id {id}",
    "line {position} (doc_id {id})",
    file_pattern="samples_*",
)
