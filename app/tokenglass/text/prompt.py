"""Messages to a prompt: its exact text, its token IDs, and where each stretch of it came from."""

import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise, takewhile
from typing import Literal

from tokenglass.errors import InputError
from tokenglass.text import reasoning, tool_calls
from tokenglass.text.messages import ROLES, Message
from tokenglass.text.reading import Reading
from tokenglass.text.template import ChatTemplate, TemplateRefusal, Variables
from tokenglass.text.tokenizer import Part, Tokenizer, well_formed

_ROLE = re.compile(rf"(?:{'|'.join(ROLES)}|model|tool)\b")

Origin = Literal["control", "role", "template", "message", "reply"]
"""A control token; a role's name; other text that the template added; the user's text; an earlier reply."""


class NoToolsError(InputError):
    """Tools were given to a model whose template does not teach it to call them as we read calls."""

    def __init__(self) -> None:
        super().__init__(
            f"This model's chat template does not describe tools that are called with {tool_calls.OPENING}, so the "
            "model cannot use them here. Granite 4.0 and SmolLM3 can."
        )


@dataclass(frozen=True, slots=True)
class Segment:
    origin: Origin
    text: str


@dataclass(frozen=True)
class Prompt:
    """The text and the tokens that the model reads before a reply.

    `pieces` are the bytes of `ids`. `dropped` counts the oldest messages that were left out to fit the context.
    `left_out` has the stretches that the user had taken out of it, to see what the model says without them.
    """

    segments: tuple[Segment, ...]
    ids: tuple[int, ...]
    pieces: tuple[bytes, ...]
    system_merged: bool = False
    dropped: int = 0
    left_out: tuple[str, ...] = ()
    reading: Reading = field(default_factory=Reading)
    """What it holds of the attached documents."""

    @property
    def raw(self) -> bool:
        """Whether it was made with no template."""
        return all(segment.origin in ("message", "control") for segment in self.segments)

    @property
    def opens_reasoning(self) -> bool:
        """Whether the template has written `<think>` for the model, so that the reply starts inside it."""
        return self._ends_with(reasoning.OPENING)

    @property
    def closes_reasoning(self) -> bool:
        """Whether the template has written empty reasoning for the model, which is how it switches thinking off."""
        return self._ends_with(reasoning.CLOSING)

    @property
    def text(self) -> str:
        return "".join(segment.text for segment in self.segments)

    def _ends_with(self, tag: str) -> bool:
        return not self.raw and "".join(segment.text for segment in self.segments[-2:]).rstrip().endswith(tag)


def raw_prompt(tokenizer: Tokenizer, text: str) -> Prompt:
    """The text as it is, with no template. Control tokens in it are real."""
    ids = tokenizer.encode_raw(text)
    return Prompt(tuple(_split_controls(tokenizer, well_formed(text), "message")), tuple(ids), tokenizer.pieces(ids))


def token_prompt(tokenizer: Tokenizer, ids: Sequence[int]) -> Prompt:
    """Exactly these tokens."""
    pieces = tokenizer.pieces(ids)
    text = b"".join(pieces).decode(errors="replace")
    return Prompt(tuple(_split_controls(tokenizer, text, "message")), tuple(ids), pieces)


def chat_prompt(
    tokenizer: Tokenizer, template: ChatTemplate, messages: Sequence[Message], variables: Variables | None = None
) -> Prompt:
    """Only the template's own control tokens are real. If it rejects the system role, the first message takes it."""
    variables = variables or Variables()
    if variables.tools and not template.takes_tools:
        raise NoToolsError
    if any(message.role == "tool" for message in messages) and not template.takes_results:
        messages = _results_from_user(messages)
    try:
        return _build(tokenizer, template, messages, variables)
    except TemplateRefusal:
        if [message.role for message in messages[:2]] != ["system", "user"]:
            raise
    merged = Message("user", f"{messages[0].content}\n\n{messages[1].content}")
    return replace(_build(tokenizer, template, [merged, *messages[2:]], variables), system_merged=True)


def _results_from_user(messages: Sequence[Message]) -> list[Message]:
    """The results of tools as the user's messages. Those in a row become one, as many templates demand."""
    rewritten: list[Message] = []
    for are_results, run in groupby(messages, key=lambda message: message.role == "tool"):
        if are_results:
            rewritten.append(Message("user", "\n".join(tool_calls.result_text(result.content) for result in run)))
        else:
            rewritten += run
    return rewritten


def closing_token(tokenizer: Tokenizer, template: ChatTemplate) -> int | None:
    """The control token that the template writes straight after a reply. Some fine-tunes name it nowhere else."""
    mark = secrets.token_hex(8)
    try:
        text = template.render([Message("user", "Hello"), Message("assistant", mark), Message("user", "Hello")])
    except InputError:
        return None
    closing = tokenizer.control_pattern.match(text.partition(mark)[2].lstrip())
    return tokenizer.controls[closing[0]] if closing else None


def _build(tokenizer: Tokenizer, template: ChatTemplate, messages: Sequence[Message], variables: Variables) -> Prompt:
    # Control tokens inside a message pass through the template in disguise, so every one seen afterwards is real.
    secret = secrets.token_hex(8)
    disguise = re.compile(f"{secret}c([0-9]+)c")

    def hide(text: str, role: str) -> str:
        # The template must see the tags of a reply's reasoning, since it may leave that out. Its calls are real too.
        seen = (reasoning.OPENING, reasoning.CLOSING, tool_calls.OPENING, tool_calls.CLOSING) * (role == "assistant")
        return tokenizer.control_pattern.sub(
            lambda m: m[0] if m[0] in seen else f"{secret}c{tokenizer.controls[m[0]]}c", well_formed(text)
        )

    def reveal(text: str) -> str:
        return disguise.sub(lambda match: tokenizer.piece(int(match[1])).decode(), text)

    hidden = [replace(message, content=hide(message.content, message.role)) for message in messages]
    variables = replace(variables, tools=tuple(hide(tool, "tool") for tool in variables.tools))
    segments: list[Segment] = []
    parts: list[Part] = []
    for text, message in _trace(template, hidden, variables, secret):
        origin: Origin = "template" if message is None else "reply" if message.role == "assistant" else "message"
        if message and message.ids and text == message.content:
            segments.append(Segment(origin, reveal(text)))
            parts.append(message.ids)
            continue
        for segment in _split_controls(tokenizer, text, origin):
            segments.append(replace(segment, text=reveal(segment.text)))
            parts.append(tokenizer.controls[segment.text] if segment.origin == "control" else segments[-1].text)
    if tokenizer.spaces_stretches:  # Text straight after reused IDs would gain a space, so that reply is encoded again.
        for index, (part, following) in enumerate(pairwise(parts)):
            if isinstance(part, tuple) and isinstance(following, str):
                parts[index] = segments[index].text
    ids = tokenizer.encode_parts(parts)
    return Prompt(tuple(segments), tuple(ids), tokenizer.pieces(ids))


def _trace(
    template: ChatTemplate, messages: Sequence[Message], variables: Variables, secret: str
) -> Iterator[tuple[str, Message | None]]:
    """Render, and cut the text into stretches, each with the message that it repeats or None for the template's.

    A second rendering has a mark after each message's last word. What matches the message on both sides of its
    mark is the message, even if the template trimmed it or cut its reasoning.
    """
    text = template.render(messages, variables)
    bodies = [message.content.rstrip() for message in messages]
    marked = [
        replace(message, content=f"{body}{secret}m{index}m{message.content[len(body) :]}") if body else message
        for index, (message, body) in enumerate(zip(messages, bodies, strict=True))
    ]
    stretches = re.split(f"{secret}m([0-9]+)m", template.render(marked, variables))
    if "".join(stretches[::2]) != text:  # The marks changed what the template did, so they say nothing.
        stretches = [text]
    before = stretches[0]
    for index, after in zip(map(int, stretches[1::2]), stretches[2::2], strict=True):
        start = len(before) - _shared_start(before[::-1], bodies[index][::-1])
        end = _shared_start(after, messages[index].content[len(bodies[index]) :])
        yield before[:start], None
        yield before[start:] + after[:end], messages[index]
        before = after[end:]
    yield before, None


def _shared_start(text: str, other: str) -> int:
    if text.startswith(other):
        return len(other)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(text, other, strict=False)))


def _split_controls(tokenizer: Tokenizer, text: str, origin: Origin) -> Iterator[Segment]:
    for index, stretch in enumerate(re.split(f"({tokenizer.control_pattern.pattern})", text)):
        if index % 2:
            yield Segment("control", stretch)
            continue
        if index and origin == "template" and (role := _ROLE.match(stretch)):
            yield Segment("role", role[0])
            stretch = stretch[role.end() :]
        if stretch:
            yield Segment(origin, stretch)
