"""The report of SWE-bench's evaluation harness."""

import re
from collections.abc import Iterator

from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_value_list
from gatesim.io.eval_logs.log_format import LogFile, LogFormat, LogSample
from gatesim.io.unpacking import InputFile

_EVALUATED_KEYS = ("resolved_ids", "unresolved_ids", "error_ids", "empty_patch_ids")


def is_log(file: InputFile) -> bool:
    pattern = rb'"(submitted_ids|resolved_ids|submitted_instances)"\s*:'
    return file.prefix.startswith(b"{") and bool(re.search(pattern, file.prefix))


def read_samples(log: LogFile) -> Iterator[LogSample]:
    report = next(log.iterate_json(""))
    log.default_directions = {"resolved": True}

    def get_ids(*keys: str) -> set[str]:
        return {instance for key in keys for instance in report.get(key) or ()}

    # `submitted_ids` lists every prediction, even those outside the subset that was evaluated.
    submitted, resolved = get_ids("submitted_ids"), get_ids("resolved_ids")
    items = get_ids(*_EVALUATED_KEYS) if report.keys() >= set(_EVALUATED_KEYS) else submitted
    total_count = report.get("total_instances") or len(items)
    if not (items and "resolved_ids" in report and resolved <= items and len(items) <= total_count):
        raise GatesimError(
            f"{log.name} does not list the evaluated instances "
            f"({format_value_list(_EVALUATED_KEYS)}). Give the report that the harness writes at "
            "the end of a run."
        )
    # A patch that does not apply is logged as an error, and counts against the model.
    infrastructure_failures, ambiguous = (
        get_ids("infra_failure_ids") - resolved,
        get_ids("ambiguous_failure_ids"),
    )
    errors = get_ids("error_ids", "empty_patch_ids") - infrastructure_failures
    for code, instances in {
        "unresolved_errors": errors,
        "ambiguous_failures": ambiguous,
        "unsubmitted_instances": get_ids("incomplete_ids"),
        "unevaluated_submissions": submitted - items,
    }.items():
        if instances:
            log.add_notice(code, instances=sorted(instances))
    for instance in sorted(items):
        error = "an infrastructure failure" if instance in infrastructure_failures else ""
        results = {} if error else {"resolved": instance in resolved}
        record = {"instance_id": instance, "repo": instance.rpartition("-")[0]}
        yield LogSample(instance, 0, instance, results, record, error=error)


FORMAT = LogFormat("SWE-bench", is_log, read_samples)
