"""One reply, from its prompt to its end. The window and the command line consume the same events."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tokenglass.chat.model import Model
from tokenglass.engine.decoder import Logits
from tokenglass.engine.generation import Reason, Rules, generate
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.records import LISTED, TokenRecord
from tokenglass.engine.sampler import MAX_SEED, Sampling, new_seed
from tokenglass.errors import Cancelled, InputError
from tokenglass.progress import Report, unreported
from tokenglass.text.detokenizer import Detokenizer
from tokenglass.text.prompt import Prompt


@dataclass(frozen=True)
class ReplyOptions:
    """With no `seed` each reply gets a new one. With no `max_tokens` only the context limits it."""

    seed: int | None = None
    max_tokens: int | None = None
    ignore_eos: bool = False
    listed: int = LISTED

    def __post_init__(self) -> None:
        limits = (
            ("seed", self.seed, 0, MAX_SEED),
            ("max-tokens", self.max_tokens, 1, 10**6),
            ("top", self.listed, 0, 10**6),
        )
        for name, value, low, high in limits:
            if value is not None and (type(value) is not int or not low <= value <= high):
                raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")


@dataclass(frozen=True)
class Step:
    """A token with the logits that it was drawn from. The record is kept; the logits are too large to keep for all."""

    record: TokenRecord
    logits: Logits


@dataclass(frozen=True)
class Ending:
    """The speed leaves out the first token, whose time is spent reading the prompt. It is 0 with fewer than two."""

    reason: Reason
    seed: int
    reused_tokens: int
    first_token_seconds: float
    tokens_per_second: float


def reply_to(
    model: Model,
    prompt: Prompt,
    sampling: Callable[[], Sampling],
    options: ReplyOptions,
    stop: Interrupt,
    report: Report = unreported,
) -> Iterator[Step | Ending]:
    """A step for each token, then the ending."""
    seed = new_seed() if options.seed is None else options.seed
    rules = Rules(
        sampling, seed, frozenset() if options.ignore_eos else model.end_tokens, options.max_tokens, options.listed
    )
    detokenizer = Detokenizer(model.tokenizer.piece, silent=model.end_tokens)
    reused = model.decoder.reusable(prompt.ids)
    began = time.perf_counter()
    times: list[float] = []
    reason: Reason
    try:
        logits = model.decoder.read(prompt.ids, stop, report)
        steps = generate(model.decoder, detokenizer, prompt.ids, logits, rules, stop)
        while True:
            step = Step(*next(steps))
            times.append(time.perf_counter() - began)
            yield step
    except StopIteration as end:
        reason = end.value
    except Cancelled:
        reason = "stopped"
    speed = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 0.0
    yield Ending(reason, seed, reused, times[0] if times else 0.0, speed)
