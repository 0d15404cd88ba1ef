"""What each head habitually looks at, measured on random tokens that are given twice.

The tokens mean nothing, so a head that still finds the previous token, or the one that came next last time, goes by
position or repetition alone. That makes the probe its own control. A score says where a head looks, not what it is for.
"""

import random
from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from tokenglass.engine.decoder import Decoder
from tokenglass.errors import InputError
from tokenglass.insight.attention import Floats, attention_matrix, read_architecture
from tokenglass.model.access import ModelAccess
from tokenglass.model.loaded import Model

Habit = Literal["previous", "induction", "sink"]

PROBE_TOKENS = 40
THRESHOLDS: dict[Habit, float] = {"previous": 0.4, "induction": 0.4, "sink": 0.8}
"""The score that earns a head its label. Most heads give the first token much, so a sink must give it nearly all."""
_SEED, _FEWEST_TOKENS = 0, 8

_MEASURED: "WeakKeyDictionary[Decoder, HeadScores]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class HeadScores:
    """Mean attention weights on the probe `ids`, each `[layers, heads]` and from 0 to 1.

    `previous` is the weight on the token just before, and `sink` that on the first token. Both are means from position
    2 on, where those are two tokens. `induction` is the weight that a token of the second copy gives to the token that
    followed it in the first.
    """

    ids: tuple[int, ...]
    previous: Floats
    induction: Floats
    sink: Floats

    def of(self, habit: Habit) -> Floats:
        return {"previous": self.previous, "induction": self.induction, "sink": self.sink}[habit]

    def habit(self, layer: int, head: int) -> Habit | None:
        """The head's label. Most heads have none."""
        return next((habit for habit, least in THRESHOLDS.items() if self.of(habit)[layer, head] > least), None)

    def heads_with(self, habit: Habit) -> list[tuple[int, int]]:
        """The layer and head of each that has this label, from the highest score down."""
        scores = self.of(habit)
        over = np.argwhere(scores > THRESHOLDS[habit]).tolist()
        labelled = [(layer, head) for layer, head in over if self.habit(layer, head) == habit]
        return sorted(labelled, key=lambda place: -scores[place])


def probe_ids(model: Model) -> tuple[int, ...]:
    """A first token for spare attention to rest on, and then the same random tokens twice. Every run gets the same."""
    tokenizer, context = model.tokenizer, model.decoder.context
    known = range(min(tokenizer.size, model.decoder.vocabulary))
    ordinary = [token for token in known if not tokenizer.is_added(token)]
    count = min(PROBE_TOKENS, (context - 1) // 2, len(ordinary) - 1)
    if count < _FEWEST_TOKENS:
        raise InputError(
            f"Measuring the heads takes a context of {2 * _FEWEST_TOKENS + 1} tokens, and the model now runs with "
            f"{context:,}. Choose a longer context."
        )
    random.Random(_SEED).shuffle(ordinary)
    drawn, others = ordinary[:count], ordinary[count:]
    # Without a start token, a capitalised word stands first: after a fragment, some models move their sink.
    # It is random too, since a head that seeks out a common token would pass for a sink.
    opening = next((token for token in others if tokenizer.piece(token).istitle()), others[0])
    first = next(iter(tokenizer.encode_raw("")), opening)
    return (first, *drawn, *drawn)


def head_scores(access: ModelAccess) -> HeadScores:
    """The first call for a model reads the probe twice, in a cache of its own. Later calls cost nothing."""
    decoder = access.model.decoder
    if decoder not in _MEASURED:
        architecture, ids = read_architecture(decoder, access.model.folder), probe_ids(access.model)
        weights = attention_matrix(access.whole(ids), architecture, len(ids), access.interrupt, access.report)[:-1, :-1]
        count = len(ids) // 2
        later, repeated = np.arange(2, len(ids)), np.arange(count + 1, len(ids))
        _MEASURED[decoder] = HeadScores(
            ids,
            previous=weights[:, :, later, later - 1].mean(axis=-1),
            induction=weights[:, :, repeated, repeated - count + 1].mean(axis=-1),
            sink=weights[:, :, later, 0].mean(axis=-1),
        )
    return _MEASURED[decoder]
