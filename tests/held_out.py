"""Scores a lens on text that it was not fitted on: prose, a chat and code, and the pages of a handbook."""

from pathlib import Path

import numpy as np

from tokenglass.engine.graphs.output_head import OutputHead
from tokenglass.engine.interrupt import Interrupt
from tokenglass.insight.lens import normalised

_ROOT = Path(__file__).parents[1]
_TEXTS = (_ROOT / "models/calibration.txt", _ROOT / "tests/benchmarks/documents/handbook.txt")
_PASSAGE = 250


def held_out_states(model, tokens):
    """The vectors after each layer for the first `tokens` of each text, `[layers, positions, hidden]`."""
    texts = [model.tokenizer.encode_raw(path.read_text(encoding="utf-8"))[:tokens] for path in _TEXTS]
    passages = [ids[at : at + _PASSAGE] for ids in texts for at in range(0, len(ids), _PASSAGE)]
    decoder = model.decoder.twin(_PASSAGE + 1)
    return np.concatenate([decoder.read_states(ids, Interrupt())[2::2] for ids in passages], axis=1)


def among_final_fifty(model, states, layers, lens):
    """For each of `layers`, how often its leader is one of the last layer's fifty likeliest. None is the plain lens."""
    head = lens.head if lens else OutputHead(model.graph_file)
    fifty = np.argpartition(head.logits(states[-1]), -50)[:, -50:]
    shares = []
    for layer in layers:
        vectors = lens.translators[layer].translate(normalised(states[layer])) if lens else states[layer]
        shares.append((head.logits(vectors).argmax(axis=1)[:, None] == fifty).any(axis=1).mean())
    return np.array(shares)
