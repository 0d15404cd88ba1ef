"""Figures about the model as a whole: its shape, and what training has left in it."""

import math
from typing import Literal, TypedDict

from tokenglass.insight import scoring
from tokenglass.ui.tour.figures.example import Example, Text


class Shape(TypedDict):
    layers: int
    heads: int
    width: int
    parameters: int
    read: int
    token: str
    p: float


def shape(example: Example) -> Shape:
    model = example.architecture
    return Shape(
        layers=model.layers,
        heads=model.heads,
        width=model.hidden,
        parameters=model.parameters,
        read=len(example.reply.prompt.ids),
        token=example.name(example.leader.id),
        p=example.leader.p_model,
    )


class Learned(TypedDict):
    p: float
    control: float
    vocabulary: int
    order: Literal["matters", "not"]


def learned(example: Example, start: Text, ending: Text, jumbled: Text) -> Learned:
    """The geometric mean of an ending's probabilities. The control has the same words in another order."""
    p, control = (math.exp(scoring.total(one) / len(one)) for one in example.endings(start, ending, jumbled))
    vocabulary = example.reply.records[0].odds.vocabulary
    return Learned(p=p, control=control, vocabulary=vocabulary, order="matters" if p > 2 * control else "not")
