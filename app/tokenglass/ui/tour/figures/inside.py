"""Figures about heads, feed-forward parts and layers."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from tokenglass.errors import InputError
from tokenglass.insight.attention import attention_matrix, attention_row
from tokenglass.insight.contributions import contributions
from tokenglass.insight.heads import head_scores
from tokenglass.insight.layers import find_word, likeness, vectors
from tokenglass.insight.scoring import Floats
from tokenglass.ui.tour.figures.example import Example, Text
from tokenglass.ui.widgets.wording import signed, with_sign

# An effect counts as particular to its example only if the control shows less than this share of it.
_CONTROL_SHARE = 0.5
_LEAST_ATTENTION = 0.2


class Attention(TypedDict):
    heads: int
    layer: int
    head: int
    best: float
    rival: str
    control: float
    rest: float
    looks: Literal["here", "elsewhere"]


def attention(example: Example, text: Text, word: Text, target: Text) -> Attention:
    """The head in which `word` looks most at `target`.

    The control is the most that any other token after `target` gives it in that head, and `rest` is their mean.
    """
    query, key = (_position(example, name, text) for name in (word, target))
    ids, access = example.tokenizer.encode_raw(text), example.access
    others = [position for position in range(key + 1, len(ids)) if position != query]
    if query <= key or not others:
        raise InputError(f"“{word}” and at least one other token must come after “{target}” in the sentence.")
    weights = attention_matrix(access.scratch(ids), example.architecture, len(ids), access.interrupt)[:-1, :-1]
    given = weights[:, :, query, key]
    layer, head = divmod(int(given.argmax()), given.shape[1])
    elsewhere = weights[layer, head, others, key]
    best, control = float(given[layer, head]), float(elsewhere.max())
    return Attention(
        heads=given.size,
        layer=layer,
        head=head,
        best=best,
        rival=example.name(ids[others[elsewhere.argmax()]]),
        control=control,
        rest=float(elsewhere.mean()),
        looks="here" if control < _CONTROL_SHARE * best else "elsewhere",
    )


class Induction(TypedDict):
    layer: int
    head: int
    weight: float
    control: float
    habit: Literal["shown", "not"]


def induction(example: Example, text: Text, control: Text, target: Text) -> Induction:
    """What the last token of each text gives `target`, in the head that scores highest for induction.

    That head is chosen on random tokens, so these texts test it, and had no part in picking it.
    """
    access, scores = example.access, head_scores(example.access).induction
    layer, head = divmod(int(scores.argmax()), scores.shape[1])

    def weight(sentence: str) -> float:
        ids, key = example.tokenizer.encode_raw(sentence), find_word(example.tokenizer, target, sentence, "text").start
        row = attention_row(access.scratch(ids), example.architecture, len(ids) - 1, access.interrupt)
        return float(row.weights[layer, head, key])

    own, other = weight(text), weight(control)
    shown = own > _LEAST_ATTENTION and other < _CONTROL_SHARE * own
    return Induction(layer=layer, head=head, weight=own, control=other, habit="shown" if shown else "not")


class FeedForward(TypedDict):
    neurons: int
    share: float
    layer: int
    token: str
    push: str
    similar: str
    control: str
    pushes: Literal["here", "kind", "anyway"]


def feed_forward(example: Example, similar: Text, control: Text) -> FeedForward:
    """The feed-forward part that adds most to the likeliest token, and what it adds to that token after two others.

    `similar` calls for another answer of the same kind, and `control` for something else altogether.
    """
    model, token = example.architecture, example.leader.id
    own, alike, other = (
        contributions(example.access, ids, token).feed_forward.tolist()
        for ids in (example.reply.prompt.ids, example.prompt(similar), example.prompt(control))
    )
    layer = own.index(max(own))
    least = _CONTROL_SHARE * own[layer]
    return FeedForward(
        neurons=model.intermediate,
        share=model.layers * model.hidden * model.intermediate * (2 + model.family.gated) / model.parameters,
        layer=layer,
        token=example.name(token),
        push=with_sign(own[layer]),
        similar=with_sign(alike[layer]),
        control=with_sign(other[layer]),
        pushes="anyway" if other[layer] >= least else "kind" if alike[layer] >= least else "here",
    )


class Layers(TypedDict):
    layers: int
    token: str
    p: float
    control: float
    entering: str
    leaving: str


def layers(example: Example, control: Text) -> Layers:
    """How alike the last vectors of the example and of `control` are, before and after the layers. It uses no lens."""
    access, leader, other = example.access, example.leader, example.prompt(control)

    def last_vectors(ids: Sequence[int]) -> Floats:
        return vectors(access.reading(ids), len(ids) - 1, access.interrupt)

    cosines = likeness(last_vectors(example.reply.prompt.ids), last_vectors(other))
    return Layers(
        layers=len(cosines) - 1,
        token=example.name(leader.id),
        p=leader.p_model,
        control=example.chance(other, leader.id),
        entering=signed(cosines[0], 3),
        leaving=signed(cosines[-1], 3),
    )


def _position(example: Example, word: str, text: str) -> int:
    return len(find_word(example.tokenizer, word, text, "sentence").ids) - 1
