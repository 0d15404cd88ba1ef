"""Tool calls as text, in the form that the templates of Granite, SmolLM3 and Qwen teach their models."""

from dataclasses import dataclass

OPENING, CLOSING = "<tool_call>", "</tool_call>"
TAIL = f"}}\n{CLOSING}"
"""What follows a call's arguments. JSON has no line break inside a string, so the arguments cannot hold it."""

_NAME, _ARGUMENTS = '\n{"name": "', '", "arguments": '


@dataclass(frozen=True)
class ToolCall:
    """A call of the tool `name`. `arguments` is JSON text."""

    name: str
    arguments: str

    @property
    def text(self) -> str:
        return OPENING + head(self.name) + self.arguments + TAIL


def head(name: str) -> str:
    """What stands between the opening tag and the arguments."""
    return _NAME + name + _ARGUMENTS


def parse_call(text: str) -> ToolCall:
    """The call whose `text` this is."""
    name, _, arguments = text.removeprefix(OPENING + _NAME).removesuffix(TAIL).partition(_ARGUMENTS)
    return ToolCall(name, arguments.strip())


def result_text(result: str) -> str:
    """A tool's result as a user's message, for a template that has no role for it."""
    return f"<tool_response>\n{result}\n</tool_response>"
