"""Times a model as a chat runs it, with sampling and token records."""

from collections.abc import Sequence

from tokenglass.chat.turn import Ending, ReplyOptions, Request, reply_to
from tokenglass.engine.generation import Decision
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling
from tokenglass.model.loaded import Model
from tokenglass.text.prompt import Prompt


def prefill_speed(model: Model, ids: Sequence[int]) -> float:
    """Prompt tokens a second, from an empty cache to the first token of the reply."""
    model.decoder.rewind(0)
    return len(ids) / _reply(model, ids, 1).first_token_seconds


def decoding_speed(model: Model, ids: Sequence[int], steps: int) -> float:
    """Reply tokens a second after `ids`. Speculation is off, since its gain depends on the text."""
    return _reply(model, ids, steps + 1).tokens_per_second


def _reply(model: Model, ids: Sequence[int], tokens: int) -> Ending:
    prompt = Prompt((), tuple(ids), tuple(model.tokenizer.pieces(ids)))
    request = Request(prompt, ReplyOptions(1, tokens, ignore_eos=True, speculate=False))
    events = reply_to(model, request, lambda *_: Decision(Sampling()), Interrupt())
    return next(event for event in events if isinstance(event, Ending))
