import pytest

from tokenglass.errors import InputError
from tokenglass.text.messages import Message, parse_messages


@pytest.mark.parametrize(
    "value",
    [
        [{"role": "user", "content": "Hi"}],
        {"model": "x", "Messages": [{"Role": " Human", "Content": "Hi", "name": "Zoë"}]},
        [{"role": "user", "content": [{"type": "text", "text": "H"}, "i"]}],
        [{"role": "user", "content": {"Text": "Hi"}, "tool_calls": None, "images": []}],
        {"role": "user", "content": "Hi"},
        [{"conversations": [{"from": "human", "value": "Hi"}], "system": None}],
        {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]},
    ],
)
def test_messages_are_read_as_other_programs_save_them(value):
    assert parse_messages(value, "chat.json") == [Message("user", "Hi")]


@pytest.mark.parametrize("system", ["Be brief.", [{"type": "text", "text": "Be brief."}], {"parts": ["Be brief."]}])
def test_a_system_message_beside_the_list_is_not_lost(system):
    messages = parse_messages({"system": system, "messages": [{"role": "user", "content": "Hi"}]}, "chat.json")
    assert messages == [Message("system", "Be brief."), Message("user", "Hi")]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([], "list of messages"),
        ({"role": "user"}, "list of messages"),
        (["Hi"], "Message 1 of chat.json"),
        ([{"role": "tool", "content": "Hi"}], "'tool'"),
        ([{"role": "user", "content": None}], "needs text"),
        ([{"role": "user", "content": [{"type": "image"}]}], "not text"),
        ([{"content": "Hi"}], 'no "role"'),
        ([{"role": "assistant", "content": "", "tool_calls": [{}]}], "calls a tool"),
        ([{"role": "user", "content": "Hi", "images": ["AAAA"]}], "has images"),
        ([{"messages": []}, {"messages": []}], "2 chats"),
        ({"system": "A", "messages": [{"role": "system", "content": "B"}]}, "another beside it"),
    ],
)
def test_what_is_no_list_of_messages_is_refused_with_the_cause(value, cause):
    with pytest.raises(InputError, match=cause):
        parse_messages(value, "chat.json")
