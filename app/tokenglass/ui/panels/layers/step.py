"""One step through the layers: how it is computed, and how it is put in words, plots and tables."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from tokenglass.errors import InputError
from tokenglass.insight.layers import LayerTrace, trace
from tokenglass.insight.lens import Lens
from tokenglass.model.access import ModelAccess
from tokenglass.text.pieces import piece_text
from tokenglass.ui.panels.layers.chart import DASHED, Plot, Series
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.subject import Subject
from tokenglass.ui.widgets.wording import percent, quoted

Reading = Literal["fitted", "plain", "guarded"]
"""The lens that a step is read through. "guarded" is the plain one when nobody asked for it, with no early guesses."""

_QUARTERS = {quarter / 4: f"{quarter / 4:.0%}" for quarter in range(5)}
_LOOKS = (
    ("model", (), 3),  # The followed token stands out from its rivals.
    ("muted", (), 1.4),
    ("text", (4, 3), 1.2),
    ("text", (0.5, 2.5), 1.4),
    ("muted", (9, 3, 1, 3), 1.2),
)


@dataclass(frozen=True)
class Step:
    """One token's way through the layers.

    `guesses` are the layers whose likeliest tokens may be shown. `pieces` has the bytes of those tokens and of the
    followed one, and of no other. `read` has those of the token that went in.
    """

    traced: LayerTrace
    reading: Reading
    guesses: range
    pieces: dict[int, bytes]
    read: bytes
    vocabulary: int
    recomputed: bool

    @property
    def lens(self) -> str:
        return "fitted" if self.reading == "fitted" else "plain"

    @property
    def candidates(self) -> dict[int, list[float]]:
        """The followed token comes first."""
        return {token: p.tolist() for token, p in self.traced.candidates.items() if token in self.pieces}

    def name(self, token: int) -> str:
        return quoted(self.pieces[token])

    @property
    def followed(self) -> str:
        return self.name(self.traced.predictions.followed)


def as_produced(subject: Subject) -> Subject:
    """A typed sentence asks what comes after its token, where the chat asks how its token came about."""
    if not subject.typed:
        return subject
    end = subject.position + 1
    return replace(subject, ids=subject.ids[:end], pieces=subject.pieces[:end], position=end)


def compute(subject: Subject, reading: Reading, lens: Lens | None, access: ModelAccess) -> Step:
    """The step that produced the subject's position, which is the one that read the token before it."""
    position = subject.position
    if position == 0:
        raise InputError("No step produced the very first token: the model had read nothing yet. Pick a later one.")
    decoder = subject.decoder(access, position)
    followed = subject.ids[position] if position < len(subject.ids) else None
    traced = trace(decoder, position - 1, access.interrupt, followed, lens=lens)
    top = traced.predictions.top
    guesses = range(len(top) - 1 if reading == "guarded" else 0, len(top))
    named = {traced.predictions.followed, *top[guesses.start :].ravel().tolist()}
    return Step(
        traced,
        reading,
        guesses,
        pieces={token: access.model.tokenizer.piece(token) for token in named},
        read=subject.pieces[position - 1],
        vocabulary=decoder.vocabulary,
        recomputed=subject.recomputed(decoder, position - 1),
    )


def outcome(step: Step) -> str:
    seen = step.traced.predictions
    chance, layer = percent(seen.p[-1]), seen.leads_from
    if layer is None:
        return f"{step.followed} ends at rank {seen.rank[-1]:,}, with {chance}."
    if layer == len(seen.rank) - 1:
        return f"{step.followed} takes the lead in the last layer, with {chance}."
    return f"{step.followed} leads from layer {layer} on, and ends with {chance}."


def candidates_plot(step: Step) -> Plot:
    candidates = zip(step.candidates.items(), _LOOKS, strict=False)
    series = (Series(step.name(token), ink, p, dashes, width) for (token, p), (ink, dashes, width) in candidates)
    title = f"Probability after each layer, through the {step.lens} lens"
    return Plot(title, tuple(series), _QUARTERS, percent, named=True)


def climb_plots(step: Step) -> tuple[Plot, Plot]:
    seen = step.traced.predictions
    # A power of ten that is close to the last rank would be written on top of it.
    ranks = [step.vocabulary, *(10**power for power in range(int(math.log10(step.vocabulary / 3)), -1, -1))]
    return (
        Plot(
            f"Probability of {step.followed}",
            (Series("probability", "model", seen.p.tolist()),),
            _QUARTERS,
            percent,
        ),
        Plot(
            f"Its rank among {step.vocabulary:,} tokens, where 1 is the likeliest",
            (Series("rank", "model", seen.rank.tolist()),),
            {rank: f"{rank:,}" for rank in ranks},
            "{:,.0f}".format,
            logarithmic=True,
        ),
    )


def movement_plots(step: Step) -> tuple[Plot, Plot]:
    moved = step.traced.movement

    def parts(values: list[list[float]]) -> tuple[Series, Series]:
        return Series("attention", "attention", values[0]), Series("feed-forward", "feed_forward", values[1], DASHED)

    low = math.floor(math.log10(max(moved.distance.min(), 1e-6)))
    high = max(math.ceil(math.log10(max(moved.distance.max(), 1e-6))), low + 1)
    spacing = 15 if moved.degrees.max() <= 60 else 30
    angles = range(0, (int(moved.degrees.max()) // spacing + 1) * spacing + 1, spacing)
    return (
        Plot(
            "Distance moved, in steps of ten times",
            parts(moved.distance.T.tolist()),
            {10.0**power: f"{10.0**power:,g}" for power in range(low, high + 1)},
            lambda distance: f"{distance:,.1f}" if distance >= 1 else f"{distance:.2g}",
            logarithmic=True,
        ),
        Plot("Change of direction", parts(moved.degrees.T.tolist()), {a: f"{a}°" for a in angles}, "{:.1f}°".format),
    )


def growth(step: Step) -> str:
    length = step.traced.movement.length
    return f"The vector of {quoted(step.read)} goes from length {length[0]:,.1f} to {length[-1]:,.1f}."


def candidates_table(step: Step) -> Table:
    yield "layer", "token", "id", "p", "lens"
    for token, chances in step.candidates.items():
        for layer, p in enumerate(chances):
            yield layer, piece_text(step.pieces[token]), token, p, step.lens


def predictions_table(step: Step) -> Table:
    seen = step.traced.predictions
    yield "layer", "rank", "token", "id", "p", "lens"
    for layer in step.guesses:
        for rank, (token, p) in enumerate(zip(seen.top[layer].tolist(), seen.top_p[layer].tolist(), strict=True), 1):
            yield layer, rank, piece_text(step.pieces[token]), token, p, step.lens


def climb_table(step: Step) -> Table:
    seen = step.traced.predictions
    yield "layer", "token", "id", "rank", "p", "lens"
    for layer, (rank, p) in enumerate(zip(seen.rank.tolist(), seen.p.tolist(), strict=True)):
        yield layer, piece_text(step.pieces[seen.followed]), seen.followed, rank, p, step.lens


def movement_table(step: Step) -> Table:
    moved = step.traced.movement
    yield "layer", "attention_distance", "feed_forward_distance", "attention_degrees", "feed_forward_degrees", "length"
    for layer, length in enumerate(moved.length[1:].tolist()):
        yield layer, *moved.distance[layer].tolist(), *moved.degrees[layer].tolist(), length
