"""The JSON that `promptfoo eval --output` writes. One file holds every provider."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from gatesim.io.eval_logs.log_format import LogFile, LogFormat, LogSample, hash_text
from gatesim.io.json_streams import get_field
from gatesim.io.unpacking import InputFile

_ERROR_REASON = 2  # a `failureReason`; 1 is a failed assertion
_SCRIPT_TYPES = ("javascript", "python", "ruby")
_ATTRIBUTES = ("prompt.label", "provider.id", "provider.label", "promptId", "promptIdx")
_ATTRIBUTE_KEYS = {name.lower(): tuple(name.split(".")) for name in _ATTRIBUTES}


def is_log(file: InputFile) -> bool:
    patterns = rb'"results"\s*:\s*\{', rb'"(evalId|testIdx|promptIdx|testPassCount)"\s*:'
    return file.prefix.startswith(b"{") and all(
        re.search(pattern, file.prefix) for pattern in patterns
    )


def read_samples(log: LogFile) -> Iterator[LogSample]:
    # Two providers of one name get the same `promptIdx`. Only this list shows that there were two.
    prompts = next(log.iterate_json("results.prompts"), None) or ()
    column_counts = Counter((prompt.get("provider"), prompt.get("label")) for prompt in prompts)
    log.default_directions = {"success": True, "score": True}
    questions: dict[str, str] = {}  # of each group of repeats
    for position, record in enumerate(log.iterate_json("results.results.item"), start=1):
        test, index = record.get("testCase") or {}, record.get("testIdx")
        # A test with no variables has only its index, here in the form of a `repeatGroupId`.
        group = record.get("repeatGroupId")
        inputs = test.get("vars") or record.get("vars") or group or f"test-{index}-vars-0"
        question = json.dumps([inputs, test.get("assert"), test.get("description")], sort_keys=True)
        question = str(hash_text(question))
        if group:
            question = questions.setdefault(group, question)
        for assertion in _iterate_tree(test, "assert"):
            # An assertion scores higher for a pass, unless it only records a measurement.
            if assertion.get("type") == "cost" and "threshold" not in assertion:
                log.default_directions[assertion.get("metric", "")] = False
            elif assertion.get("weight") != 0 or assertion.get("type") not in _SCRIPT_TYPES:
                log.default_directions.setdefault(assertion.get("metric", ""), True)
        results = {"success": record.get("success"), "score": record.get("score")}
        results |= record.get("namedScores") or {}
        texts = {name: get_field(record, keys) for name, keys in _ATTRIBUTE_KEYS.items()}
        texts = {name: "" if value is None else str(value) for name, value in texts.items()}
        provider, error = texts["provider.label"] or texts["provider.id"], _find_error(record)
        attributes = {"provider": provider} | texts
        sample = LogSample(
            index, position, question, {} if error else results, record, attributes, error
        )
        if (count := column_counts[provider, texts["prompt.label"]]) > 1:
            sample.rejection = (
                f"{log.name} has {count} providers or prompts of one name ({provider!r} with "
                f"{texts['prompt.label']!r}), whose results cannot be told apart. Give each its "
                "own label, and run it again."
            )
        yield sample


def _iterate_tree(node: dict[str, Any], key: str) -> Iterator[dict[str, Any]]:
    yield node
    for child in node.get(key) or ():
        if isinstance(child, dict):
            yield from _iterate_tree(child, key)


def _find_error(record: dict[str, Any]) -> str:
    """Return the provider's error, or that of a grader, which is logged as a failed assertion."""
    if record.get("failureReason") == _ERROR_REASON:
        return str(record.get("error") or "an error")
    root = record.get("gradingResult") or {}
    has_rubric = "llm-rubric" in str(get_field(record, ("testCase", "assert")))
    for result in _iterate_tree(root, "componentResults"):
        # Older versions set no flag. There, a failed `llm-rubric` call names no assertion.
        is_grade = result.get("pass") or result.get("assertion") or "componentResults" in result
        is_unflagged = has_rubric and result is not root and not is_grade and "tokensUsed" in result
        if is_unflagged or (result.get("metadata") or {}).get("graderError") is True:
            return f"the grader failed: {result.get('reason')}"
    return ""


FORMAT = LogFormat(
    "promptfoo",
    is_log,
    read_samples,
    "test {id}",
    "result {position} (test {id})",
    repeats_share_id=False,  # each repeat gets a new `testIdx`
)
