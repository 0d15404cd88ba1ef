"""Makes the replies that a request has ordered. It runs in the model's thread, a step at a time."""

import contextlib
import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace

from tokenglass.chat.plans import Plan
from tokenglass.chat.turn import Ending, Request, Step, reply_in_steps
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.records import LISTED, Candidate, candidate, summarise
from tokenglass.engine.sampler import MAX_SEED, Sampling, distribute
from tokenglass.model.loaded import Model
from tokenglass.server.exchange import Exchange, parting
from tokenglass.server.orders import Order
from tokenglass.server.refusals import Refusal
from tokenglass.server.splitter import Parts, Splitter
from tokenglass.service.service import Service
from tokenglass.text.alignment import token_spans
from tokenglass.text.prompt import Prompt

_IMPOSSIBLE = -9999.0  # JSON has no infinity, and this is what OpenAI's API gives.


@dataclass(frozen=True)
class Score:
    """A token's log-probability by the model, and the leading candidates'. A prompt's first token has none.

    `offset` is where its text starts, counted from the start of the prompt.
    """

    piece: bytes
    offset: int
    log_p: float | None = None
    top: tuple[tuple[bytes, float], ...] = ()


@dataclass
class Delta:
    """What the choice `index` has gained. Its last delta has the `finish_reason`."""

    index: int
    parts: Parts = field(default_factory=Parts)
    scores: list[Score] = field(default_factory=list)
    finish_reason: str | None = None


@dataclass
class Usage:
    """In tokens. The `cached` are among the `prompt`'s, and the `reasoning` among the `completion`'s."""

    prompt: int = 0
    cached: int = 0
    completion: int = 0
    reasoning: int = 0


class Answering:
    """The work on one order."""

    def __init__(self, order: Order, exchange: Exchange, service: Service, interrupt: Interrupt) -> None:
        self._order, self._exchange, self._service, self._interrupt = order, exchange, service, interrupt
        self.usage = Usage()

    def deltas(self, model: Model) -> Generator[Delta | None, None, None]:
        """Any refusal comes before the first delta. None only lets other work in."""
        order, requests = self._order, []
        if any(token >= model.decoder.vocabulary for token, _ in order.conversation.settings.constraints.logit_bias):
            raise Refusal(f"logit_bias has an ID outside the vocabulary of {model.decoder.vocabulary:,}.", "logit_bias")
        for plan in order.plans:
            requests.append(request := plan.prepare(model))
            model.constrainer(request.options.constraints, request.prompt).limits()
            yield None
        self._exchange.parting = parting(model, requests[0].prompt)
        for number, (plan, request) in enumerate(zip(order.plans, requests, strict=True)):
            scores = (yield from self._prompt_scores(model, request.prompt)) if order.echo else []
            self.usage.prompt += len(request.prompt.ids)
            self.usage.cached += 0 if scores else model.decoder.reusable(request.prompt.ids)
            for choice in range(order.given.n):
                self._interrupt.check()
                index = number * order.given.n + choice
                yield Delta(index, Parts(content=request.prompt.text if order.echo else ""), scores)
                seed, listed = (request.options.seed + choice) & MAX_SEED, max(order.listed or 0, LISTED)
                options = replace(request.options, seed=seed, listed=listed)
                yield from self._reply(index, model, plan, replace(request, options=options))

    def _reply(self, index: int, model: Model, plan: Plan, request: Request) -> Iterator[Delta | None]:
        order, prompt = self._order, request.prompt
        plan = replace(plan, prepare=lambda _: request, generate=reply_in_steps)
        if order.echo_only:
            plan = replace(plan, generate=lambda *_: iter([Ending("length")]))
        splitter = Splitter(request.options.constraints, opened=prompt.opens_reasoning)
        offset, called = len(prompt.text), False
        scores: list[Score] = []  # They wait with their text, since a stop string's are not given.
        with contextlib.closing(self._service.run_for_request(plan, self._interrupt).events(model)) as events:
            for event in events:
                delta = None
                if isinstance(event, Step):
                    record, was_reasoning = event.record, splitter.place == "reasoning"
                    if order.listed is not None and record.chosen.id not in model.end_tokens:
                        scores.append(_score(record.chosen, record.odds.top[: order.listed], offset))
                    parts = splitter.add(record.text) if order.is_chat else Parts(content=record.text)
                    self.usage.completion += 1
                    self.usage.reasoning += was_reasoning or splitter.place == "reasoning"
                    offset, called = offset + len(record.text), called or bool(parts.calls)
                    if record.text and (scores or parts != Parts()):
                        delta, scores = Delta(index, parts, scores), []
                elif isinstance(event, Ending):
                    self._interrupt.check()
                    reason = {"eos": "tool_calls" if called else "stop", "stop": "stop"}.get(event.reason, "length")
                    delta = Delta(index, splitter.add("", last=True), scores * (event.reason != "stop"), reason)
                yield delta

    def _prompt_scores(self, model: Model, prompt: Prompt) -> Generator[None, None, list[Score]]:
        if (listed := self._order.listed) is None:
            return []
        ids, greedy = prompt.ids, Sampling(temperature=0)
        starts = [start for start, _ in token_spans(prompt.text, prompt.pieces)]
        scores = [Score(prompt.pieces[0], 0)]
        rows = model.decoder.score_following(ids[:-1], len(ids) - 1, self._interrupt) if len(ids) > 1 else ()
        for position, logits in enumerate(rows, 1):
            odds = distribute(logits, greedy)
            top = summarise(odds, model.tokenizer.piece, listed).top
            scores.append(_score(candidate(odds, ids[position], prompt.pieces[position]), top, starts[position]))
            yield None
        return scores


def _score(chosen: Candidate, top: tuple[Candidate, ...], offset: int) -> Score:
    return Score(chosen.piece, offset, _log(chosen), tuple((one.piece, _log(one)) for one in top))


def _log(token: Candidate) -> float:
    return math.log(token.p_model) if token.p_model else _IMPOSSIBLE
