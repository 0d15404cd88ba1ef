"""One step through the layers: how it is computed, and how it is put in words, plots and tables."""

import math
from dataclasses import dataclass, replace

from tokenglass.errors import InputError
from tokenglass.insight.layers import LayerTrace, trace
from tokenglass.model.access import ModelAccess
from tokenglass.text.pieces import piece_text
from tokenglass.ui.panels.layers.chart import Plot, Series
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.subject import Subject
from tokenglass.ui.widgets.wording import percent, quoted


@dataclass(frozen=True)
class Step:
    """One token's way through the layers.

    `pieces` has the bytes of every token that the trace names, and `read` those of the token that went in.
    """

    traced: LayerTrace
    pieces: dict[int, bytes]
    read: bytes
    vocabulary: int
    recomputed: bool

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


def compute(subject: Subject, access: ModelAccess) -> Step:
    """The step that produced the subject's position, which is the one that read the token before it."""
    position = subject.position
    if position == 0:
        raise InputError("No step produced the very first token: the model had read nothing yet. Pick a later one.")
    decoder = subject.decoder(access, position)
    traced = trace(
        decoder, position - 1, access.interrupt, subject.ids[position] if position < len(subject.ids) else None
    )
    named = {traced.predictions.followed, *traced.predictions.top.ravel().tolist()}
    pieces = {token: access.model.tokenizer.piece(token) for token in named}
    return Step(
        traced, pieces, subject.pieces[position - 1], decoder.vocabulary, subject.recomputed(decoder, position - 1)
    )


def outcome(step: Step) -> str:
    seen = step.traced.predictions
    chance, layer = percent(seen.p[-1]), seen.leads_from
    if layer is None:
        return f"{step.followed} ends at rank {seen.rank[-1]:,}, with {chance}."
    if layer == len(seen.rank) - 1:
        return f"{step.followed} takes the lead in the last layer, with {chance}."
    return f"{step.followed} leads from layer {layer} on, and ends with {chance}."


def climb_plots(step: Step) -> tuple[Plot, Plot]:
    seen = step.traced.predictions
    # A power of ten that is close to the last rank would be written on top of it.
    ranks = [step.vocabulary, *(10**power for power in range(int(math.log10(step.vocabulary / 3)), -1, -1))]
    return (
        Plot(
            f"Probability of {step.followed}",
            (Series("probability", "model", seen.p.tolist()),),
            {quarter / 4: f"{quarter / 4:.0%}" for quarter in range(5)},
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
        return Series("attention", "attention", values[0]), Series("feed-forward", "muted", values[1], dashed=True)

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


def predictions_table(step: Step) -> Table:
    seen = step.traced.predictions
    yield "layer", "rank", "token", "id", "p"
    for layer, (tokens, chances) in enumerate(zip(seen.top.tolist(), seen.top_p.tolist(), strict=True)):
        for rank, (token, p) in enumerate(zip(tokens, chances, strict=True), 1):
            yield layer, rank, piece_text(step.pieces[token]), token, p


def climb_table(step: Step) -> Table:
    seen = step.traced.predictions
    yield "layer", "token", "id", "rank", "p"
    for layer, (rank, p) in enumerate(zip(seen.rank.tolist(), seen.p.tolist(), strict=True)):
        yield layer, piece_text(step.pieces[seen.followed]), seen.followed, rank, p


def movement_table(step: Step) -> Table:
    moved = step.traced.movement
    yield "layer", "attention_distance", "feed_forward_distance", "attention_degrees", "feed_forward_degrees", "length"
    for layer, length in enumerate(moved.length[1:].tolist()):
        yield layer, *moved.distance[layer].tolist(), *moved.degrees[layer].tolist(), length
