"""Where two branches of a conversation part, and their first difference."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import groupby

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.reply import Reply
from tokenglass.engine.records import TokenRecord
from tokenglass.engine.sampler import Sampling
from tokenglass.text.pieces import piece_label

_OFF = {"top_k": 0, "min_p": 0, "repeat_penalty": 1}


@dataclass(frozen=True)
class Mark:
    """One side of a difference. `span` counts characters of the message's `brief`, and is empty where it ends."""

    span: tuple[int, int]
    text: str = ""
    record: TokenRecord | None = None


@dataclass(frozen=True)
class Difference:
    """The first place where two branches differ.

    It is in message number `message` of both branches, at token or character `index`. Both count from 0.

    A side has no mark if its branch has no such message.
    """

    message: int
    index: int
    by_token: bool
    left: Mark | None
    right: Mark | None


@dataclass(frozen=True)
class Comparison:
    """Two branches side by side.

    `left` and `right` are the messages that follow the `shared` ones. Neither is empty.
    """

    shared: int
    left: list[Node]
    right: list[Node]
    difference: Difference | None


def compare(left: Node, right: Node) -> Comparison:
    """Only the two replies that hold the first difference have their records unpacked."""
    ours, theirs = left.lineage(), right.lineage()
    shared = min(_shared(ours, theirs), len(ours) - 1, len(theirs) - 1)
    ours, theirs = ours[shared:], theirs[shared:]
    return Comparison(shared, ours, theirs, _first_difference(ours, theirs))


def _shared(left: Sequence[object], right: Sequence[object]) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((index for index, (ours, theirs) in pairs if ours != theirs), min(len(left), len(right)))


def _first_difference(left: list[Node], right: list[Node]) -> Difference | None:
    for number, (ours, theirs) in enumerate(zip(left, right, strict=False)):
        if ours.reply and theirs.reply and ours.reply.ids and theirs.reply.ids:
            if (index := _first_other_token(ours.reply, theirs.reply)) is not None:
                return Difference(number, index, True, _token_mark(ours.reply, index), _token_mark(theirs.reply, index))
        elif ours.brief != theirs.brief:
            index = _shared(ours.brief, theirs.brief)
            while index and (_combines(ours.brief, index) or _combines(theirs.brief, index)):
                index -= 1
            return Difference(number, index, False, _text_mark(ours.brief, index), _text_mark(theirs.brief, index))
    if len(left) == len(right):
        return None
    number = min(len(left), len(right))
    marks = [_text_mark(branch[number].brief, 0) if number < len(branch) else None for branch in (left, right)]
    return Difference(number, 0, False, *marks)


def _first_other_token(left: Reply, right: Reply) -> int | None:
    ours: Sequence[object] = left.ids
    theirs: Sequence[object] = right.ids
    if left.model.name != right.model.name:  # Two vocabularies number their tokens differently.
        ours, theirs = ([record.chosen.piece for record in reply.records] for reply in (left, right))
    return None if ours == theirs else _shared(ours, theirs)


def _token_mark(reply: Reply, index: int) -> Mark:
    records = reply.records
    start = sum(len(record.text) for record in records[:index])
    # A token that holds half a character has no text of its own, so the whole character stands for it.
    text = next((record.text for record in records[index:] if record.text), "")
    return Mark((start, start + len(text)), text, records[index] if index < len(records) else None)


def _text_mark(text: str, start: int) -> Mark:
    end = min(start + 1, len(text))
    while _combines(text, end):
        end += 1
    return Mark((start, end), text[start:end])


def _combines(text: str, index: int) -> bool:
    """An accent or a vowel sign cannot be marked apart from its letter."""
    return index < len(text) and unicodedata.category(text[index]).startswith("M")


def explain_difference(comparison: Comparison) -> tuple[str, str]:
    """A headline, and a sentence with the details."""
    difference = comparison.difference
    if difference is None:
        if comparison.left[-1] is comparison.right[-1]:
            return "Both sides show the same reply", "Pick another on either side."
        what = "replies" if len(comparison.left) == 1 else "branches"
        by_token = all(side[-1].reply and side[-1].reply.ids for side in (comparison.left, comparison.right))
        return f"The two {what} are identical", f"They match in every {'token' if by_token else 'character'}."
    if difference.left is None or difference.right is None:
        short, long = ("right", "left") if difference.left else ("left", "right")
        return f"The two are the same until the {short} branch ends", f"The {long} one goes on."
    place = f"{'token' if difference.by_token else 'character'} {difference.index + 1:,}"
    message = "the reply" if comparison.left[difference.message].role == "assistant" else "your message"
    left, right = _describe(difference.left), _describe(difference.right)
    return f"First difference at {place} of {message}", f"The left {left}; the right {right}."


def _describe(mark: Mark) -> str:
    if record := mark.record:
        how = "forced" if record.forced else "drawn"
        return f"has «{piece_label(record.chosen.piece)}» (model probability {_percent(record.chosen.p_model)}, {how})"
    return f"has «{piece_label(mark.text.encode(errors='replace'))}»" if mark.text else "ends"


def _percent(chance: float) -> str:
    return f"{chance:.1%}" if chance >= 0.001 else f"{chance:.3%}" if chance >= 0.00001 else "below 0.001%"


def describe_settings(node: Node) -> str:
    """The seed and the sampler of a reply. A setting that moved in mid-reply shows the values that it took."""
    if node.reply is None:
        return "Typed or imported text, with no seed or settings."
    parts = [f"Seed {node.reply.options.seed}"]
    for field in fields(Sampling):
        taken = [value for value, _ in groupby(getattr(r.odds.sampling, field.name) for r in node.reply.records)]
        if taken and taken != [_OFF.get(field.name)]:
            values = [f"{value:g}" for value in taken]
            shown = values if len(values) <= 3 else [values[0], "…", values[-1]]
            parts.append(f"{field.name.replace('t_p', 't p').replace('_', '-')} {' → '.join(shown)}")
    return " · ".join(filter(None, [*parts, str(node.reply.options.constraints)]))


def labelled_replies(conversation: Conversation) -> list[tuple[Node, str]]:
    """Every assistant message, by turn and then branch. A first child stays on its parent's branch."""
    places = {conversation.root: (0, 1)}
    branches = 1
    for node in conversation.nodes():
        assert node.parent
        turn, branch = places[node.parent]
        if node is not node.parent.children[0]:
            branch = branches = branches + 1
        places[node] = (turn + (node.role == "assistant"), branch)
    replies = sorted((node for node in places if node.role == "assistant"), key=places.__getitem__)
    return [(node, "Turn {} · branch {} · {}".format(*places[node], _first_words(node.text))) for node in replies]


def _first_words(text: str) -> str:
    words = " ".join(text[:400].split())
    return f"{words[:80].rstrip()}…" if len(words) > 80 else words or "(empty)"
