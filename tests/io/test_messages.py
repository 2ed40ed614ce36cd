"""Errors and notices keep their option references, so the command line prints flags."""

import numpy as np
import pytest

import gatesim
from gatesim import GatesimError
from gatesim.cli.spelling import spell_flags
from gatesim.core.messages import Notice
from gatesim.core.sample import Sample
from gatesim.reporting.notices.inputs import describe_input, render_input_notices
from tests.io.builders import build_class_table, decide_table
from tests.io.eval_logs.builders import NEW, OLD, format_harness_log, write_promptfoo_log
from tests.support import MODELS


def get_command_line_error(function, *arguments, **options):
    with pytest.raises(GatesimError) as caught:
        function(*arguments, **options)
    return spell_flags(caught.value.message)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("old,new\n1,1\n,0\n", {}, "add --common to"),
        ("old,new\n1,1\n0.5,0\n", {}, "--scores higher or --scores lower"),
        ("y,old,new\n1,0.9,1\n0,0.1,0\n", {"label": "y"}, "--threshold 0.5"),
        (build_class_table(10, lambda codes: codes + 1), {"label": "y"}, "--metric mae"),
        (build_class_table(2, lambda codes: np.roll(codes, 1)), {"label": "y"}, "--metric mae"),
        (
            "id,m,ok\n1,old,1\n2,old,1\n1,new,0\n",
            {"id": "id", "model": "m", "outcome": "ok"},
            "add --common to",
        ),
        (
            "id,m,task,ok\n"
            + "".join(
                f"{item},old,a,0\n{item},old,b,0\n{item},new,a,0\n{item},new,b,1\n"
                for item in range(100)
            ),
            {"id": "id", "model": "m", "outcome": "ok"},
            "--where task=VALUE",
        ),
    ],
    ids=range(7),
)
def test_table_errors_name_flags(write_file, content, options, expected):
    assert expected in get_command_line_error(decide_table, write_file(content), **options)


@pytest.mark.parametrize(
    ("champion", "challenger", "expected"),
    [
        (format_harness_log(OLD), format_harness_log([*NEW[:4], None]), "add --common to"),
        (format_harness_log(OLD), format_harness_log(NEW, documents=[0, 1, 2, 3, 9]), "--common"),
        (format_harness_log([[1, 0]], "f1"), format_harness_log([[1, 1]], "f1"), "--metric NAME"),
        (
            format_harness_log(OLD, filter="strict") + format_harness_log(OLD, filter="loose"),
            format_harness_log(NEW, filter="loose"),
            "--where filter=loose",
        ),
    ],
    ids=range(4),
)
def test_log_errors_name_flags(write_file, champion, challenger, expected):
    files = write_file(champion, "a"), write_file(challenger, "b")
    assert expected in get_command_line_error(gatesim.decide_files, *files)


def test_promptfoo_errors_name_flags(write_file):
    columns = [(provider, prompt, OLD) for provider in ("old", "new") for prompt in ("v1", "v2")]
    error = get_command_line_error(
        gatesim.decide_files, write_promptfoo_log(write_file, columns), **MODELS
    )
    assert "--where prompt.label=v1" in error
    error = get_command_line_error(
        gatesim.decide_files, write_promptfoo_log(write_file, columns[:2])
    )
    assert "--model prompt.label" in error


def test_the_description_of_a_log_names_flags(write_file):
    content = format_harness_log(OLD, filter="strict") + format_harness_log(OLD, filter="loose")
    sample = gatesim.read(write_file(content, "a"), write_file(content, "b"))
    assert "--where filter=NAME chooses" in spell_flags(describe_input(sample))


def test_a_notice_is_data_until_it_is_rendered(write_file):
    sample = gatesim.read(write_file("a,b,name\n1,0,x\n0,1,y\n"), outcomes=True)
    assert sample.notices == (Notice("omitted_columns", {"columns": ("name",)}),)
    assert "--models PATTERN" in spell_flags(render_input_notices(sample)[0])
    assert describe_input(sample) == (
        "Columns 'a' (champion) and 'b' (challenger) read as binary outcomes, in file order."
    )


def test_a_sample_that_was_not_read_has_no_description():
    sample = Sample(("a", "b"), (np.ones(2, bool), np.zeros(2, bool)))
    assert (describe_input(sample), render_input_notices(sample)) == ("", [])
