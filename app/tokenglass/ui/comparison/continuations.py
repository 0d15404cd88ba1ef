"""The Continuations tab: two endings of one text, scored token by token."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from tokenglass.insight.scoring import Score, continuations, scores, total
from tokenglass.model.access import ModelAccess
from tokenglass.text.pieces import piece_label, piece_text
from tokenglass.text.tokenizer import Tokenizer
from tokenglass.ui.comparison.columns import Column, Line
from tokenglass.ui.comparison.question import Answer, QuestionTab, captioned
from tokenglass.ui.panels.figure.origin import of_texts
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import column, row
from tokenglass.ui.widgets.wording import counted, excerpt, percent, signed

EXAMPLE = ("The Eiffel Tower is", "324 meters tall", "400 meters tall")
_CAUTION = (
    "Likely is not the same as true: the model checks no facts. "
    "Every token lowers the total, so longer texts tend to score lower."
)
_SUPERSCRIPT = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class ContinuationsTab(QuestionTab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "continuations")
        names = ("Start, as raw text", "First continuation", "Second continuation")
        self.start, self.first, self.second = self._boxes = tuple(map(self.add_box, names, EXAMPLE))
        form = column(captioned(self.start), row(captioned(self.first), captioned(self.second), spacing=12))
        self.set_form(
            "How likely the model finds each token, given those before it. Nothing is sampled, and · is a space.", form
        )

    def fill(self, start: str, first: str, second: str) -> None:
        for box, text in zip(self._boxes, (start, first, second), strict=True):
            box.setText(text)
        self.invalidate()

    def question(self) -> tuple[Hashable, Callable[[ModelAccess], Answer]]:
        texts = self.start.text(), self.first.text(), self.second.text()
        return texts, partial(_answer, *texts)


def _answer(start: str, first: str, second: str, access: ModelAccess) -> Answer:
    tokenizer = access.model.tokenizer
    plan = continuations(tokenizer, start, first, second)
    one, other = (scores(access.scratch(ids), ids, plan.start, access.interrupt) for ids in plan.texts)
    notes = [_CAUTION, tokenizer.warning(start + first + second)]
    if len(one) != len(other):
        notes.insert(1, f"These have {len(one):,} and {len(other):,} tokens, so see the average too.")
    columns = _column(first, one, tokenizer), _column(second, other, tokenizer)
    table = [
        ("continuation", "token", "id", "p_model", "rank", "log_p", "log_p_so_far"),
        *_rows(first, one, tokenizer),
        *_rows(second, other, tokenizer),
    ]
    origin = of_texts(access.model.info, {"Prompt": start, "First": first, "Second": second})
    return Answer(
        _verdict(total(one) - total(other), first, second), " ".join(filter(None, notes)), columns, table, origin
    )


def _verdict(lead: float, first: str, second: str) -> str:
    if abs(lead) < math.log(1.05):
        return "The model finds the two about equally likely."
    ahead, behind = map(excerpt, (first, second) if lead > 0 else (second, first))
    return f"The model finds {ahead} {magnitude(abs(lead))} times as likely as {behind}."


def magnitude(log: float) -> str:
    """A number of at least 1, from its natural log, which may be far beyond what a float can hold."""
    if log < math.log(10):
        return f"{math.exp(log):.1f}"
    if log < math.log(1e9):
        return f"{float(f'{math.exp(log):.3g}'):,.0f}"
    power, fraction = divmod(log / math.log(10), 1)
    digits, _, carry = f"{10**fraction:.1e}".partition("e")
    return f"{digits} × 10{str(int(power) + int(carry)).translate(_SUPERSCRIPT)}"


def _chance(log_p: float) -> str:
    return percent(math.exp(log_p)) if log_p > math.log(0.5) else f"1 in {magnitude(-log_p)}"


def _column(text: str, scored: Sequence[Score], tokenizer: Tokenizer) -> Column:
    lines = (Line(piece_label(tokenizer.piece(s.id)), s.p, (percent(s.p), f"{s.rank:,}")) for s in scored)
    log_p = total(scored)
    totals = (
        (f"Total: {counted(len(scored), 'token')} multiplied", _chance(log_p)),
        ("Average for a token (geometric)", percent(math.exp(log_p / len(scored)))),
        ("Log probability", signed(log_p)),
    )
    return Column(f"“…{' '.join(text.split())}”", ("model", "rank"), tuple(lines), totals)


def _rows(text: str, scored: Sequence[Score], tokenizer: Tokenizer) -> Table:
    so_far = 0.0
    for score in scored:
        so_far += score.log_p
        yield text, piece_text(tokenizer.piece(score.id)), score.id, score.p, score.rank, score.log_p, so_far
