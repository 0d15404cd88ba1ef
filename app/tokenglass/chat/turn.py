"""One reply, from its prompt to its end. The window and the command line consume the same events."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from tokenglass.chat.model import Model
from tokenglass.engine.decoder import Logits
from tokenglass.engine.drafting import alone
from tokenglass.engine.generation import Decision, Reason, Rules, Steer, generate
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.records import LISTED, TokenRecord
from tokenglass.engine.sampler import MAX_SEED
from tokenglass.errors import Cancelled, InputError
from tokenglass.progress import Report, unreported
from tokenglass.text.detokenizer import Detokenizer
from tokenglass.text.prompt import Prompt

MAX_COUNT = 1_000_000


@dataclass(frozen=True)
class ReplyOptions:
    """`max_tokens` counts the tokens of one run, so a continued reply gets as many again. None is no limit."""

    seed: int
    max_tokens: int | None = None
    ignore_eos: bool = False
    listed: int = LISTED
    draft: bool = True

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, 0, MAX_SEED)
        check_whole("max-tokens", self.max_tokens, 1, MAX_COUNT)
        check_whole("top", self.listed, 0, MAX_COUNT)


def check_whole(name: str, value: int | None, low: int, high: int) -> None:
    if value is not None and (type(value) is not int or not low <= value <= high):
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")


@dataclass(frozen=True)
class Request:
    """`inherited` are the tokens that the reply starts with, when it branches from another or continues one.

    `stepped` is an earlier run's `Begun.stepped`, to repeat that run bit for bit. Without it, whatever the cache
    holds is reused.
    """

    prompt: Prompt
    options: ReplyOptions
    inherited: tuple[int, ...] = ()
    stepped: frozenset[int] | None = None


@dataclass(frozen=True)
class Begun:
    """The prompt and the inherited tokens are read: `stepped` in one-token passes, and `reused` not at all."""

    stepped: frozenset[int]
    reused: int


@dataclass(frozen=True)
class Step:
    """A token with the logits that it was drawn from. The record is kept; the logits are too large to keep for all."""

    record: TokenRecord
    logits: Logits


@dataclass(frozen=True)
class Ending:
    """The speed leaves out pauses, and the first token, whose time goes to the prompt. With one token it is 0."""

    reason: Reason
    first_token_seconds: float = 0.0
    tokens_per_second: float = 0.0


Event = Begun | Step | Ending


def reply_to(
    model: Model, request: Request, steer: Steer, stop: Interrupt, report: Report = unreported
) -> Iterator[Event]:
    """`Begun` (unless Stop comes first), a `Step` for each token, then the `Ending`."""
    decoder, options = model.decoder, request.options
    given = request.prompt.ids + request.inherited
    detokenizer = Detokenizer(model.tokenizer.piece, silent=model.end_tokens)
    for token in request.inherited:  # They may end in half a character, which the next token completes.
        detokenizer.add(token)
    stepped = request.stepped
    if stepped is None and request.inherited:
        # The last of them runs as it would in the reply. That gives the very odds that the user branched from.
        cached = range(min(decoder.cache.common_prefix(given), len(given) - 1))
        last = alone(decoder, given, len(given) - 1, enabled=options.draft)
        stepped = frozenset(decoder.cache.stepped.intersection(cached) | last)
    reused = decoder.reusable(given, stepped)

    clock = _Clock()
    end_tokens = frozenset() if options.ignore_eos else model.end_tokens
    steer, first = clock.excluding(steer), len(request.inherited)
    rules = Rules(steer, options.seed, first, end_tokens, options.max_tokens, options.listed, options.draft)
    times: list[float] = []
    reason: Reason
    try:
        logits = decoder.read(given, stop, report, stepped)
        yield Begun(frozenset(decoder.cache.stepped), reused)
        steps = generate(decoder, detokenizer, given, logits, rules, stop)
        while True:
            step = Step(*next(steps))
            times.append(clock.seconds)
            yield step
    except StopIteration as end:
        reason = end.value
    except Cancelled:
        reason = "stopped"
    speed = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 0.0
    yield Ending(reason, times[0] if times else 0.0, speed)


class _Clock:
    """Time since the reply began, less the time that it waited for the user."""

    def __init__(self) -> None:
        self._origin = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._origin

    def excluding(self, steer: Steer) -> Steer:
        def timed(index: int, logits: Logits) -> Decision:
            before = self.seconds
            decision = steer(index, logits)
            self._origin += self.seconds - before
            return decision

        return timed
