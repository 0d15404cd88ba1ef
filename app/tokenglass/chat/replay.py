"""Generates a reply again, bit for bit, from a file that holds everything it depended on."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from tokenglass.chat.conversation import Conversation
from tokenglass.chat.plans import Plan
from tokenglass.chat.turn import MAX_COUNT, Ending, Event, ModelChanged, ReplyOptions, Request, Step, reply_to
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.decoder import Logits
from tokenglass.engine.generation import Decide, Decision, Reason, generate
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import Cancelled, InputError
from tokenglass.model.changes import History, changes_at
from tokenglass.model.loaded import Model, ModelInfo
from tokenglass.progress import Report, unreported
from tokenglass.text.detokenizer import Detokenizer
from tokenglass.text.prompt import Prompt, Segment
from tokenglass.text.reading import Reading


@dataclass(frozen=True)
class Replay:
    """All that a reply depended on.

    `ids` is the whole reply, and the indices count in it. Each of `settings` is in force from its index
    until the next one's.
    """

    model: ModelInfo
    prompt_text: str
    prompt_ids: tuple[int, ...]
    dropped: int
    split: PassSplit
    options: ReplyOptions
    ids: tuple[int, ...]
    inherited: int
    forced: frozenset[int]
    settings: tuple[tuple[int, Sampling], ...]
    reason: Reason
    reading: Reading
    changes: History = ()
    raw: bool = True
    """Whether the prompt had no template. That matters only to a schema, which then leaves no room for reasoning."""

    def sampling_at(self, index: int) -> Sampling:
        return self.settings[bisect_right(self.settings, index, key=lambda change: change[0]) - 1][1]


def replay_plan(replay: Replay) -> Plan:
    """A plan that streams the saved reply again."""

    def prepare(model: Model) -> Request:
        return Request(_prompt(model, replay), replay.options)

    return Plan(Conversation(), prepare, None, generate=partial(_events, replay))


def _prompt(model: Model, replay: Replay) -> Prompt:
    if max(replay.prompt_ids + replay.ids) >= model.decoder.vocabulary:
        raise InputError(
            f"The replay has a token ID outside this model's vocabulary of {model.decoder.vocabulary:,}. "
            f"It was made with {replay.model.name}."
        )
    pieces = model.tokenizer.pieces(replay.prompt_ids)
    return Prompt(
        (Segment("message" if replay.raw else "template", replay.prompt_text),),
        replay.prompt_ids,
        pieces,
        dropped=replay.dropped,
        reading=replay.reading,
    )


def _events(
    replay: Replay, model: Model, request: Request, pace: Decide, stop: Interrupt, report: Report
) -> Iterator[Event]:
    """A `Step` for every token of the reply, the inherited ones too, and then the `Ending`.

    Inherited and forced tokens are given. The others are drawn again, so they differ if the logits do. `pace`
    is asked before each token only so that it can wait.
    """

    applied = changes_at(replay.changes, replay.inherited)

    def decide(index: int, logits: Logits) -> Decision:
        nonlocal applied
        if index >= replay.inherited and applied != (applied := changes_at(replay.changes, index)):
            raise ModelChanged(applied, logits)
        pace(index, logits)
        given = index < replay.inherited or index in replay.forced
        return Decision(replay.sampling_at(index), replay.ids[index] if given else None)

    try:
        yield from _inherited_steps(model, replay, request.prompt, decide, stop, report)
    except Cancelled:
        yield Ending("stopped")
        return
    remaining = len(replay.ids) - replay.inherited
    if not remaining:
        yield Ending(replay.reason)
        return
    # A reply that was cut is cut at the same token. One that ended by itself has to do so again, however it loops.
    cut = replay.reason != "eos"
    options = replace(replay.options, max_tokens=remaining if cut else replay.options.max_tokens or MAX_COUNT)
    request = Request(request.prompt, options, replay.ids[: replay.inherited], replay.split, applied)
    for event in reply_to(model, request, decide, stop, report):
        if cut and isinstance(event, Ending) and event.reason == "length":
            event = replace(event, reason=replay.reason)
        yield event


def _inherited_steps(
    model: Model, replay: Replay, prompt: Prompt, decide: Decide, stop: Interrupt, report: Report
) -> Iterator[Step]:
    """The run that was saved read these tokens without scoring them. Reading one at a time writes the same rows."""
    detokenizer = Detokenizer(model.tokenizer.piece, silent=model.end_tokens)
    constrainer = model.constrainer(replay.options.constraints, prompt)
    for index in range(replay.inherited):
        given = replay.prompt_ids + replay.ids[:index]
        changes = changes_at(replay.changes, index)
        decoder = model.under(changes, stop, for_reply=True).decoder
        logits = decoder.prefill(given, stop, unreported if index else report, replay.split)
        record, _ = next(
            generate(
                decoder,
                detokenizer,
                constrainer,
                given,
                logits,
                decide=decide,
                stop=stop,
                seed=replay.options.seed,
                first_index=index,
                end_tokens=frozenset(),
                max_tokens=1,
                listed=replay.options.listed,
                speculate=False,
            )
        )
        yield Step(replace(record, forced=index in replay.forced), logits, changes=changes)
