"""One reply, from its prompt to its end. The window and the command line consume the same events."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokenglass.engine.cache import PassSplit
from tokenglass.engine.constraints import UNCONSTRAINED, Constraints
from tokenglass.engine.decoder import CHUNK, Decoder, Logits
from tokenglass.engine.generation import Decide, Decision, Reason, generate
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.loops import LoopDetector
from tokenglass.engine.records import LISTED, TokenRecord
from tokenglass.engine.sampler import MAX_SEED
from tokenglass.engine.speculation import split_for_branch
from tokenglass.errors import Cancelled, InputError
from tokenglass.model.changes import UNCHANGED, Changes
from tokenglass.model.loaded import Model
from tokenglass.progress import Progress, Report, unreported
from tokenglass.text.detokenizer import Detokenizer
from tokenglass.text.prompt import Prompt
from tokenglass.validation import check, whole

MAX_COUNT = 1_000_000


@dataclass(frozen=True)
class ReplyOptions:
    """What a reply is generated with, apart from the sampler's settings, which can change at each token.

    `max_tokens` counts the tokens of one run, so a continued reply gets as many again. With no limit, and unless it
    is to `ignore_eos`, a reply that loops is stopped.
    """

    seed: int
    max_tokens: int | None = None
    ignore_eos: bool = False
    listed: int = LISTED
    speculate: bool = True
    constraints: Constraints = UNCONSTRAINED

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, 0, MAX_SEED)
        check_whole("max-tokens", self.max_tokens, 1, MAX_COUNT)
        check_whole("top", self.listed, 0, MAX_COUNT)
        if self.ignore_eos and self.constraints.has_grammar:
            raise InputError("ignore-eos cannot be combined with a schema, since nothing may follow the JSON.")


def check_whole(name: str, value: int | None, low: int, high: int) -> None:
    if value is not None:
        check(value, whole(low, high), name)


@dataclass(frozen=True)
class Request:
    """All that the model is asked for in one run.

    `inherited` are the tokens that the reply starts with, when it branches from another or continues one. `split` is
    an earlier run's, to repeat that run bit for bit. Without it, whatever the cache holds is reused. The run starts
    with `changes` to the model, and its first new tokens are the `forced` ones. If the reply lacks the end of the
    inherited tokens' text, because a stop string might follow, `shown` counts the characters that it has.
    """

    prompt: Prompt
    options: ReplyOptions
    inherited: tuple[int, ...] = ()
    split: PassSplit | None = None
    changes: Changes = UNCHANGED
    forced: tuple[int, ...] = ()
    shown: int | None = None


class ModelChanged(Exception):
    """Raised in place of a decision, when other `changes` count from this token on. `logits` are the old ones."""

    def __init__(self, changes: Changes, logits: Logits) -> None:
        self.changes, self.logits = changes, logits


@dataclass(frozen=True)
class Begun:
    """The end of the prefill. `reused` counts the tokens that were in the cache already."""

    split: PassSplit
    reused: int


@dataclass(frozen=True)
class Step:
    """A token with the logits that it was drawn from. The record is kept; the logits are too large to keep for all."""

    record: TokenRecord
    logits: Logits
    seconds: float = 0.0
    """Since the token before it in this run, less any pause."""
    changes: Changes = UNCHANGED


@dataclass(frozen=True)
class Ending:
    """Why a reply ended, and how fast it was.

    The speed leaves out pauses, and the first token, whose time goes to the prompt. With one token it is 0.
    """

    reason: Reason
    first_token_seconds: float = 0.0
    tokens_per_second: float = 0.0


Event = Begun | Step | Ending


def reply_to(
    model: Model, request: Request, decide: Decide, stop: Interrupt, report: Report = unreported
) -> Iterator[Event]:
    """`Begun` (unless Stop comes first), a `Step` for each token, then the `Ending`."""
    options, changes, split = request.options, request.changes, request.split
    context = [*request.prompt.ids, *request.inherited]
    detokenizer = Detokenizer(model.tokenizer.piece, model.end_tokens, options.constraints.stop)
    detokenizer.resume(request.inherited, request.shown)
    constrainer = model.constrainer(options.constraints, request.prompt, request.inherited)
    loops = None if options.max_tokens or options.ignore_eos else LoopDetector()

    clock = _Clock()
    times: list[float] = []
    reached: tuple[int, Changes, Decoder, Logits] | None = None  # How the reply came to the token of the last change.
    reason: Reason
    try:
        decoder = model.under(changes, stop, for_reply=True).decoder
        if split is None and request.inherited:
            split = split_for_branch(decoder, context, speculate=options.speculate)
        reused = decoder.reusable(context, split)
        logits = decoder.prefill(context, stop, report, split)
        yield Begun(decoder.split, reused)
        while True:
            steps = generate(
                decoder,
                detokenizer,
                constrainer,
                tuple(context),
                logits,
                decide=clock.excluding(decide),
                stop=stop,
                seed=options.seed,
                first_index=len(context) - len(request.prompt.ids),
                end_tokens=frozenset() if options.ignore_eos else model.end_tokens,
                max_tokens=options.max_tokens and options.max_tokens - len(times),
                listed=options.listed,
                speculate=options.speculate,
                loops=loops,
            )
            try:
                while True:
                    record, logits = next(steps)
                    context.append(record.chosen.id)
                    times.append(clock.seconds)
                    yield Step(record, logits, times[-1] - times[-2:][0], changes)
            except ModelChanged as changed:
                if not reached or reached[0] != len(context):
                    reached = len(context), changes, decoder, changed.logits
                changes = changed.changes
                if changes == reached[1]:  # Undone before any token was drawn, so it must leave no trace.
                    decoder, logits = reached[2:]
                else:  # No cached row holds under other changes, so all is read again.
                    decoder = model.under(changes, stop, for_reply=True).decoder
                    logits = decoder.prefill(context, stop, report, PassSplit())
    except StopIteration as end:
        reason = end.value
    except Cancelled:
        reason = "stopped"
    speed = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 0.0
    yield Ending(reason, times[0] if times else 0.0, speed)


def reply_in_steps(
    model: Model, request: Request, decide: Decide, stop: Interrupt, report: Report = unreported
) -> Iterator[Event | Progress]:
    """As `reply_to`, but a long prompt gives `Progress` after each pass, so that other work can come in between."""
    ids, began = request.prompt.ids, time.perf_counter()
    reused = model.decoder.reusable(ids)
    with contextlib.suppress(Cancelled):  # The reply then ends at once, and says that it was stopped.
        for end in range(reused + CHUNK, len(ids), CHUNK):
            model.decoder.prefill(ids[:end], stop)
            yield Progress("prefill", end, len(ids))
    reading = time.perf_counter() - began
    for event in reply_to(model, request, decide, stop, report):
        if isinstance(event, Begun):
            event = replace(event, reused=reused)
        elif isinstance(event, Ending) and event.first_token_seconds:
            event = replace(event, first_token_seconds=reading + event.first_token_seconds)
        yield event


class _Clock:
    """Time since the reply began, less the time that it waited for the user."""

    def __init__(self) -> None:
        self._origin = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._origin

    def excluding(self, decide: Decide) -> Decide:
        def timed(index: int, logits: Logits) -> Decision:
            before = self.seconds
            try:
                return decide(index, logits)
            finally:
                self._origin += self.seconds - before

        return timed
