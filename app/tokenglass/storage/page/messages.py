"""A chat's messages as the page's template takes them."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.provenance import reply_settings
from tokenglass.progress import counted
from tokenglass.storage.page.tokens import Cell, candidates_json, cells
from tokenglass.text.prompt import Prompt, Segment
from tokenglass.text.reasoning import CLOSING, Reasoning, find_reasoning

_REPEATED_CHARACTERS = 4000
_ENDINGS = {
    "eos": "The model wrote its end token.",
    "length": "Cut at the length limit.",
    "context": "Cut, because the context was full.",
    "stopped": "Stopped.",
    "stop": "Ended at a stop string.",
    "loop": "Stopped in a loop.",
}


@dataclass(frozen=True)
class Generated:
    """What is known of a message that a model wrote here.

    `segments` are its prompt's. If that `extends` the prompt of the message with this number, they are only the rest.
    """

    settings: dict[str, str]
    reasoning: list[Cell]
    answer: list[Cell]
    candidates: dict[str, Any]
    prompt: Prompt
    segments: tuple[Segment, ...]
    extends: int = 0


@dataclass(frozen=True)
class Entry:
    """One message, numbered from 1. With no record of how it was `generated`, it has `reasoning` and `text`."""

    number: int
    node: Node
    generated: Generated | None = None
    reasoning: str = ""
    text: str = ""


def entries(conversation: Conversation) -> Iterator[Entry]:
    """The shown branch. Only a copy of each reply is unpacked, or a long chat would fill the memory."""
    earlier: Entry | None = None
    system = "" if conversation.raw else conversation.settings.system.strip()
    for number, node in enumerate(conversation.path(), 1):
        thinks = node.role == "assistant" and not conversation.raw
        if node.reply:
            earlier = Entry(
                number, node, _generated(replace(node, reply=copy(node.reply)), earlier, system, thinks=thinks)
            )
            yield earlier
        elif thinks and (found := find_reasoning(node.text, opened=False)):
            answer = node.text[_answer_start(found) :]
            yield Entry(number, node, reasoning=node.text[found.start : found.end].strip(), text=answer.lstrip())
        else:
            yield Entry(number, node, text=node.text)


def _generated(node: Node, earlier: Entry | None, system: str, *, thinks: bool) -> Generated:
    reply = node.reply
    assert reply
    found = reply.reasoning(node.text) if thinks else None
    every = list(cells(reply))
    split = 0
    if found:  # The blank lines after the closing tag go with it.
        answer = node.text[_answer_start(found) :].lstrip()
        split = sum(cell.start + len(cell.text) <= len(node.text) - len(answer) for cell in every)
    ending = _ENDINGS.get(reply.ending.reason, "") if reply.ending else "Interrupted."
    settings = reply_settings(node) | {"Length": f"{counted(len(reply.ids), 'token')}. {ending}"}
    prompt = reply.prompt
    if system not in prompt.text:
        settings["System message"] = "The one at the top was set later. The prompt shows what this reply had."
    made = Generated(settings, every[:split], every[split:], candidates_json(reply), prompt, prompt.segments)
    # Each prompt holds the whole chat so far, so in full they would grow with the square of its length.
    if earlier and earlier.generated and len(earlier.generated.prompt.text) > _REPEATED_CHARACTERS:
        shared = earlier.generated.prompt.segments
        if prompt.segments[: len(shared)] == shared:
            return replace(made, segments=prompt.segments[len(shared) :], extends=earlier.number)
    return made


def _answer_start(reasoning: Reasoning) -> int:
    return reasoning.end + len(CLOSING) * reasoning.closed
