"""Decides what a prompt holds of the attached documents: short ones whole, and passages of the long ones."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from tokenglass.chat.attachment import Attachment, fenced
from tokenglass.chat.conversation import Node
from tokenglass.documents.retriever import shared_retriever
from tokenglass.errors import InputError
from tokenglass.text.messages import Message
from tokenglass.text.reading import Match, Passage, Reading
from tokenglass.text.tokenizer import Tokenizer

WHOLE_TOKENS = 2000
PASSAGES_READ, NEAR_MISSES = 6, 4

_EXCERPT_TOKENS = 2000
_LEAST_SHARE = 0.5  # Of the best score. Weaker passages cost time, and lead a small model astray.
_LONGEST_TOKEN = 16  # Characters, on average, even in a file that is mostly indents.
_FOLLOW_UP_WORDS = 8
_REFERS_BACK = re.compile(
    r"^\W*(and\b|why\W*$)|\b(he|her|him|his|it|its|more|she|their|them|they|those|that\W*$)\b", re.IGNORECASE
)
_counted: WeakKeyDictionary[Attachment, tuple[object, int]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Allowance:
    """How many tokens of documents a prompt may hold. `whole` is the user's limit for those that are read whole."""

    tokenizer: Tokenizer
    context: int
    whole: int | None = None

    @property
    def excerpts(self) -> int:
        """The room for passages, or for the notes of a summary."""
        return min(_EXCERPT_TOKENS, self.context // 3)

    def long(self, files: Iterable[Attachment]) -> list[Attachment]:
        """Those that are too long to read whole. Earlier files go first, so a new one changes no earlier message."""
        room, found = min(self.whole or WHOLE_TOKENS, self.context // 2), list[Attachment]()
        for file in dict.fromkeys(files):
            limit = room if file.searchable else self.context
            if len(file.text) > limit * _LONGEST_TOKEN or self.cost(file) > limit:
                found.append(file)
            elif file.searchable:
                room -= self.cost(file)
        return found

    def cost(self, file: Attachment) -> int:
        """The tokens of a file that is read whole. The window asks at every key press, so the count is kept."""
        known = _counted.get(file)
        if known is None or known[0] != self.tokenizer.path:
            _counted[file] = known = self.tokenizer.path, len(self.tokenizer.encode(file.block))
        return known[1]


def attached(nodes: Iterable[Node]) -> list[Attachment]:
    return [file for node in nodes for file in node.attachments]


def attach_to_last(nodes: Sequence[Node], files: tuple[Attachment, ...]) -> None:
    """A program's files go with the last of its messages that is the user's."""
    if files:
        asking = _last_question(nodes)
        if asking is None:
            raise InputError("A file needs a user's message to go with. Add one.")
        asking.attachments += files


def _last_question(nodes: Sequence[Node]) -> Node | None:
    return next((node for node in reversed(nodes) if node.role == "user"), None)


def questions(nodes: Iterable[Node]) -> list[str]:
    return [node.text for node in nodes if node.role == "user"]


def retrieve(nodes: Sequence[Node], allowance: Allowance) -> Reading:
    """The passages of the branch's long documents that best fit its last question."""
    if not (files := allowance.long(attached(nodes))):
        return Reading()
    retriever = shared_retriever()
    ranked = retriever.search(files, _query(questions(nodes)), PASSAGES_READ + NEAR_MISSES)
    matches = [match for match in ranked if match.score]
    read, room = list[Match](), allowance.excerpts
    for match in (matches or ranked)[:PASSAGES_READ]:  # With nothing to go by, the model gets the opening.
        room -= len(allowance.tokenizer.encode(fenced(match.passage.place, match.passage.text)))
        if read and (room < 0 or match.score < _LEAST_SHARE * read[0].score):
            break
        read.append(match)
    return Reading(
        files=tuple(file.name for file in files),
        searched=sum(len(index.passages) for index in retriever.indexes(files)),
        read=tuple(read),
        missed=tuple(matches[len(read) :][:NEAR_MISSES]),
    )


def _query(asked: Sequence[str]) -> str:
    """A short question that points back, such as "When is it due?", needs the one before it to name its subject."""
    last = "".join(asked[-1:])
    follows = len(last.split()) <= _FOLLOW_UP_WORDS and _REFERS_BACK.search(last)
    return "\n".join(asked[-2:]) if follows else last


def messages_of(nodes: Sequence[Node], long: Sequence[Attachment], reading: Reading) -> list[Message]:
    """A message for each node. Only the last question has passages, so a chat's prompt does not grow by them."""
    asking = _last_question(nodes)
    excerpts = [fenced(passage.place, passage.text) for passage in reading.excerpts]
    excerpts += [notes_block(reading.notes)] if reading.notes else []

    def message(node: Node) -> Message:
        if not node.attachments and not (excerpts and node is asking):
            return node.message()
        blocks = [file.block for file in node.attachments if file not in long] + excerpts * (node is asking)
        content = "\n\n".join(filter(None, [*blocks, node.text]))
        return Message(node.role, content or f"Attached: {', '.join(file.name for file in node.attachments)}")

    return list(map(message, nodes))


def notes_block(notes: Sequence[Passage]) -> str:
    files = dict.fromkeys(note.file for note in notes)
    return "\n\n".join(
        fenced(f"Notes on {file}, part by part", "\n\n".join(note.text for note in notes if note.file == file))
        for file in files
    )


def with_whole(reading: Reading, nodes: Sequence[Node], long: Sequence[Attachment]) -> Reading:
    """Adds the pages of the files that these messages hold whole."""
    pages = (Passage(file.name, *page) for file in attached(nodes) if file not in long for page in file.pages())
    return replace(reading, whole=tuple(pages))
