"""Figures about the way from the logits to the token that is drawn."""

import math
from dataclasses import replace
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from tokenglass.engine.sampler import RANGES, Sampling, distribute
from tokenglass.ui.tour.figures.example import Example, Text
from tokenglass.ui.widgets.wording import quoted, signed

Temperature = Annotated[float, Meta(ge=RANGES["temperature"][0], le=RANGES["temperature"][1])]


class Softmax(TypedDict):
    vocabulary: int
    first: str
    first_logit: str
    first_p: float
    second: str
    second_logit: str
    second_p: float
    rest: float
    ratio: str


def softmax(example: Example) -> Softmax:
    odds = example.reply.records[0].odds
    first, second = odds.top[:2]
    return Softmax(
        vocabulary=odds.vocabulary,
        first=quoted(first.piece),
        first_logit=signed(first.logit),
        first_p=first.p_model,
        second=quoted(second.piece),
        second_logit=signed(second.logit),
        second_p=second.p_model,
        rest=1 - first.p_model - second.p_model,
        ratio=signed(math.exp(first.logit - second.logit), 1),
    )


class Entropy(TypedDict):
    bits: str
    choices: int
    control_bits: str
    control_choices: int


def entropy(example: Example, control: Text) -> Entropy:
    """At the reply's first token, and after `control`. As many equally likely `choices` would have that entropy."""
    own = example.reply.records[0].odds.entropy
    other = distribute(example.access.logits_after(example.prompt(control)), Sampling(0)).entropy
    return Entropy(bits=signed(own), choices=round(2**own), control_bits=signed(other), control_choices=round(2**other))


class Draw(TypedDict):
    token: str
    p: float
    top_p: str
    low: str
    low_p: float
    low_kept: int
    high: str
    high_p: float
    high_kept: int


def sampling(example: Example, low: Temperature, high: Temperature) -> Draw:
    logits, leader, usual = example.access.logits_after(example.reply.prompt.ids), example.leader, Sampling()
    cool, hot = (distribute(logits, replace(usual, temperature=temperature)) for temperature in (low, high))
    return Draw(
        token=quoted(leader.piece),
        p=leader.p_model,
        top_p=f"{usual.top_p:g}",
        low=f"{low:g}",
        low_p=float(cool.p_sampled[leader.id]),
        low_kept=len(cool.kept),
        high=f"{high:g}",
        high_p=float(hot.p_sampled[leader.id]),
        high_kept=len(hot.kept),
    )


class Loop(TypedDict):
    turns: int
    id: str
    bytes: str
    first: str
    ending: Literal["eos", "cut"]
    last: str
    last_p: float
    control: float


def loop(example: Example) -> Loop:
    """The control is the chance that the reply's last token had in the first round."""
    reply = example.reply
    first, last = reply.records[0].chosen, reply.records[-1].chosen
    decoder = example.access.reading(reply.prompt.ids)
    opening = distribute(decoder.logits_after(len(reply.prompt.ids), example.access.interrupt), Sampling(0))
    return Loop(
        turns=len(reply.ids),
        id=str(first.id),
        bytes=first.piece.hex(" ").upper(),
        first=quoted(first.piece),
        ending="eos" if reply.ending and reply.ending.reason == "eos" else "cut",
        last=quoted(last.piece),
        last_p=last.p_model,
        control=float(opening.p_model[last.id]),
    )
