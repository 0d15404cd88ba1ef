import pytest

from tokenglass.errors import InputError
from tokenglass.text.messages import Message, parse_messages


@pytest.mark.parametrize(
    "value",
    [
        [{"role": "user", "content": "Hi"}],
        {"model": "x", "Messages": [{"Role": " Human", "Content": "Hi", "name": "Zoë"}]},
        [{"role": "user", "content": [{"type": "text", "text": "H"}, "i"]}],
    ],
)
def test_messages_are_read_as_other_programs_save_them(value):
    assert parse_messages(value, "chat.json") == [Message("user", "Hi")]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([], "list of messages"),
        ({"role": "user"}, "list of messages"),
        (["Hi"], "Message 1 of chat.json"),
        ([{"role": "tool", "content": "Hi"}], "'tool'"),
        ([{"role": "user", "content": None}], "needs text"),
        ([{"role": "user", "content": [{"type": "image"}]}], "not text"),
    ],
)
def test_what_is_no_list_of_messages_is_refused_with_the_cause(value, cause):
    with pytest.raises(InputError, match=cause):
        parse_messages(value, "chat.json")
