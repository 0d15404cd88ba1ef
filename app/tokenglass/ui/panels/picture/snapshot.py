"""Everything that the picture shows of one step, as the model's thread computes it."""

import time
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from tokenglass.engine.decoder import Decoder
from tokenglass.engine.records import TokenRecord
from tokenglass.engine.sampler import leaders
from tokenglass.errors import InputError
from tokenglass.insight import anatomy
from tokenglass.insight.attention import read_architecture
from tokenglass.insight.scoring import log_softmax
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import UNCHANGED, Component
from tokenglass.model.loaded import Model
from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.subject import Subject

_CANDIDATES, _KEYS, _NEURONS, _PUSHED = 4, 9, 8, 4


class Zoom(IntEnum):
    WHOLE, LAYER, HEAD, FEED_FORWARD = range(4)


@dataclass(frozen=True)
class Place:
    """Where the picture is opened up. None, or a number that the model lacks, leaves the choice to `take`."""

    zoom: Zoom = Zoom.WHOLE
    layer: int | None = None
    head: int | None = None
    whole_vocabulary: bool = False


@dataclass(frozen=True)
class Outcome:
    """A token that could come next. `p_real` is the real model's probability, where a changed one is shown."""

    id: int
    label: str
    logit: float
    p: float
    p_real: float | None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The step that gave the odds for the subject's position, which is the one that read the token before it.

    `record` is the draw that followed, if this model made one. `neurons`, `looking` and `pushes` are the details of
    `layer` and `head`. They are None where `asked` does not need them.
    """

    subject: Subject
    title: str
    step: anatomy.Step
    outcomes: list[Outcome]
    record: TokenRecord | None
    recomputed: bool
    altered: bool
    asked: Place = Place()
    layer: int = 0
    head: int = 0
    neurons: anatomy.Neurons | None = None
    looking: anatomy.Head | None = None
    pushes: anatomy.Pushes | None = None
    pushed: tuple[tuple[str, ...], ...] = ()
    seconds: float = 0
    """How long the model's thread took over it."""

    @property
    def position(self) -> int:
        """Of the token that is read."""
        return self.subject.position - 1

    @property
    def following(self) -> str | None:
        """The token that did come next."""
        return self.label(self.subject.position) if self.subject.position < len(self.subject.ids) else None

    def label(self, position: int) -> str:
        return piece_label(self.subject.pieces[position])

    def is_off(self, component: Component) -> bool:
        off = self.subject.changes.off
        return bool(off) and not off.isdisjoint({component, Component(component.layer)})

    @cached_property
    def lengths(self) -> list[float]:
        """Of the stream, in the order of the step's states."""
        return list(map(float, np.linalg.norm(self.step.states, axis=1)))

    def size(self, component: Component) -> float:
        """The length of what a head or a feed-forward part adds. For a layer, it is its attention's."""
        layer, part = component.layer, component.part
        if isinstance(part, int):
            return float(self.step.head_sizes[layer, part])
        return float(np.linalg.norm(self.step.updates[layer, int(part == "ff")]))


@dataclass(frozen=True)
class Request:
    """`altered` says that the subject's changes were made after the real model had chosen its token."""

    subject: Subject
    place: Place
    record: TokenRecord | None = None
    altered: bool = False


def take(request: Request, earlier: Snapshot | None, access: ModelAccess) -> Snapshot:
    """An `earlier` snapshot of the same step saves running the model again."""
    began, subject, model = time.monotonic(), request.subject, access.model
    read_architecture(model.decoder, model.folder)  # A model that hides its insides is refused before it reads.
    if subject.position == 0:
        raise InputError("No step produced the very first token: the model had read nothing yet. Pick a later one.")
    decoder = subject.decoder(access.under(subject.changes) if subject.typed else access, subject.position)
    if earlier and (earlier.subject, earlier.altered) == (subject, request.altered):
        whole = replace(earlier, record=request.record)
    else:
        step = anatomy.read_step(model, decoder, subject.position - 1, access.interrupt)
        recomputed = not request.altered and subject.recomputed(decoder, subject.position - 1)
        outcomes = _outcomes(request, step, access)
        whole = Snapshot(subject, model.info.title, step, outcomes, request.record, recomputed, request.altered)
    return replace(_with_details(whole, request.place, model, decoder), seconds=time.monotonic() - began)


def _with_details(shot: Snapshot, place: Place, model: Model, decoder: Decoder) -> Snapshot:
    step, shape = shot.step, shot.step.architecture
    layer = place.layer if place.layer is not None and 0 <= place.layer < shape.layers else shape.layers // 2
    busiest = int(step.head_sizes[layer].argmax())
    head = place.head if place.head is not None and 0 <= place.head < shape.heads else busiest
    known = shot.neurons if shot.layer == layer else None
    whole = replace(shot, asked=place, layer=layer, head=head, neurons=None, looking=None, pushes=None, pushed=())
    if shot.subject.why == "newest" and place.zoom == Zoom.WHOLE:  # A running reply should not wait for unseen details.
        return whole
    neurons = known or anatomy.read_neurons(model, decoder, step, layer=layer, listed=_NEURONS)
    if place.zoom != Zoom.FEED_FORWARD:
        looking = anatomy.read_head(model, decoder, step, layer=layer, head=head, listed=_KEYS)
        return replace(whole, neurons=neurons, looking=looking)
    everywhere = place.whole_vocabulary and anatomy.is_late(shape, layer)
    pushes = anatomy.read_pushes(model, step, neurons, listed=_PUSHED, whole_vocabulary=everywhere)
    pushed = tuple(tuple(map(piece_label, model.tokenizer.pieces(tokens))) for tokens in pushes.tokens.tolist())
    return replace(whole, neurons=neurons, pushes=pushes, pushed=pushed)


def _outcomes(request: Request, step: anatomy.Step, access: ModelAccess) -> list[Outcome]:
    """The likeliest tokens. The one that came next, or else the real model's leader, is always among them."""
    subject, p, real = request.subject, np.exp(log_softmax(step.logits)), None
    wanted = list(subject.ids[subject.position :][:1])
    if request.altered:
        decoder = replace(subject, changes=UNCHANGED).decoder(access, subject.position)
        real = np.exp(log_softmax(decoder.logits_after(subject.position, access.interrupt)))
        wanted = wanted or [int(real.argmax())]
    tokens = leaders(step.logits, _CANDIDATES).tolist()
    if wanted and wanted[0] not in tokens:
        tokens[-1] = wanted[0]
    return [
        Outcome(
            token,
            piece_label(access.model.tokenizer.piece(token)),
            float(step.logits[token]),
            float(p[token]),
            None if real is None else float(real[token]),
        )
        for token in tokens
    ]
