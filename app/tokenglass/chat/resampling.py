"""Asking again: several whole answers to one prompt, and where they agree."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix

from tokenglass.chat.turn import Ending, ReplyOptions, Request, Step, reply_to
from tokenglass.engine.constraints import UNCONSTRAINED, Constraints
from tokenglass.engine.generation import Decision
from tokenglass.engine.sampler import Sampling
from tokenglass.model.access import ModelAccess
from tokenglass.text.alignment import Span
from tokenglass.text.prompt import Prompt
from tokenglass.text.reasoning import CLOSING, find_reasoning

ANSWERS, LONGEST, LONGEST_REASONING = 5, 120, 1000

_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+")
_SHOWN_EVERY = 6  # Tokens


@dataclass(frozen=True)
class Answer:
    """One sampled answer, without its reasoning. It has no `reason` while it is being written."""

    seed: int
    text: str = ""
    reason: str | None = None


def ask_again(
    access: ModelAccess,
    prompt: Prompt,
    sampling: Sampling,
    seeds: Sequence[int],
    longest: int = LONGEST,
    *,
    constraints: Constraints = UNCONSTRAINED,
) -> Iterator[tuple[Answer, ...]]:
    """The answers so far, every few tokens. They are made in a cache of their own."""
    limit = longest + LONGEST_REASONING
    model = replace(access.model, decoder=access.aside(prompt.ids, limit))
    done: tuple[Answer, ...] = ()
    for seed in seeds:
        answer, written, length = Answer(seed), "", 0
        request = Request(prompt, ReplyOptions(seed, limit, listed=0, constraints=constraints))
        events = reply_to(model, request, lambda *_: Decision(sampling), access.interrupt, access.report)
        for count, event in enumerate(events):
            if isinstance(event, Step):
                written += event.record.text
                reasons = find_reasoning(written, opened=prompt.opens_reasoning)
                answer = replace(answer, text=written.partition(CLOSING)[2].lstrip() if reasons else written)
                length = length + 1 if answer.text else 0
            if isinstance(event, Ending) or length == longest:
                access.interrupt.check()
                yield (done := (*done, replace(answer, reason=event.reason if isinstance(event, Ending) else "length")))
                break
            if count and count % _SHOWN_EVERY == 0:
                yield (*done, answer)


def shared_start(texts: Sequence[str]) -> str:
    """What all of them begin with, in whole words."""
    start = commonprefix(list(texts))  # noqa: RUF071 - These are not paths.
    if any(text[len(start) : len(start) + 1].isalnum() for text in texts):
        start = re.sub(r"[^\W\u2e80-\u9fff]+\Z", "", start)
    return start


def word_support(texts: Sequence[str]) -> list[list[tuple[Span, int]]]:
    """For each text: its words, and in how many of the texts each occurs, in any letter case."""
    found = [list(_WORD.finditer(text)) for text in texts]
    counts = Counter(word for matches in found for word in {match[0].casefold() for match in matches})
    return [[(match.span(), counts[match[0].casefold()]) for match in matches] for matches in found]
