"""A reply's tokens for the page: the cells that a reader points at, and the candidates that the script shows."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tokenglass.chat.reply import Reply
from tokenglass.engine.records import LISTED, Candidate, TokenRecord
from tokenglass.engine.sampler import Sampling
from tokenglass.model.changes import changes_at
from tokenglass.text.pieces import piece_label

TINTS = 10
_MILLION = 1_000_000
_NO_EFFECT = asdict(Sampling(temperature=1, top_p=1))


@dataclass(frozen=True)
class Cell:
    """The text of one token, or of the `tokens` that make one character together. It starts at `start` in the reply.

    A token that adds no text, such as the end token, has a `label` instead. `tint` rises as the probability falls.
    `changed` marks a changed model's tokens only in a reply that also has the real model's.
    """

    start: int
    text: str
    label: str
    tokens: int
    tint: int
    forced: bool
    changed: bool


def cells(reply: Reply) -> Iterator[Cell]:
    first = start = 0
    partly = not all(changes_at(reply.changes, index) for index in range(len(reply.records)))
    for end, record in enumerate(reply.records, 1):
        if record.text or _is_whole(record.chosen.piece) or end == len(reply.records):
            group = reply.records[first:end]
            yield Cell(
                start,
                record.text,
                label="" if record.text else piece_label(b"".join(one.chosen.piece for one in group)),
                tokens=len(group),
                tint=min(int((1 - min(one.chosen.p_model for one in group)) * TINTS), TINTS - 1),
                forced=any(one.forced for one in group),
                changed=partly and any(changes_at(reply.changes, index) for index in range(first, end)),
            )
            first, start = end, start + len(record.text)


def candidates_json(reply: Reply) -> dict[str, Any]:
    """What page.js reads. Each label and note is written once, in `texts`, and steps refer to them by their index."""
    texts: dict[str, int] = {}
    sliders_moved = len({record.odds.sampling for record in reply.records}) > 1

    def index_of(text: str) -> int:
        return texts.setdefault(text, len(texts))

    steps = []
    for index, record in enumerate(reply.records):
        odds, chosen, shown = record.odds, record.chosen, _shown(record)
        notes = ["Forced: the user chose this token, not the sampler."] * record.forced
        if changes := changes_at(reply.changes, index):
            notes.append(f"Changed model: {changes}.")
        if sliders_moved:
            notes.append(f"Settings here: {_sampling(odds.sampling)}.")
        rows = [(index_of(piece_label(one.piece)), *map(_millionths, (one.p_model, one.p_sampled))) for one in shown]
        rest = _rest(record, shown)
        sampler = (index_of(odds.cut or ""), odds.kept, odds.vocabulary)
        token = (shown.index(chosen), chosen.id, chosen.rank)
        steps.append((rows, rest, token, sampler, round(odds.entropy, 2), index_of(" ".join(notes))))
    return {"texts": list(texts), "steps": steps}


def _shown(record: TokenRecord) -> list[Candidate]:
    """The leaders, and the chosen token wherever it ranks."""
    chosen, leaders = record.chosen, record.odds.top[:LISTED]
    shown = [chosen if one.id == chosen.id else one for one in leaders]
    return shown if chosen in shown else [*shown, chosen]


def _rest(record: TokenRecord, shown: Sequence[Candidate]) -> tuple[int, int]:
    """The other tokens' share. It is possible, however slightly, unless the sampler cut all of them."""
    all_shown = sum(one.p_sampled > 0 for one in shown) >= record.odds.kept
    model, sampled = 1 - sum(one.p_model for one in shown), 1 - sum(one.p_sampled for one in shown)
    return max(_millionths(model), 1), 0 if all_shown else max(_millionths(sampled), 1)


def _millionths(probability: float) -> int:
    """Rounded down, so that the script's rounding is the only one, but never to 0."""
    return max(int(probability * _MILLION), 1) if probability > 0 else 0


def _sampling(sampling: Sampling) -> str:
    settings = (item for item in asdict(sampling).items() if item[0] == "temperature" or item[1] != _NO_EFFECT[item[0]])
    return ", ".join(f"{name.replace('_', '-')} {value:g}" for name, value in settings)


def _is_whole(piece: bytes) -> bool:
    return piece.decode(errors="ignore").encode() == piece
