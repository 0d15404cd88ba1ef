"""Sources: which parts of the context some tokens rest on, found by leaving each part out in turn.

A part's effect is the tokens' log-probability, less the same without that part. Effects do not add up: where two parts
say the same, either can go at no cost.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from tokenglass.insight.scoring import log_softmax
from tokenglass.model.access import ModelAccess
from tokenglass.text.alignment import Span

MATTERS = math.log(2)
"""The effect of a part without which the tokens would be half as likely."""

_MOST_SINGLY, _FIRST_GROUPS, _SUBGROUPS = 14, 6, 4
_MOST_TRIALS = 48
# Encoding the text beside a cut anew can take a few more tokens than before.
_SLACK = 32


@dataclass(frozen=True, order=True)
class Part:
    """The characters `[start:end]` of one of the earlier texts."""

    message: int
    start: int
    end: int
    text: str


Group = tuple[Part, ...]
"""Neighbouring parts that are left out together."""


@dataclass(frozen=True)
class Claim:
    """Tokens to explain, and the `texts` before them. `context` gives the earlier token IDs without some parts."""

    texts: tuple[str, ...]
    context: Callable[[Group], list[int]]
    tokens: tuple[int, ...]

    def parts(self, split: Callable[[str], list[Span]]) -> Group:
        whole = (Part(index, 0, len(text), text) for index, text in enumerate(self.texts))
        return tuple(piece for part in whole for piece in pieces_of(part, split))


@dataclass(frozen=True)
class Finding:
    group: Group
    effect: float


@dataclass(frozen=True)
class Findings:
    """What is known so far, after `done` of the `planned` trials.

    `bare_log_p` is the log-probability with every part left out, once that is known.
    """

    log_p: float
    found: tuple[Finding, ...] = ()
    bare_log_p: float | None = None
    done: int = 0
    planned: int = 0

    @property
    def ranked(self) -> list[Finding]:
        return sorted(self.found, key=lambda finding: -finding.effect)


def pieces_of(part: Part, split: Callable[[str], list[Span]]) -> Group:
    return tuple(Part(part.message, part.start + a, part.start + b, part.text[a:b]) for a, b in split(part.text))


def cut(text: str, spans: Sequence[Span]) -> str:
    """`text` without the spans, which are in order and may reach outside it."""
    edges = [0, *(min(max(edge, 0), len(text)) for span in spans for edge in span), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


class Scorer:
    """Scores a claim's tokens in a cache of its own. Only what follows a cut is read again."""

    def __init__(self, access: ModelAccess, claim: Claim) -> None:
        self._access, self._claim = access, claim
        self._decoder = access.aside([*claim.context(()), *claim.tokens[:-1]], _SLACK)

    def log_p(self, without: Group = ()) -> float:
        access, tokens = self._access, self._claim.tokens
        # With no template, a cut can leave nothing at all. Between texts, such models have read their end token.
        ids = [*(self._claim.context(without) or [min(access.model.end_tokens, default=0)]), *tokens[:-1]]
        if len(ids) >= self._decoder.context:
            self._decoder = access.aside(ids, _SLACK)
        self._decoder.borrow(access.model.decoder, ids)
        rows = self._decoder.score_following(ids, len(tokens), access.interrupt, access.report)
        return math.fsum(log_softmax(row)[token] for row, token in zip(rows, tokens, strict=True))


def search(scorer: Scorer, parts: Group, known: Findings | None = None) -> Iterator[Findings]:
    """The findings after each trial. Many parts are tried in groups first, and then inside the groups that matter.

    With `known` findings, `parts` are the pieces of one of them, and take its place.
    """
    state = known or Findings(scorer.log_p())
    others = tuple(one for one in state.found if not _overlap(one.group, parts))
    groups = _divide(parts, len(parts) if len(parts) <= _MOST_SINGLY else _FIRST_GROUPS)
    state = replace(state, done=0, planned=len(groups) + (known is None))
    own: tuple[Finding, ...] = ()
    for group in reversed(groups):  # From the end, where little is read again and each cut keeps the next one's rows.
        own += (Finding(group, state.log_p - scorer.log_p(group)),)
        yield (state := replace(state, found=others + own, done=state.done + 1))
    if known is None:
        state = replace(state, bare_log_p=scorer.log_p(parts), done=state.done + 1)
    waiting = _worth_dividing(own)
    while waiting and state.done < _MOST_TRIALS:
        waiting.sort(key=lambda one: abs(one.effect))
        whole, inside = waiting.pop(), list[Finding]()
        groups = _divide(whole.group, _SUBGROUPS)
        yield (state := replace(state, planned=state.done + len(groups) + _SUBGROUPS * len(waiting)))
        for group in reversed(groups):
            inside.append(Finding(group, state.log_p - scorer.log_p(group)))
            yield (state := replace(state, done=state.done + 1))
        # If its pieces can each stand in for the others, only the whole shows that they matter.
        if max(abs(one.effect) for one in inside) >= abs(whole.effect) / 4:
            state = replace(state, found=(*(one for one in state.found if one is not whole), *inside))
            waiting += _worth_dividing(inside)
    yield replace(state, planned=state.done)


def _divide(parts: Group, count: int) -> list[Group]:
    count = min(count, len(parts))
    return [parts[a:b] for a, b in pairwise(len(parts) * index // max(count, 1) for index in range(count + 1))]


def _worth_dividing(found: Sequence[Finding]) -> list[Finding]:
    return [one for one in found if len(one.group) > 1 and abs(one.effect) >= MATTERS / 2]


def _overlap(first: Group, second: Group) -> bool:
    return any(a.message == b.message and a.start < b.end and b.start < a.end for a in first for b in second)
