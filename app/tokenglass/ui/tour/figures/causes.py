"""Figures about why a token came: each changes one thing, and sets a change that should not matter beside it."""

import math
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from tokenglass.chat.attribution import Phrase, whole_words
from tokenglass.errors import InputError
from tokenglass.insight import scoring
from tokenglass.insight.contributions import contributions
from tokenglass.insight.sources import MATTERS, Scorer
from tokenglass.model.changes import UNCHANGED, Changes, Component
from tokenglass.ui.tour.figures.example import PRESETS, Example, PresetName, Text
from tokenglass.ui.widgets.wording import excerpt

_MOST_PARTS = 15

Effect = Literal["shown", "not"]


class Prompts(TypedDict):
    token: str
    p: float
    changed: float
    control: float
    effect: Effect


def prompts(example: Example, changed: Text, control: Text) -> Prompts:
    """The chance of the reply's likeliest first token after two other prompts."""
    leader = example.leader
    after, usual = (example.chance(example.prompt(text), leader.id) for text in (changed, control))
    return Prompts(
        token=example.name(leader.id),
        p=leader.p_model,
        changed=after,
        control=usual,
        effect=_effect(leader.p_model, usual, fallen=after),
    )


class Sources(TypedDict):
    word: str
    p: float
    source: str
    without: float
    other: str
    control: float
    effect: Effect


def sources(example: Example) -> Sources:
    """For the reply's first word, the two parts that it can least do without. The second is the control.

    The part that leads into the word is passed over, since without it the word would answer nothing.
    """
    reply, given = example.reply, len(example.reply.prompt.ids)
    phrase = Phrase(example.node, whole_words(reply, range(given, given + 1)), example.tokenizer)
    if not 3 <= len(phrase.parts) <= _MOST_PARTS:
        raise InputError(f"This example needs 3 to {_MOST_PARTS} sentences, or as many words, before the reply.")
    scorer = Scorer(example.access, phrase.claim)
    p = math.exp(scorer.log_p())
    (without, source), (control, other), *_ = sorted(
        (math.exp(scorer.log_p((part,))), part) for part in reversed(phrase.parts[:-1])
    )
    return Sources(
        word=excerpt(phrase.text),
        p=p,
        source=excerpt(source.text),
        without=without,
        other=excerpt(other.text),
        control=control,
        effect=_effect(p, control, fallen=without),
    )


class SwitchedOff(TypedDict):
    token: str
    p: float
    heads: str
    off: float
    others: str
    control: float
    effect: Effect


def switch_off(example: Example, count: Annotated[int, Meta(ge=1, le=12)]) -> SwitchedOff:
    """Without the heads that add most to the likeliest token. The control takes each one's neighbour in its layer."""
    leader, ids, width = example.leader, example.reply.prompt.ids, example.architecture.heads
    ranked = [part for part in contributions(example.access, ids, leader.id).ranked() if part.part != "ff"]
    heads, others = ranked[:count], list[Component]()
    for head in heads:
        assert isinstance(head.part, int)
        beside = (Component(head.layer, (head.part + step) % width) for step in range(1, width))
        others += [part for part in beside if part not in (*heads, *others)][:1]
    if len(others) < len(heads):
        raise InputError("This model has too few heads to set a control beside that many.")
    off, control = (example.under(Changes(frozenset(parts))).chance(ids, leader.id) for parts in (heads, others))
    return SwitchedOff(
        token=example.name(leader.id),
        p=leader.p_model,
        heads=", ".join(map(str, heads)),
        off=off,
        others=", ".join(map(str, others)),
        control=control,
        effect=_effect(leader.p_model, control, fallen=off),
    )


class Steered(TypedDict):
    layer: int
    p: float
    steered: float
    control: float
    effect: Effect


def steering(example: Example, text: Text, word: Text, preset: PresetName, control: PresetName) -> Steered:
    """The chance of `word` after a raw text: in the real model, steered by `preset`, and steered by `control`."""
    towards, elsewhere = (PRESETS[name].steering(example.architecture.layers) for name in (preset, control))
    p, steered, other = (
        math.exp(scoring.total(example.under(changes).endings(text, word, word)[0]))
        for changes in (UNCHANGED, Changes(steering=towards), Changes(steering=elsewhere))
    )
    return Steered(
        layer=towards.layer, p=p, steered=steered, control=other, effect=_effect(steered, fallen=max(p, other))
    )


def _effect(*high: float, fallen: float) -> Effect:
    """It is shown if `fallen` is under half of each of the others, which is the Sources panel's test too."""
    return "shown" if fallen * math.exp(MATTERS) < min(high) else "not"
