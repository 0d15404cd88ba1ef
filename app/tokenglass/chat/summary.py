"""Summarises long documents in parts: the model takes notes on each part, and on the notes until they fit."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from tokenglass.chat.attachment import Attachment, fenced
from tokenglass.chat.context import fit_chat
from tokenglass.chat.documents import Allowance
from tokenglass.chat.turn import Ending, ReplyOptions, Request, Step, reply_to
from tokenglass.documents.passages import cut, passages_of
from tokenglass.engine.generation import Decision
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError
from tokenglass.model.loaded import Model
from tokenglass.progress import Progress, Report
from tokenglass.text.messages import Message
from tokenglass.text.reading import Passage, Reading
from tokenglass.text.reasoning import CLOSING
from tokenglass.text.sentences import sentences
from tokenglass.text.template import Variables
from tokenglass.text.tokenizer import Tokenizer

_ASKS = re.compile(
    r"\W*((please|now|can|could|would|you|briefly|give|write|make|me|an?|short|brief|quick)\W+)*"
    r"(summari[sz]e|summary|sum up|tl;?dr)\b",
    re.IGNORECASE,
)
# These ask for one topic, which a search finds sooner, or for the chat itself.
_NARROWS = re.compile(
    r"\b((about|on)(?! [0-9]| one)|regarding|(section|chapter|clause|page|part)s? [0-9]+|the (section|chapter|clause)"
    r"|your|answer|reply|chat|conversation)\b",
    re.IGNORECASE,
)
_INSTRUCTION = "Summarise the text above in three sentences. Keep its main facts, names and numbers."
_NOTE_TOKENS = 120
_LEAST_ROOM = 120
_MOST_ROUNDS = 16
# Greedy, so that the same document always gives the same notes. The penalty keeps a small model out of loops.
_DECISION = Decision(Sampling(temperature=0, repeat_penalty=1.1))


def to_summarise(message: str, long: Sequence[Attachment]) -> list[Attachment]:
    """If the message asks for a summary, the files that it names, or else all of them."""
    named = [file for file in long if file.name in message]
    for file in named:
        message = message.replace(file.name, "")
    return list(named or long) if _ASKS.match(message) and not _NARROWS.search(message) else []


def take_notes(model: Model, files: Sequence[Attachment], room: Allowance, stop: Interrupt, report: Report) -> Reading:
    """It reports between tokens, and raises `Cancelled` on Stop."""
    if room.excerpts < _LEAST_ROOM:
        raise InputError(f"A context of {room.context:,} tokens is too short to summarise in. Choose a longer one.")
    notes = [passage for file in files for passage in passages_of(file)]
    searched = len(notes)
    # Each round must shrink the text, and the last notes of all the files must fit together.
    length = max(min(_NOTE_TOKENS, room.excerpts // max(len(files) + 1, 3)), 1)
    for number in range(_MOST_ROUNDS):
        parts = list(_parts(notes, model.tokenizer, room.excerpts, stop))
        notes = []
        for done, part in enumerate(parts):
            progress = Progress("condense" if number else "summarise", done + 1, len(parts))
            notes.append(Passage(part.file, part.page, _note(model, part, length, stop, report, progress)))
        if sum(len(model.tokenizer.encode(note.text)) for note in notes) <= room.excerpts:
            break
    return Reading(files=tuple(file.name for file in files), searched=searched, notes=tuple(notes))


def _parts(passages: Sequence[Passage], tokenizer: Tokenizer, room: int, stop: Interrupt) -> Iterator[Passage]:
    """Joins a file's passages into parts of up to `room` tokens. Each has the page that it starts on."""
    for file, own in groupby(passages, key=lambda passage: passage.file):
        texts, page, used = list[str](), None, 0
        for passage in own:
            stop.check()
            for text, tokens in _fitting(passage.text, tokenizer, room):
                if texts and used + tokens > room:
                    yield Passage(file, page, "\n\n".join(texts))
                    texts, used = [], 0
                page = page if texts else passage.page
                texts.append(text)
                used += tokens
        yield Passage(file, page, "\n\n".join(texts))


def _fitting(text: str, tokenizer: Tokenizer, room: int) -> Iterator[tuple[str, int]]:
    if (tokens := len(tokenizer.encode(text))) <= room:
        yield text, tokens
        return
    for stretch in cut(text, len(text) * 2 // 3):
        yield from _fitting(stretch, tokenizer, room)


def _note(model: Model, part: Passage, length: int, stop: Interrupt, report: Report, progress: Progress) -> str:
    report(progress)
    message = Message("user", f"{fenced(part.file, part.text)}\n\n{_INSTRUCTION}")
    request = Request(fit_chat(model, [message], variables=Variables(think=False)), ReplyOptions(0, length, listed=0))
    text, cut_short = "", False
    for event in reply_to(model, request, lambda index, logits: _DECISION, stop):
        if isinstance(event, Step):
            text += event.record.text
            report(progress)
        elif isinstance(event, Ending):
            cut_short = event.reason != "eos"
    stop.check()
    text = text.rpartition(CLOSING)[2]
    if cut_short and len(spans := sentences(text)) > 1:
        text = text[: spans[-1][0]]
    return text.strip()
