"""Figures about the way from text to vectors."""

from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from tokenglass.errors import InputError
from tokenglass.insight import vocabulary
from tokenglass.insight.embeddings import Embeddings, unit
from tokenglass.insight.expression import parse_expression
from tokenglass.insight.training import MAX_CHARACTERS, train
from tokenglass.ui.tour.figures.example import Example, Text
from tokenglass.ui.widgets.wording import counted, quoted, quoted_text, signed

_BARE_TOKENS = 5


class Tokens(TypedDict):
    words: str
    tokens: str
    first: str
    id: str
    read: int
    written: int


def tokens(example: Example, text: Text) -> Tokens:
    count = vocabulary.count(example.tokenizer, text)
    if not count.ids:
        raise InputError("Type some text on the right to count its tokens.")
    return Tokens(
        words=counted(count.words, "word"),
        tokens=counted(len(count.ids), "token"),
        first=example.name(count.ids[0]),
        id=str(count.ids[0]),
        read=len(example.reply.prompt.ids),
        written=len(example.reply.ids),
    )


class Training(TypedDict):
    characters: int
    left: str
    right: str
    count: int
    merges: str
    tokens: int
    vocabulary: int


def training(example: Example, text: Annotated[str, Meta(max_length=MAX_CHARACTERS)]) -> Training:
    states = train(text, example.access.interrupt.check).states
    if len(states) == 1:
        raise InputError("No pair of characters occurs twice in this text, so nothing is merged. Type some more.")
    (left, right), count = states[0].pairs[0]
    return Training(
        characters=states[0].tokens,
        left=quoted(left.encode()),
        right=quoted(right.encode()),
        count=count,
        merges=counted(len(states) - 1, "merge"),
        tokens=states[-1].tokens,
        vocabulary=example.tokenizer.size,
    )


class Template(TypedDict):
    template: Literal["used", "none"]
    own: int
    read: int
    added: int
    special: int
    token: str
    p: float
    bare: str


def template(example: Example) -> Template:
    """The control is the likeliest few tokens after the messages alone, one after another."""
    prompt = example.reply.prompt
    written = "".join(segment.text for segment in prompt.segments if segment.origin == "message")
    own = len(example.tokenizer.encode(written))
    bare = list(example.tokenizer.encode_raw(written))
    for _ in range(_BARE_TOKENS):
        bare.append(int(example.access.logits_after(bare).argmax()))
    return Template(
        template="none" if example.raw else "used",
        own=own,
        read=len(prompt.ids),
        added=len(prompt.ids) - own,
        special=sum(segment.origin == "control" for segment in prompt.segments),
        token=example.name(example.leader.id),
        p=example.leader.p_model,
        bare=quoted_text(example.tokenizer.pieces(bare[-_BARE_TOKENS:])),
    )


class Neighbours(TypedDict):
    dimension: int
    nearest: str
    cosine: str
    control: str
    arithmetic: Literal["helps", "not"]


def neighbours(example: Example, expression: Text, control: Text) -> Neighbours:
    """The token nearest to a sum of words, and how near it is to the `control` word with no arithmetic at all."""
    table = Embeddings(example.access.model.graph_file, example.tokenizer)
    [nearest] = table.neighbours(expression, 1, example.access.interrupt.check).neighbours
    one, other = (
        unit(table.vector(parse_expression(example.tokenizer, text))[None])[0]
        for text in (control, f"#{nearest.token.id}")
    )
    plain = float(one @ other)
    return Neighbours(
        dimension=table.dimension,
        nearest=quoted(nearest.token.piece),
        cosine=signed(nearest.cosine, 3),
        control=signed(plain, 3),
        arithmetic="helps" if nearest.cosine > plain else "not",
    )
