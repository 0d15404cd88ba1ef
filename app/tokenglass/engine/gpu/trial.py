"""A short trial of a model on one device, to compare with the same trial on the CPU."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tokenglass.engine.graphs.protocol import Floats, Graph
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import softmax
from tokenglass.progress import Progress, Report

# A GPU has other kernels for a long pass, a short one and a single token. Each gets its turn.
_LONG, _SHORT, _STEPS = 36, 4, 3
_CONTEXT, _CYCLE = 64, 17
# Rounding moves the logits by a few hundredths of their spread. Unrelated logits differ by more than all of it.
_MOST_DRIFT = 0.3


@dataclass(frozen=True)
class Trial:
    """What a model gave in a trial.

    `logits` is `[rows, vocabulary]`. `speed` is that of the fastest step, in tokens a second.
    """

    logits: Floats
    speed: float


RunTrial = Callable[[Graph, Report], Trial]


def run_trial(model: Graph, report: Report) -> Trial:
    graph, interrupt = model.twin(_CONTEXT), Interrupt()
    # A model is unsure of a cycle's first turn and sure of the later ones, if its attention and its cache work.
    ids = [(1000 + 37 * (position % _CYCLE)) % graph.vocabulary for position in range(_LONG + _SHORT + _STEPS)]

    def run(start: int, end: int, rows: range) -> Floats:
        report(Progress("load"))
        return graph.run(ids[start:end], start, interrupt, stepped=end - start == 1, logit_rows=rows).logits

    logits = [run(0, _LONG, range(_LONG)), run(_LONG, _LONG + _SHORT, range(_SHORT))]
    # The panels write over cached rows and put them back. The steps below show it if that fails.
    with graph.preserving(slice(0, 2)):
        graph.run(ids[2:3], 0, interrupt, stepped=True, logit_rows=[0])
    seconds = []
    for position in range(_LONG + _SHORT, len(ids)):
        began = time.perf_counter()
        logits.append(run(position, position + 1, range(1)))
        seconds.append(time.perf_counter() - began)
    return Trial(np.concatenate(logits), 1 / max(min(seconds), 1e-9))


def warm_up(graph: Graph, report: Report) -> None:
    """Make the driver compile its kernels for a prompt and for a step. The cache must hold nothing yet."""
    for ids, start in (([0, 0], 0), ([0], 2)):
        report(Progress("load"))
        graph.run(ids, start, Interrupt(), stepped=len(ids) == 1, logit_rows=[0])


def fault(trial: Trial, reference: Trial, tolerance: float) -> str:
    """What is wrong with the trial's numbers, or nothing. `tolerance` is the most that a probability may differ."""
    if not np.isfinite(trial.logits).all():
        return "It gave logits that are not numbers."
    ours, theirs = (logits - logits.mean(axis=1, keepdims=True) for logits in (trial.logits, reference.logits))
    gap = float(np.abs(softmax(ours) - softmax(theirs)).max())
    if gap > tolerance:
        return f"Its probabilities differ from the CPU's by up to {gap:.3g}, and the limit is {tolerance:g}."
    # Where no token is likely, probabilities are close whatever the logits are.
    if ((ours - theirs).std(axis=1) > _MOST_DRIFT * theirs.std(axis=1)).any():
        return "Its logits are far from the CPU's."
    return ""
