"""One step of the model, part by part: the stream, and what each head and each neuron adds to it.

A part's *size* is the length of the vector that it adds to the residual stream.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokenglass.convert.architecture import Architecture
from tokenglass.engine.decoder import Decoder
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import leaders
from tokenglass.insight.attention import Floats, Row, attention_row, read_architecture
from tokenglass.insight.contributions import head_outputs, readout_of
from tokenglass.model.loaded import Model

CANDIDATES = 50


@dataclass(frozen=True, eq=False)
class Step:
    """The pass that reads one position.

    `states` is `[1 + 2 * layers, hidden]`: the embedding, then the stream after each half of each layer. `updates` is
    `[layers, 2, hidden]`: what attention and the feed-forward part add, without any steering. `head_sizes` is
    `[layers, heads]`.
    """

    architecture: Architecture
    states: Floats
    updates: Floats
    head_sizes: Floats
    row: Row
    logits: Floats


@dataclass(frozen=True, eq=False)
class Head:
    """One head in a step. `keys` and `values` are those of `positions`, which get the most weight and are in order.

    `scores` are theirs too. `output` is the blend of all the values, and `update` what that adds to the stream.
    """

    query: Floats
    positions: list[int]
    keys: Floats
    values: Floats
    scores: Floats
    output: Floats
    update: Floats


@dataclass(frozen=True, eq=False)
class Neurons:
    """A feed-forward part in a step. `sizes` has every neuron's, and `updates` what the `strongest` add."""

    sizes: Floats
    strongest: list[int]
    updates: Floats


@dataclass(frozen=True, eq=False)
class Pushes:
    """The tokens that some neurons push up most, and what they add to those logits. Both are `[neurons, listed]`.

    They are sought in the `whole_vocabulary`, or else among the step's `CANDIDATES` likeliest tokens.
    """

    tokens: NDArray[np.intp]
    amounts: Floats
    whole_vocabulary: bool


@dataclass(frozen=True)
class Parameters:
    """Where a model's parameters are. `attention` and `feed_forward` are one layer's, and a tied `head` has none."""

    embedding: int
    positions: int
    attention: int
    feed_forward: int
    head: int
    norms: int


def read_step(model: Model, decoder: Decoder, position: int, interrupt: Interrupt) -> Step:
    """`decoder` is the model's or a changed one, and has `position` in its cache."""
    architecture, readout = read_architecture(decoder, model.folder), readout_of(model)
    states = decoder.inspect(range(position, position + 1), interrupt).states[:, 0]
    row = attention_row(decoder, architecture, position, interrupt)
    updates = np.diff(states, axis=0).reshape(architecture.layers, 2, -1)
    if hooks := decoder.hooks:
        updates[:, 1] = (updates[:, 1] - hooks.shift * bool(position)) * hooks.feed_forward[:, None]
    head_sizes = np.empty((architecture.layers, architecture.heads), np.float32)
    for layer, weights in enumerate(row.weights):
        interrupt.check()
        head_sizes[layer] = np.linalg.norm(readout.head_updates(layer, head_outputs(decoder, layer, weights)), axis=1)
    return Step(architecture, states, updates, head_sizes, row, decoder.logits_after(position + 1, interrupt))


def read_head(model: Model, decoder: Decoder, step: Step, *, layer: int, head: int, listed: int) -> Head:
    """The decoder must hold the tokens that `step` came from. The model does not run."""
    architecture, row = step.architecture, step.row
    shared, first = head // (architecture.heads // architecture.kv_heads), row.first_seen[layer]
    seen = row.weights[layer, head, first:]
    positions = sorted((first + leaders(seen, min(listed, len(seen)))).tolist())
    keys, values = (read(layer, row.position + 1)[shared][positions] for read in (decoder.keys, decoder.values))
    query, outputs = row.queries[layer, head], head_outputs(decoder, layer, row.weights[layer])
    scores = keys @ query / math.sqrt(architecture.query_scalar)
    update = readout_of(model).head_updates(layer, outputs)[head]
    return Head(query, positions, keys, values, scores, outputs[head], update)


def read_neurons(model: Model, decoder: Decoder, step: Step, *, layer: int, listed: int) -> Neurons:
    updates = readout_of(model).neuron_updates(layer, step.states[2 * layer + 1])
    factor = decoder.hooks.feed_forward[layer] if decoder.hooks else 1
    sizes = np.sqrt(np.einsum("nh,nh->n", updates, updates)) * factor
    strongest = [neuron for neuron in leaders(sizes, min(listed, len(sizes))).tolist() if sizes[neuron]]
    return Neurons(sizes, strongest, updates[strongest])


def read_pushes(model: Model, step: Step, neurons: Neurons, *, listed: int, whole_vocabulary: bool = False) -> Pushes:
    among = np.arange(len(step.logits)) if whole_vocabulary else leaders(step.logits, min(CANDIDATES, len(step.logits)))
    if not neurons.strongest:
        return Pushes(np.empty((0, listed), np.intp), np.empty((0, listed), np.float32), whole_vocabulary)
    amounts = readout_of(model).pushes(step.states[-1], neurons.updates, None if whole_vocabulary else among.tolist())
    best = np.array([leaders(own, listed) for own in amounts])
    return Pushes(among[best], np.take_along_axis(amounts, best, axis=1), whole_vocabulary)


def is_late(model: Architecture, layer: int) -> bool:
    """Whether it is in the last third. Read over the whole vocabulary, an earlier one gives junk, which can offend."""
    return 3 * layer >= 2 * model.layers or layer == model.layers - 1


def count_parameters(model: Architecture) -> Parameters:
    hidden, table = model.hidden, model.vocabulary * model.hidden
    positions = model.trained_positions * hidden * bool(model.family.names.positions)
    attention = (hidden + model.qkv_bias) * model.qkv_width + (model.heads * model.head_size + model.out_bias) * hidden
    widen = (hidden + model.feed_forward_bias) * model.intermediate * (1 + model.family.gated)
    feed_forward = widen + (model.intermediate + model.feed_forward_bias) * hidden
    head = table * (not model.tied)
    norms = model.parameters - table - positions - head - model.layers * (attention + feed_forward)
    return Parameters(table, positions, attention, feed_forward, head, norms)
