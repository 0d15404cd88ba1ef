"""Splits a streaming reply into its reasoning, its answer and its tool calls."""

from dataclasses import dataclass, field
from typing import Literal

from tokenglass.engine.constraints import Constraints
from tokenglass.text import reasoning, tool_calls
from tokenglass.text.detokenizer import overlap
from tokenglass.text.tool_calls import ToolCall


@dataclass
class Parts:
    reasoning: str = ""
    content: str = ""
    calls: list[ToolCall] = field(default_factory=list)


class Splitter:
    """Takes a reply's text in pieces. What may be the start of a tag waits, and so does a call until it is whole.

    The white space around a tag belongs to neither side. If the prompt has `opened` reasoning, the reply starts in it.
    """

    def __init__(self, constraints: Constraints, *, opened: bool) -> None:
        self.place: Literal["start", "reasoning", "answer", "call"] = "reasoning" if opened else "start"
        self._constraints, self._may_call = constraints, bool(constraints.tools)
        self._text = ""
        self._after_tag = opened

    def add(self, text: str, *, last: bool = False) -> Parts:
        self._text += text
        parts, before = Parts(), ""
        while self.place != before:
            before = self.place
            if self.place == "start":
                self._start(last)
            elif self.place == "reasoning":
                parts.reasoning += self._until(reasoning.CLOSING, "answer", last)
            elif self.place == "answer":
                parts.content += self._answer(last)
            else:
                call, tail, rest = self._text.partition(tool_calls.TAIL)
                if tail:
                    parts.calls.append(tool_calls.parse_call(tool_calls.OPENING + call + tail))
                    self._text, self.place = rest, "answer"
                elif last:  # It was cut short, and cannot be called. It is not hidden either.
                    parts.content += tool_calls.OPENING + call
        return parts

    def _start(self, last: bool) -> None:
        text = self._text.lstrip()
        if text.startswith(reasoning.OPENING):
            self._text, self.place, self._after_tag = text.removeprefix(reasoning.OPENING), "reasoning", True
        elif last or not reasoning.OPENING.startswith(text):
            self.place = "answer"

    def _answer(self, last: bool) -> str:
        if self._constraints.schema and not tool_calls.OPENING.startswith(self._text.lstrip()[:1]):
            self._may_call = False  # The answer is JSON, in which a tag is only text.
        return self._until(tool_calls.OPENING if self._may_call else None, "call", last)

    def _until(self, tag: str | None, then: Literal["answer", "call"], last: bool) -> str:
        """The text that is certain to come before `tag`. If the tag has come, the place changes."""
        text = self._text.lstrip() if self._after_tag else self._text
        self._after_tag &= not text
        if tag and tag in text:
            before, _, self._text = text.partition(tag)
            self.place, self._after_tag = then, True
            return before.rstrip()
        certain = text if last or not tag else text[: len(text) - overlap(text, tag)].rstrip()
        self._text = text[len(certain) :]
        return certain
