import json
import shutil
import subprocess
import tracemalloc
from functools import partial
from itertools import pairwise

import numpy as np
import pytest

import gatesim
from gatesim import GatesimError
from tests.support import COMMAND, ELEC2, ROOT, build_shuffled_outcomes

PAIR = [ELEC2, "--outcomes", "--champion", "seed_00", "--challenger", "lag"]
SEQUENTIAL = {"kind": "sequential", "test": "robust"}


def test_the_log_survives_concurrent_runs_and_a_truncated_line(cli, working_directory):
    arguments = ["decide", *PAIR, "--log", "log.jsonl"]
    assert "earlier look" not in cli(*arguments, "--tag", "challenger=v1").stderr
    with (working_directory / "log.jsonl").open("a") as log:
        log.write('{"log_version": 1, "time": "20')
    runs = [
        subprocess.Popen(
            [*COMMAND, *arguments, "--tag", f"challenger=v{i}"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for i in range(1, 6)
    ]
    assert ["1 earlier look" in run.communicate()[1] for run in runs] == [
        True,
        False,
        False,
        False,
        False,
    ]
    result = cli("log", "log.jsonl", "--json")
    entries = json.loads(result.stdout)["decisions"]
    assert sorted(entry["tags"]["challenger"] for entry in entries) == [
        "v1",
        "v1",
        "v2",
        "v3",
        "v4",
        "v5",
    ]
    assert {
        "time",
        "rule",
        "rows",
        "both_wrong",
        "p_value",
        "verdict",
        "inputs",
        "versions",
    } <= set(entries[0])
    assert "1 damaged line" in result.stderr


def test_the_log_recognises_a_grown_window_and_refuses_other_files(working_directory):
    champion, challenger = build_shuffled_outcomes(400, 20, 20, 60)
    for rule, expects_notice in (("mcnemar", True), ("anytime", False)):
        gatesim.decide(champion[:300], challenger[:300], rule, log=rule)
        assert bool(gatesim.decide(champion, challenger, rule, log=rule).notices) == expects_notice
    assert not gatesim.decide(
        *build_shuffled_outcomes(390, 20, 20, 70, seed=1), log="mcnemar"
    ).notices
    (working_directory / "data.csv").write_text("a,b\n1,0\n")
    with pytest.raises(GatesimError, match="not a decision log"):
        gatesim.decide(champion, challenger, log="data.csv")


def test_the_log_notices_a_changed_sequential_plan(working_directory):
    champion, challenger = build_shuffled_outcomes(400, 20, 20, 60)

    def has_look_notice(row_count, planned_row_count):
        decision = gatesim.decide(
            champion[:row_count],
            challenger[:row_count],
            SEQUENTIAL,
            rows=planned_row_count,
            log="log",
        )
        return any("earlier look" in notice for notice in decision.notices)

    assert [has_look_notice(160, 400), has_look_notice(400, 400), has_look_notice(500, 500)] == [
        False,
        False,
        True,
    ]


def test_tries_on_one_hold_out_share_alpha_and_are_counted(working_directory):
    champion, *challengers = np.random.default_rng(0).random((5, 500)) < 0.8
    decide = partial(gatesim.decide, rule="mcnemar", tries=3, log="log")
    assert decide(champion, challengers[0]).alpha == pytest.approx(0.05 / 3)
    assert (
        "1 of its 3 tries" in decide(champion, challengers[0]).notices[-1]
    )  # the same results again
    assert (
        "3 of its 3 tries"
        in decide(challengers[0], {"b": challengers[1], "c": challengers[2]}).notices[-1]
    )
    for tries in (3, None):
        with pytest.raises(GatesimError, match="allows 3 tries"):
            decide(champion, challengers[3], tries=tries)
    assert len(gatesim.read_log("log")) == 3
    assert "1 of its 3 tries" in decide(champion[::-1], challengers[3][::-1]).notices[-1]


def test_without_tries_the_log_reports_the_familywise_error_rate(working_directory):
    champion, *challengers = np.random.default_rng(0).random((4, 500)) < 0.8
    last_decision = [gatesim.decide(champion, challenger, log="log") for challenger in challengers][
        -1
    ]
    assert "3 tries" in last_decision.notices[-1]
    assert f"{1 - 0.95**3:.2f}" in last_decision.notices[-1]


def test_a_log_needs_no_lock_file(working_directory):
    """A lock file would belong to the first user, and could block the others."""
    gatesim.decide([0, 1], [1, 1], log="log")
    assert [path.name for path in working_directory.iterdir()] == ["log"]


def test_tries_are_counted_on_a_growing_file(working_directory):
    champion, *challengers = np.random.default_rng(0).random((4, 4000)) < 0.8
    decide = partial(gatesim.decide, rule=SEQUENTIAL, rows=4000, tries=2, log="log")
    for row_count in (1000, 2000, 3000):
        assert (
            "1 of its 2 tries"
            in decide(champion[:row_count], challengers[0][:row_count]).notices[-1]
        )
    assert "2 of its 2 tries" in decide(champion[:3500], challengers[1][:3500]).notices[-1]
    with pytest.raises(GatesimError, match="allows 2 tries"):
        decide(champion, challengers[2])


def test_a_second_look_at_several_challengers_is_noticed(working_directory):
    old, weak, strong = np.random.default_rng(0).random((3, 3000)) < [[0.8], [0.7], [0.9]]
    first, second = (
        gatesim.decide(
            old[:row_count], {"weak": weak[:row_count], "strong": strong[:row_count]}, log="log"
        )
        for row_count in (2000, 3000)
    )
    assert (len(first.notices), "look" in second.notices[0]) == (0, True)


def write_entries(path, template, holdouts):
    with path.open("a") as log:
        for champion, challenger in holdouts:
            holdout = template["holdout"] | {"champion": champion, "challengers": [challenger]}
            print(json.dumps(template | {"holdout": holdout}), file=log)


def test_memory_does_not_grow_with_the_log(working_directory):
    pair = build_shuffled_outcomes(400, 20, 20, 60)
    gatesim.decide(*pair, log="log")
    template, peaks = gatesim.read_log("log")[0], []
    for count in (2000, 10_000):
        write_entries(
            working_directory / "log", template, ((f"a{i}", f"b{i}") for i in range(count))
        )
        tracemalloc.start()
        decision = gatesim.decide(*pair, log="log")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert "12,002 earlier looks" in decision.notices[0]
    assert peaks[1] < 1.2 * peaks[0]


def test_tries_are_linked_through_a_chain_of_earlier_champions(working_directory):
    pair = build_shuffled_outcomes(400, 20, 20, 60)
    gatesim.decide(*pair, log="template")
    template = gatesim.read_log("template")[0]
    del template["holdout"]["unordered"]
    models = [*(f"v{i}" for i in range(3000)), template["holdout"]["champion"]]
    write_entries(working_directory / "log", template, [("other", "unrelated"), *pairwise(models)])
    assert "3,001 tries" in gatesim.decide(*pair, log="log").notices[-1]


@pytest.mark.parametrize("version", ["v1", "v0.3.0"])
def test_a_stored_log_keeps_counting(working_directory, version):
    shutil.copy(ROOT / "tests" / "stored" / version / "decisions.jsonl", "log")
    entries = gatesim.read_log("log")
    (working_directory / "log").write_text(
        "".join(json.dumps(entry | {"tags": {"challenger": "v8"}}) + "\n" for entry in entries)
    )
    decision = gatesim.decide(
        *build_shuffled_outcomes(400, 20, 20, 60), log="log", tags={"challenger": "v8"}
    )
    assert f"{len(entries)} earlier look" in decision.notices[0]
