"""The Prompts tab: the model's odds for the next token after each of two prompts."""

from collections.abc import Callable, Hashable
from functools import partial

from PySide6.QtWidgets import QButtonGroup

from tokenglass.chat.context import fit_chat, fit_raw
from tokenglass.engine.decoder import Logits
from tokenglass.errors import InputError
from tokenglass.insight.scoring import Contrast, Forecast, contrast
from tokenglass.model.access import ModelAccess
from tokenglass.text.messages import Message
from tokenglass.text.pieces import piece_label, piece_text
from tokenglass.text.tokenizer import Tokenizer
from tokenglass.ui.comparison.columns import Column, Line
from tokenglass.ui.comparison.question import Answer, QuestionTab, captioned
from tokenglass.ui.panels.figure.origin import AS_TYPED, of_texts
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import button, frame, row
from tokenglass.ui.widgets.wording import percent, quoted

EXAMPLE = ("Explain recursion", "Explain recursion like I'm 5")
_LISTED = 10
_SIDES = ("first", "second")


class PromptsTab(QuestionTab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "prompts")
        self.first, self.second = self.add_box("First prompt", EXAMPLE[0]), self.add_box("Second prompt", EXAMPLE[1])
        self.templated, self.raw = (
            button("As a chat", self.invalidate, "pill"),
            button("Raw text", self.invalidate, "pill"),
        )
        self.templated.setToolTip("Put each prompt through the chat template, so that the model answers it")
        self.raw.setToolTip("Leave out the chat template, so that the model continues the text")
        switch = QButtonGroup(self)
        for pill in (self.templated, self.raw):
            pill.setCheckable(True)
            switch.addButton(pill)
        self.templated.setChecked(True)
        self.raw.toggled.connect(self.invalidate)
        form = row(captioned(self.first), captioned(self.second), spacing=12)
        self.set_form(
            "A prompt steers by changing the odds. Change a few words, and watch them move.",
            form,
            frame(row(self.templated, self.raw, spacing=4)),
        )

    def fill(self, first: str, second: str, *, raw: bool) -> None:
        self.first.setText(first)
        self.second.setText(second)
        (self.raw if raw else self.templated).setChecked(True)
        self.invalidate()

    def question(self) -> tuple[Hashable, Callable[[ModelAccess], Answer]]:
        texts, raw = (self.first.text(), self.second.text()), self.raw.isChecked()
        return (texts, raw), partial(_answer, texts, raw)


def _answer(texts: tuple[str, str], raw: bool, access: ModelAccess) -> Answer:
    for side, text in zip(_SIDES, texts, strict=True):
        if not text.strip():
            raise InputError(f"Type the {side} prompt.")
    tokenizer, templated = access.model.tokenizer, not raw and access.model.template is not None
    found = contrast(_logits(access, texts[0], templated), _logits(access, texts[1], templated), _LISTED)
    one, other = (side.top[0] for side in found.sides)
    names = [quoted(tokenizer.piece(score.id)) for score in (one, other)]
    verdict = f"The likeliest next token changes from {names[0]} to {names[1]}."
    if one.id == other.id:
        verdict = f"{names[0]} is the likeliest after both: {percent(one.p)} and {percent(other.p)}."
    how = "Each prompt is a new chat’s first message, so this is the first token of the reply."
    if raw:
        how = "With no chat template, the model continues each text."
    elif not templated:
        how = "This model has no chat template, so it continues each text."
    shared = f"The two distributions share {percent(max(found.overlap, 1e-12))} of their probability."
    details = " ".join(filter(None, [shared, how, tokenizer.warning("".join(texts))]))
    first, second = (_column(texts[side], found.sides[side], found.vocabulary, tokenizer) for side in (0, 1))
    settings = "Read through the chat template. Nothing was sampled." if templated else AS_TYPED
    origin = of_texts(access.model.info, {"First prompt": texts[0], "Second prompt": texts[1]}, settings)
    return Answer(verdict, details, (first, second), list(_table(texts, found, tokenizer)), origin)


def _logits(access: ModelAccess, text: str, templated: bool) -> Logits:
    ids = (fit_chat(access.model, [Message("user", text)]) if templated else fit_raw(access.model, text)).ids
    return access.logits_after(ids)


def _column(text: str, forecast: Forecast, vocabulary: int, tokenizer: Tokenizer) -> Column:
    lines = [
        Line(piece_label(tokenizer.piece(score.id)), score.p, (percent(score.p), percent(other)))
        for score, other in zip(forecast.top, forecast.p_other, strict=True)
    ]
    rest, rest_other = (max(1 - listed, 1e-12) for listed in (sum(line.p for line in lines), sum(forecast.p_other)))
    lines.append(Line(f"{vocabulary - len(lines):,} others", rest, (percent(rest), percent(rest_other)), token=False))
    entropy = ("Entropy: how spread out the odds are", f"{forecast.entropy:.2f} bits")
    return Column(f"After “{' '.join(text.split())}”", ("model", "other prompt"), tuple(lines), (entropy,))


def _table(texts: tuple[str, str], found: Contrast, tokenizer: Tokenizer) -> Table:
    yield "prompt", "rank", "token", "id", "p_model", "p_after_other_prompt"
    for text, side in zip(texts, found.sides, strict=True):
        for score, other in zip(side.top, side.p_other, strict=True):
            yield text, score.rank, piece_text(tokenizer.piece(score.id)), score.id, score.p, other
