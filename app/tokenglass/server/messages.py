"""Reads a request's messages and tools, and the form that it wants its answer in."""

import json
from dataclasses import replace
from itertools import groupby
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from tokenglass.engine.constraints import Constraints
from tokenglass.engine.grammar import check_grammar, schema_text
from tokenglass.server.parameters import Chat, read
from tokenglass.server.refusals import Refusal, unsupported
from tokenglass.text import reasoning
from tokenglass.text.messages import Message, parse_content, role_name
from tokenglass.text.tokenizer import well_formed
from tokenglass.text.tool_calls import ToolCall
from tokenglass.validation import convert, inside

_Name = Annotated[str, Meta(pattern=r"\A[\w.:-]{1,128}\Z", description="a name of letters, digits, _ and -")]


class _Function(Struct):
    name: _Name
    parameters: dict[str, Any] = {}


class _Tool(Struct):
    type: Literal["function"]
    function: _Function


class _Invocation(Struct):
    name: _Name
    arguments: str | dict[str, Any] = "{}"


class _Call(Struct):
    function: _Invocation
    id: str = ""


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Any] | None = None
    reasoning_content: str = ""
    tool_calls: list[_Call] = []
    tool_call_id: str = ""
    name: str = ""
    parsed: Any = None
    """The `openai` client's own copy of `content`, which comes back when a program resends its message."""


class _Allowed(Struct):
    mode: Literal["auto", "required"]
    tools: Annotated[list[_Tool], Meta(min_length=1, description="a list of one or more tools")]


class _Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: dict[str, Any] = {}


def read_messages(items: list[dict[str, Any]]) -> list[Message]:
    """Calls become part of their message's text, as the model wrote them, since some templates would drop them."""
    given = [(index, read(item, _Message, "messages", index)) for index, item in enumerate(items)]
    messages: list[Message] = []
    calls: list[str] = []
    for are_results, run in groupby(given, key=lambda pair: pair[1].role == "tool"):
        for index, message in _in_order(list(run), calls) if are_results else run:
            with inside("messages", index):
                messages.append(Message(role_name(message.role), _text(message)))
            if message.name and not are_results:
                raise unsupported(f"messages[{index}].name", "Put the name into the message's text.")
            calls = calls if are_results else [call.id for call in message.tool_calls]
    return messages


def _in_order(results: list[tuple[int, _Message]], calls: list[str]) -> list[tuple[int, _Message]]:
    """The model sees no IDs, so only their order tells it which result belongs to which call."""
    order = {call: place for place, call in enumerate(calls)}
    for index, result in results:
        if result.tool_call_id not in order:
            where = f"messages[{index}].tool_call_id"
            raise Refusal(f"{where} must be the ID of a call in the assistant's message before it.", where)
    return sorted(results, key=lambda pair: order[pair[1].tool_call_id])


def _text(message: _Message) -> str:
    is_reply = message.role == "assistant"
    if not is_reply and (message.tool_calls or message.reasoning_content):
        raise Refusal("only the assistant's messages can have tool_calls or reasoning_content")
    content = parse_content("" if is_reply and message.content is None else message.content, "it")
    calls = (ToolCall(call.function.name, _arguments(call.function.arguments)).text for call in message.tool_calls)
    thought = message.reasoning_content and f"{reasoning.OPENING}\n{message.reasoning_content}\n{reasoning.CLOSING}"
    return well_formed("\n".join(filter(None, [thought, content, *calls])))


def _arguments(given: str | dict[str, Any]) -> str:
    return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)


def with_tools(constraints: Constraints, chat: Chat) -> Constraints:
    """With `tool_choice` "none", the model is not told of the tools."""
    names = [convert(tool, _Tool, "tools", index).function.name for index, tool in enumerate(chat.tools)]
    if len(set(names)) < len(names):
        raise Refusal("Two of the tools have the same name.", "tools")
    choice, only = chat.tool_choice, []
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        allowed = convert(choice.get("allowed_tools"), _Allowed, "tool_choice", "allowed_tools")
        choice, only = allowed.mode, [tool.function.name for tool in allowed.tools]
    elif isinstance(choice, dict):
        only = [convert(choice, _Tool, "tool_choice").function.name]
    if not set(only) <= set(names) or (choice == "required" and not names):
        raise Refusal("tool_choice asks for a tool that is not in tools.", "tool_choice")
    if choice == "none" or not names:
        return constraints
    with inside("tools"):
        constraints = replace(
            constraints,
            tools=tuple(well_formed(json.dumps(tool, ensure_ascii=False)) for tool in chat.tools),
            callable=tuple(only),
            must_call=choice != "auto",
            one_call=isinstance(choice, dict) or not chat.parallel_tool_calls,
        )
        check_grammar(constraints)
    return constraints


def with_format(constraints: Constraints, response_format: dict[str, Any] | None) -> Constraints:
    wanted = read(response_format or {"type": "text"}, _Format, "response_format")
    if wanted.type == "text":
        return constraints
    if wanted.type == "json_schema" and "schema" not in wanted.json_schema:
        raise Refusal("response_format.json_schema.schema is missing.", "response_format")
    with inside("response_format"):
        constraints = replace(constraints, schema=schema_text(wanted.json_schema.get("schema", {"type": "object"})))
        check_grammar(constraints)
    return constraints
