"""What the Neighbours and Vector pages explain: a typed expression, the token in focus, or an example."""

from collections.abc import Callable
from typing import TypeVar

from tokenglass.insight.embeddings import Embeddings
from tokenglass.insight.expression import Term, parse_expression, token_term
from tokenglass.insight.vocabulary import abridged
from tokenglass.model.access import ModelAccess
from tokenglass.ui.panels.vocabulary.followed import Followed
from tokenglass.ui.panels.vocabulary.pages import Question
from tokenglass.ui.widgets.wording import quoted

T = TypeVar("T")

EXAMPLE = "king"
HINT = "A word, or a sum like king - man + woman"
SYNTAX = 'A word is read with a space before it. Write "text" in quotation marks to read it exactly, or #42 for an ID.'


def embeddings_of(access: ModelAccess) -> Embeddings:
    return Embeddings(access.model.graph_file, access.model.tokenizer)


def about(typed: str, followed: Followed | None, answer: Callable[[ModelAccess, tuple[Term, ...]], T]) -> Question[T]:
    if followed and not typed:
        token = followed.token.id
        return Question(
            token,
            lambda access: answer(access, (token_term(access.model.tokenizer, token),)),
            f"From the chat: {followed.name}.",
            followed.focus.reply.model,
            quoted(followed.token.piece),
        )
    text = typed or EXAMPLE
    origin = "" if typed else "An example."
    return Question(
        text, lambda access: answer(access, parse_expression(access.model.tokenizer, text)), origin, about=text
    )


def is_sum(terms: tuple[Term, ...]) -> bool:
    return len(terms) > 1 or terms[0].sign < 0


def title(terms: tuple[Term, ...], dimension: int) -> str:
    first = terms[0]
    if is_sum(terms):
        written = " ".join(f"{'+' if term.sign > 0 else '−'} {term.word}" for term in terms).removeprefix("+ ")
        return f"{abridged(written, 60)} gives {dimension:,} numbers"
    if first.split:
        return f"«{abridged(first.word)}», as a mean, is these {dimension:,} numbers"
    return f"{quoted(first.tokens[0].piece)}, ID {first.tokens[0].id}, is these {dimension:,} numbers"


def provenance(terms: tuple[Term, ...], origin: str) -> str:
    return "Each word’s vector is scaled to length 1, then added or taken away." if is_sum(terms) else origin
