"""Synthetic evaluation logs, in the structures that the tools write."""

import json
import zipfile

OLD, NEW = [1, 0, 0, 1, 0], [1, 1, 1, 0, 0]
COUNTS = (1, 2, 1, 1)


def format_harness_log(values, metric="acc", order=None, documents=None, **extra):
    records = [
        {"doc_id": i, "doc": {"subject": f"s{i % 2}"}, "filter": "none", "metrics": [metric]}
        | {
            "doc_hash": f"{i if documents is None else documents[i]}h",
            "target_hash": "t",
            metric: value,
            **extra,
        }
        for i, value in enumerate(values)
    ]
    return "".join(
        json.dumps(records[i]) + "\n" for i in (range(len(values)) if order is None else order)
    )


def build_inspect_log(grades, task="quiz", status="success", errors=()):
    """`grades` has a string of grades for each epoch."""
    samples = [
        {"id": item + 1, "epoch": epoch + 1}
        | (
            {"error": {"message": "timeout"}}
            if (item, epoch) in errors
            else {"scores": {"judge": {"value": grade}, "length": {"value": float("nan")}}}
        )
        for epoch, epoch_grades in enumerate(grades)
        for item, grade in enumerate(epoch_grades)
    ]
    header = {
        "version": 2,
        "status": status,
        "eval": {"task": task},
        "results": {"total_samples": len(samples)},
    }
    return header | {"samples": samples[::-1]}


def write_archive(log, name):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr(
            "header.json", json.dumps({key: log[key] for key in log if key != "samples"})
        )
        archive.writestr("summaries.json", json.dumps(log["samples"]))
    return name


def get_values(result):
    return result.champion_value, result.challenger_value


def write_inspect_log(name, values, scorer="match", questions=None, config=None, **header):
    """An archive of one epoch, whose ids are positions."""
    samples = [
        {
            "id": index + 1,
            "epoch": 1,
            "input": f"q{question}",
            "target": f"a{question}",
            "scores": {scorer: {"value": value}},
        }
        for index, (question, value) in enumerate(
            zip(questions or range(len(values)), values, strict=True)
        )
    ]
    spec = {"task": "quiz", "task_id": "same", "created": name, "config": config or {}}
    return write_archive({"status": "success", "eval": spec, "samples": samples} | header, name)


def write_promptfoo_log(write_file, columns, prompts=None):
    """`columns` holds a provider, a prompt, and the fields of each test's result."""
    results = [
        {
            "testIdx": item,
            "promptIdx": index,
            "provider": {"id": provider},
            "prompt": {"label": prompt},
            "vars": {"q": item},
        }
        | (test if isinstance(test, dict) else {"success": bool(test)})
        for index, (provider, prompt, tests) in enumerate(columns)
        for item, test in enumerate(tests)
    ]
    listed = [{"provider": provider, "label": prompt} for provider, prompt in prompts or ()]
    return write_file(
        json.dumps({"evalId": "e", "results": {"prompts": listed, "results": results}}), "out.json"
    )


def write_swe_bench_report(write_file, name, submitted, **lists):
    lists = {
        "resolved": "",
        "unresolved": "",
        "error": "",
        "empty_patch": "",
        "submitted": submitted,
    } | lists
    return write_file(
        json.dumps(
            {
                f"{key}_ids": [f"repo-{suffix}" for suffix in suffixes]
                for key, suffixes in lists.items()
            }
        ),
        name,
    )
