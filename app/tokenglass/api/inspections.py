"""The inspections of a raw text, for the `inspect` commands and for the methods of the same names."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tokenglass.api import records
from tokenglass.engine.decoder import Logits
from tokenglass.errors import ArgumentError, InputError
from tokenglass.insight.attention import attention_row, read_architecture
from tokenglass.insight.embeddings import Neighbour, Neighbourhood
from tokenglass.insight.heads import head_scores
from tokenglass.insight.layers import trace
from tokenglass.insight.lens_fitting import calibrated_lens
from tokenglass.insight.merges import MergeTrace
from tokenglass.insight.scoring import logits_after, score_of, total
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import Changes
from tokenglass.progress import Progress
from tokenglass.text.pieces import piece_text
from tokenglass.text.tokenizer import Tokenizer

MOST_PREDICTIONS = 1000


def text_ids(tokenizer: Tokenizer, text: str) -> list[int]:
    if not (ids := tokenizer.encode_raw(text)):
        raise InputError("The text has no tokens. Give some text.")
    return ids


def check_top(top: int, most: float = math.inf) -> None:
    if not 1 <= top <= most:
        wanted = "at least 1" if most == math.inf else f"a whole number from 1 to {most:,}"
        raise ArgumentError(f"{{}} must be {wanted}, not {top}.", "top")


def tokens(tokenizer: Tokenizer, text: str) -> records.Tokens:
    ids = tokenizer.encode_raw(text)
    return records.Tokens(ids, [piece_text(piece) for piece in tokenizer.pieces(ids)])


def score(access: ModelAccess, ids: list[int], take: Callable[[Logits], object] | None = None) -> records.Scores:
    """`take` is given the logits after each token in turn, since a whole context's are gigabytes."""
    scored = []
    for following, logits in enumerate(logits_after(access.whole(ids), range(len(ids)), access.interrupt), 1):
        access.report(Progress("prefill", following, len(ids)))
        if take:
            take(logits)
        if following < len(ids):
            scored.append(score_of(logits, ids[following]))
    p_model, rank = np.array([math.nan, *(one.p for one in scored)]), np.array([0, *(one.rank for one in scored)])
    return records.Scores(ids, p_model, rank, total(scored))


def attention(access: ModelAccess, ids: list[int], position: int | None) -> records.Attention:
    architecture = read_architecture(access.model.decoder, access.model.folder)
    position = _position(ids, position)
    decoder = access.whole(ids[: position + 1])  # Later tokens cannot change the answer.
    return records.Attention(ids, position, attention_row(decoder, architecture, position, access.interrupt).weights)


def heads(access: ModelAccess) -> records.Heads:
    scores = head_scores(access)
    return records.Heads(list(scores.ids), scores.previous, scores.induction, scores.sink)


def layers(
    access: ModelAccess,
    ids: list[int],
    *,
    position: int | None,
    top: int,
    lens: str,
    changes: Changes,
    notify: Callable[[str], object],
) -> records.Layers:
    """`access` is to the unchanged model, which is the one that a calibrated lens belongs to."""
    position, piece = _position(ids, position), access.model.tokenizer.piece
    decoder = access.under(changes).whole(ids[: position + 1])  # First, so that no refusal waits for a fit.
    calibrated = calibrated_lens(access, notify) if lens == "calibrated" else None
    traced = trace(decoder, position, access.interrupt, listed=top, lens=calibrated)
    seen, moved = traced.predictions, traced.movement

    def after(layer: int) -> records.Layer:
        leaders = zip(seen.top[layer].tolist(), seen.top_p[layer].tolist(), strict=True)
        return records.Layer(
            tuple(records.Prediction(token, piece_text(piece(token)), p) for token, p in leaders),
            records.FinalToken(seen.followed, int(seen.rank[layer]), float(seen.p[layer])),
            records.Movement(*moved.distance[layer].tolist()),
            float(moved.length[layer + 1]),
        )

    return records.Layers(ids, position, tuple(map(after, range(len(seen.top)))), traced.states)


def neighbours(found: Neighbourhood) -> records.Neighbours:
    def listed(group: Sequence[Neighbour]) -> tuple[records.Neighbour, ...]:
        return tuple(records.Neighbour(one.token.id, piece_text(one.token.piece), one.cosine) for one in group)

    return records.Neighbours(listed(found.neighbours), listed(found.inputs), found.vector)


def merges(traced: MergeTrace) -> records.Merges:
    steps = [[piece_text(piece) for piece in pieces] for pieces in traced.steps()]
    return records.Merges(steps, [merge.rank for merge in traced.merges], list(traced.ids))


def _position(ids: Sequence[int], position: int | None) -> int:
    """None is the last."""
    if position is not None and not 0 <= position < len(ids):
        raise ArgumentError(
            f"There is no position {position:,}: it is outside the text. Give a {{}} from 0 to {len(ids) - 1:,}.",
            "position",
        )
    return len(ids) - 1 if position is None else position
