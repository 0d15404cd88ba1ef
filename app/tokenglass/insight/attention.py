"""Attention weights, from a token's queries and the keys that are already in the cache.

The products use `einsum`, which reads the cache in place and starts no BLAS threads to fight ONNX Runtime's.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tokenglass.convert.architecture import Architecture, describe
from tokenglass.engine.decoder import Decoder
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import softmax
from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.progress import Progress, Report, unreported

Floats = NDArray[np.float32]

MATRIX_TOKENS = 96
"""The longest text that gets a whole matrix: 19 MiB for 32 layers of 15 heads."""
_LEAST_WEIGHT = 1e-30
_MATRIX_CHUNK = 16  # A pass returns every layer's states too, which is what takes the memory.


@dataclass(frozen=True, eq=False)
class Row:
    """Where one position looks.

    `table` is `[layers + 1, heads + 1, position + 1]`; the last layer and the last head are the means over the
    others. `queries` is `[layers, heads, head_size]`, after any rotary encoding. `first_seen` has each layer's
    earliest visible position, which is 0 unless a sliding window has moved on. Only a position that cannot be seen has
    a weight of exactly 0. Each `group_size` neighbouring heads share one set of keys and values.
    """

    position: int
    table: Floats
    queries: Floats
    first_seen: tuple[int, ...]
    group_size: int

    @property
    def weights(self) -> Floats:
        """`[layers, heads, position + 1]`"""
        return self.table[:-1, :-1]

    def group(self, head: int) -> range:
        """The heads that have the same keys and values as this one, itself included."""
        first = head - head % self.group_size
        return range(first, first + self.group_size)

    def ranked_heads(self, key: int) -> list[tuple[int, int, float]]:
        """Layer, head and weight, starting with the head that gives `key` the most."""
        weights = self.weights[:, :, key]
        order = np.argsort(-weights, axis=None, kind="stable")
        heads: int = weights.shape[1]
        return [(index // heads, index % heads, float(weights.flat[index])) for index in order.tolist()]


@dataclass(frozen=True, eq=False)
class Pair:
    """One head's arithmetic for one query and one key. The vectors are `[head_size]`, as the head uses them.

    `score` is `product` over the square root of `query_scalar`. A key before `first_seen` gets no weight for it.
    """

    layer: int
    head: int
    key_position: int
    query: Floats
    key: Floats
    value: Floats
    product: float
    score: float
    best_score: float
    """The highest that this query gives any key that it sees."""
    weight: float
    query_scalar: float
    first_seen: int
    rotated: bool


def read_architecture(decoder: Decoder, folder: Path) -> Architecture:
    if decoder.opaque:
        raise InputError(decoder.opaque)
    try:
        return describe(read_json_object(folder / "config.json"))
    except InputError as error:
        raise InputError(f"This model does not expose its attention. {error}") from error


def select(table: Floats, layer: int | None, head: int | None) -> Floats:
    """One head of a row's table or of a matrix. None is the mean."""
    chosen: Floats = table[-1 if layer is None else layer, -1 if head is None else head]
    return chosen


def leaders(weights: Floats, count: int) -> list[int]:
    """The positions with the most weight, in order."""
    return [int(position) for position in np.argsort(-weights, kind="stable")[:count]]


def attention_row(decoder: Decoder, model: Architecture, position: int, interrupt: Interrupt) -> Row:
    """It costs a pass over one token, and memory that grows only linearly with the context."""
    positions = range(position, position + 1)
    queries = _queries(decoder, model, positions, interrupt)
    table = np.empty((model.layers + 1, model.heads + 1, position + 1), np.float32)
    for layer in range(model.layers):
        interrupt.check()
        table[layer, :-1] = _weights(decoder, model, layer, queries[layer], positions)[:, 0]
    first_seen = tuple(attention.first_seen(position) for attention in model.attention)
    return Row(position, _with_means(table), queries[:, :, 0], first_seen, model.heads // model.kv_heads)


def attention_matrix(
    decoder: Decoder, model: Architecture, length: int, interrupt: Interrupt, report: Report = unreported
) -> Floats:
    """`[layers + 1, heads + 1, length, length]`, by query and then key, with the means last as in a `Row`."""
    if length > MATRIX_TOKENS:
        raise InputError(f"The whole matrix is drawn for up to {MATRIX_TOKENS} tokens, and this text has {length:,}.")
    table = np.zeros((model.layers + 1, model.heads + 1, length, length), np.float32)
    for run in decoder.passes(length, _MATRIX_CHUNK):
        report(Progress("prefill", run.start, length))
        queries = _queries(decoder, model, run, interrupt)
        for layer in range(model.layers):
            table[layer, :-1, run.start : run.stop, : run.stop] = _weights(decoder, model, layer, queries[layer], run)
    return _with_means(table)


def attention_pair(decoder: Decoder, model: Architecture, row: Row, layer: int, head: int, key: int) -> Pair:
    """The decoder must hold the tokens that `row` came from. The model does not run."""
    if not (0 <= layer < model.layers and 0 <= head < model.heads):
        raise InputError(f"This model has layers 0 to {model.layers - 1} and heads 0 to {model.heads - 1}.")
    if not 0 <= key <= row.position:
        raise InputError(f"Position {row.position:,} sees only positions 0 to {row.position:,}, not {key:,}.")
    shared = head // (model.heads // model.kv_heads)
    keys, values = (read(layer, row.position + 1)[shared] for read in (decoder.keys, decoder.values))
    query = row.queries[layer, head]
    products = np.einsum("d,kd->k", query, keys)
    scores, first = products / math.sqrt(model.query_scalar), row.first_seen[layer]
    return Pair(
        layer,
        head,
        key,
        query,
        keys[key].copy(),
        values[key].copy(),
        product=float(products[key]),
        score=float(scores[key]),
        best_score=float(scores[first:].max()),
        weight=float(_weights_of(scores[first:])[key - first]) if key >= first else 0.0,
        query_scalar=model.query_scalar,
        first_seen=first,
        rotated=model.attention[layer].rotary is not None,
    )


def _queries(decoder: Decoder, model: Architecture, positions: range, interrupt: Interrupt) -> Floats:
    """`[layers, heads, positions, head_size]`, turned by position as the graph turns the keys that it caches."""
    packed = decoder.inspect(positions, interrupt).qkv[:, :, : model.heads * model.head_size]
    queries = packed.reshape(model.layers, len(positions), model.heads, model.head_size).swapaxes(1, 2)
    rotaries = [attention.rotary for attention in model.attention]
    return np.stack([r.turn(q, positions) if r else q for r, q in zip(rotaries, queries, strict=True)])


def _weights(decoder: Decoder, model: Architecture, layer: int, queries: Floats, positions: range) -> Floats:
    """`[heads, positions, positions.stop]`. Neighbouring heads share one set of keys."""
    keys = decoder.keys(layer, positions.stop)
    grouped = queries.reshape(model.kv_heads, -1, model.head_size)
    scores = np.einsum("gqd,gkd->gqk", grouped, keys).reshape(model.heads, len(positions), -1)
    scores /= math.sqrt(model.query_scalar)
    for index, position in enumerate(positions):
        scores[:, index, : model.attention[layer].first_seen(position)] = -np.inf
        scores[:, index, position + 1 :] = -np.inf
    return _weights_of(scores)


def _weights_of(scores: Floats) -> Floats:
    weights = softmax(scores)
    # Softmax never gives 0, though a float can round to it.
    np.maximum(weights, _LEAST_WEIGHT, out=weights, where=np.isfinite(scores))
    return weights


def _with_means(table: Floats) -> Floats:
    table[:-1, -1] = table[:-1, :-1].mean(axis=1)
    table[-1] = table[:-1].mean(axis=0)
    return table
