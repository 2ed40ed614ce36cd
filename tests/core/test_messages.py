import pickle

import pytest

from gatesim.core.errors import ChoiceError, GatesimError, OptionError
from gatesim.core.messages import Message, format_option, join_messages


def format_reference(reference):
    return f"<{reference.name} {reference.value}>"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.1, "key=0.1"),
        ("higher", "key='higher'"),
        (True, "key=True"),
        ("COL", "key=..."),
        ("", "key=..."),
    ],
)
def test_an_option_is_spelled_as_a_keyword_by_default(value, expected):
    assert format_option("key", value) == expected


def test_only_option_references_are_respelled():
    user_text = "alpha=0.1"
    message = Message(t"{user_text!r} in {1234:,} rows: set {format_option('alpha', 0.1)}.")
    assert message == "'alpha=0.1' in 1,234 rows: set alpha=0.1."
    assert message.spell_options(format_reference) == "'alpha=0.1' in 1,234 rows: set <alpha 0.1>."


def test_nested_and_joined_messages_keep_their_references():
    template = t"set {format_option('rows', 5)}"
    error = GatesimError(join_messages(" or ", [t"{template}", format_option("last", 9), "stop"]))
    message = Message(t"Failed: {error.message}.")
    assert message == "Failed: set rows=5 or last=9 or stop."
    assert message.spell_options(format_reference) == "Failed: set <rows 5> or <last 9> or stop."


def test_a_pickled_message_keeps_its_references():
    message = pickle.loads(pickle.dumps(Message(t"set {format_option('rows', 5)}")))
    assert (message, message.spell_options(format_reference)) == ("set rows=5", "set <rows 5>")


@pytest.mark.parametrize(
    "error",
    [
        GatesimError(format_option("rows", 5)),
        OptionError(format_option("rows", 5), ("rules", 0)),
        ChoiceError("Choose one:", format_option("rows", 5)),
    ],
    ids=lambda error: type(error).__name__,
)
def test_a_pickled_error_keeps_its_references_and_attributes(error):
    restored = pickle.loads(pickle.dumps(error))
    assert (type(restored), str(restored), vars(restored)) == (type(error), str(error), vars(error))
    assert restored.message.spell_options(format_reference).endswith("<rows 5>")
