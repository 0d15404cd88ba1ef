"""Sources, contributions and alternatives, for the `inspect` commands and for the methods of the same names."""

import re
from collections.abc import Sequence

from tokenglass.api import records
from tokenglass.api.inspections import check_top
from tokenglass.chat.attribution import last_message_claim
from tokenglass.errors import ArgumentError
from tokenglass.insight import alternatives as continuing
from tokenglass.insight import contributions as attributing
from tokenglass.insight.sources import Scorer
from tokenglass.model.access import ModelAccess
from tokenglass.progress import Progress, unreported
from tokenglass.text.messages import Message
from tokenglass.text.pieces import piece_label
from tokenglass.text.sentences import sentences, words
from tokenglass.text.template import Variables
from tokenglass.text.tokenizer import Tokenizer

SPLITS = {"sentence": sentences, "word": words}
_MOST_CANDIDATES, _LONGEST = 100, 1000


def sources(access: ModelAccess, messages: Sequence[Message], by: str, think: bool | None) -> records.Sources:
    if by not in SPLITS:
        raise ArgumentError(f"{{}} must be {' or '.join(SPLITS)}.", "by")
    claim = last_message_claim(access.model, messages, Variables(think))
    scorer, parts = Scorer(ModelAccess(access.model, access.interrupt, unreported), claim), claim.parts(SPLITS[by])
    log_p, found = scorer.log_p(), list[records.Source]()
    for part in reversed(parts):  # Each cut leaves the cache rows before it for the next.
        access.report(Progress("leave out", len(found) + 1, len(parts)))
        found.append(records.Source(part.message, part.start, part.end, part.text, log_p - scorer.log_p((part,))))
    return records.Sources(log_p, tuple(reversed(found)))


def contributions(
    access: ModelAccess, ids: list[int], token: str | int, versus: str | int | None
) -> records.Contributions:
    tokenizer = access.model.tokenizer
    rival = None if versus is None else _one_token(tokenizer, versus, "versus")
    found = attributing.contributions(access, ids, _one_token(tokenizer, token, "token"), rival)
    return records.Contributions(
        found.logit, found.embedding, found.heads, found.feed_forward, found.biases + found.steering
    )


def alternatives(access: ModelAccess, ids: list[int], top: int, max_tokens: int) -> tuple[records.Alternative, ...]:
    check_top(top, _MOST_CANDIDATES)
    if not 1 <= max_tokens <= _LONGEST:
        raise ArgumentError(f"{{}} must be a whole number from 1 to {_LONGEST:,}, not {max_tokens}.", "max_tokens")
    found = []
    for one in continuing.alternatives(access, ids, top, max_tokens):
        tokens = [token.id for token in one.tokens]
        text = b"".join(access.model.tokenizer.pieces(tokens)).decode(errors="replace")
        found.append(records.Alternative(text, tokens, [token.p for token in one.tokens], one.shared))
    return tuple(found)


def _one_token(tokenizer: Tokenizer, given: str | int, argument: str) -> int:
    """An ID, `#ID`, or exactly one token's text."""
    if isinstance(given, int) or re.fullmatch("#[0-9]{1,9}", given):
        return int(str(given).removeprefix("#"))
    ids = [tokenizer.controls[given]] if given in tokenizer.controls else tokenizer.encode(given)
    if len(ids) != 1:
        listed = ", ".join(f"«{piece_label(tokenizer.piece(token))}» (#{token})" for token in ids[:8])
        raise ArgumentError(
            f"{{}} must be one token, and this text has {len(ids):,}{': ' * bool(ids)}{listed}.", argument
        )
    return ids[0]
