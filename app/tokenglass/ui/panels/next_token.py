"""The Next token panel: the distribution that the token in focus came from."""

from collections import Counter

from PySide6.QtWidgets import QLineEdit, QSizePolicy

from tokenglass.engine.records import Odds
from tokenglass.engine.sampler import Sampling, new_seed
from tokenglass.insight.scoring import tally
from tokenglass.model.loaded import other_author
from tokenglass.text.pieces import piece_text
from tokenglass.ui.panels.figure.origin import Origin, of_focus
from tokenglass.ui.panels.odds_chart import Bar, OddsChart
from tokenglass.ui.panels.panel import MARGINS, Panel, add_token_keys, empty_state
from tokenglass.ui.panels.saving import SaveButton, Table
from tokenglass.ui.state.odds import Explanation
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ElidedLabel, ToolButton, button, column, frame, label, row, styled
from tokenglass.ui.widgets.wording import FOCUS_REASONS, LEAD_IN_TOKENS, ruled_out_texts, sampling_text, step_titles

DRAWS = 1000
_EMPTY = "Send a message. For each token of the reply, you will see the candidates and how likely each one was."
_LEGEND = {"model": "the model’s probability", "sampled": "the chance after the temperature and the cuts"}


class NextTokenPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        theme, host, selection, source = workspace.theme, workspace.host, workspace.selection, workspace.odds
        self.save = SaveButton(
            workspace,
            "next token",
            lambda: self.chart,
            self._table,
            lambda: self.heading.text(),
            origin=self._origin,
            legend=lambda: _LEGEND,
            note=lambda: f"{self.facts.text()}. {self.note.text()}",
        )
        self.logits = ToolButton(theme, "Logits", tip="Show the raw scores that softmax turns into probabilities")
        super().__init__(theme, "Next token", "The model’s odds, and the draw.", self.logits, self.save)
        self._host, self._selection, self._source = host, selection, source
        self._draws: tuple[Focus, Sampling, Counter[int]] | None = None
        self._problem = workspace.problem
        self._draws_asked: Focus | None = None
        self.logits.setCheckable(True)
        self.heading, self.why = ElidedLabel(), label(look="small")
        self.chart = OddsChart(theme)
        self.empty = empty_state(_EMPTY)
        self.empty.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.facts, self.note = ElidedLabel(look="small"), ElidedLabel(look="small")
        self.schema = ElidedLabel(look="small")
        self.own_text = QLineEdit(placeholderText="Click a candidate, or type your own text")
        self.own_text.setAccessibleName("Your own text in place of this token")
        self.own_text.setToolTip("Enter goes on from here with your text. Start with a space for a new word.")
        styled(self.own_text, "compact")
        self.draw = button(f"Draw {DRAWS:,}×", self._ask_for_draws, "pill")
        self.draw.setToolTip(f"Draw this token {DRAWS:,} times, and count how often each candidate comes up")
        self._overrule = frame(row(self.own_text, self.draw, margins=(0, 2, 0, 0)))
        self._top = frame(row(self.heading, self.why))
        parts = self._top, self.chart, self.empty, self.schema, self.facts, self.note, self._overrule
        body = column(*parts, spacing=2, margins=MARGINS)
        for filling in (self.chart, self.empty):
            body.setStretchFactor(filling, 1)
        body.addStretch()  # What a tall panel has left over goes last, so that the entropy stays under the bars.
        self.set_body(body, scrolls=True)

        source.changed.connect(self.invalidate)
        self.logits.toggled.connect(self.invalidate)
        self.chart.picked.connect(lambda token: selection.overrule((token,)))
        self.own_text.returnPressed.connect(self._force_own_text)
        add_token_keys(self.chart, selection)

    def refresh(self) -> None:
        explanation = self._source.explain()
        odds = explanation.odds if explanation else None
        if self.own_text.hasFocus() or self.chart.hasFocus():
            self._keep_focus(odds is not None)
        self._top.setVisible(explanation is not None)
        self.empty.setVisible(odds is None)
        self.save.setEnabled(odds is not None)
        for widget in (self.chart, self.facts, self.note, self._overrule):
            widget.setVisible(odds is not None)
        self.schema.setVisible(bool(odds and odds.ruled_out))
        if odds and odds.ruled_out:
            self.schema.setText(*ruled_out_texts(odds.ruled_out))
        if explanation is None:
            self.empty.setText(_EMPTY)
            return
        focus = explanation.focus
        self.heading.setText(*_headings(focus))
        self.why.setText(FOCUS_REASONS.get(focus.why, focus.why) + " · changed model" * bool(focus.changes))
        if odds is None:
            self.empty.setText(explanation.lack)
            return
        can_overrule = self._selection.can_overrule() and self._host.model is not None
        self.own_text.setEnabled(can_overrule)
        model = self._host.model
        self.draw.setEnabled(focus.why != "newest" and model is not None and not other_author(focus.reply.model, model))
        draws = self._current_draws(focus, odds.sampling)
        self.chart.show_odds(odds, explanation.chosen, draws, logits=self.logits.isChecked(), pickable=can_overrule)
        entropy, provenance = f"Entropy {odds.entropy:.2f} bits", _provenance(explanation)
        self.facts.setText(f"{entropy} · {provenance}", f"{entropy} · {provenance.removeprefix('drawn with ')}")
        self.note.setText(_note(explanation, odds, self._selection.sampling))

    def _keep_focus(self, has_odds: bool) -> None:
        """Qt would pass the keyboard from a hidden or disabled widget to a button of the next panel."""
        if not has_odds:
            self.setFocus()
        elif not self._selection.can_overrule():
            self.chart.setFocus()

    def _origin(self) -> Origin:
        """The sliders may have reshaped the bars since the reply was written."""
        explanation = self._source.explain()
        if not (explanation and explanation.odds):
            return {}
        return of_focus(explanation.focus) | {"Sampled bars": sampling_text(explanation.odds.sampling)}

    def _table(self) -> Table:
        yield "token", "id", "logit", "p_model", "p_sampled", "draws", "chosen"
        for bar in self.chart.rows():
            if isinstance(bar, Bar):
                token = bar.candidate
                named = (piece_text(token.piece), token.id, token.logit) if token else (bar.name, None, None)
                yield *named, bar.p_model, bar.p_sampled, bar.draws, int(bar.chosen)

    def _current_draws(self, focus: Focus, sampling: Sampling) -> Counter[int] | None:
        if self._draws_asked == focus and (distribution := self._source.distribution()):
            self._draws = (focus, distribution.sampling, tally(distribution, DRAWS, new_seed()))
            self._draws_asked = None
        return self._draws[2] if self._draws and self._draws[:2] == (focus, sampling) else None

    def _ask_for_draws(self) -> None:
        self._draws_asked = self._selection.focus
        self._source.want()

    def _force_own_text(self) -> None:
        if model := self._host.model:
            text = self.own_text.text()
            self._selection.overrule(tuple(model.tokenizer.encode(text)), self.own_text.clear)
            if warning := model.tokenizer.warning(text):
                self._problem.emit(warning)


def _headings(focus: Focus) -> list[str]:
    reply, position = focus.reply, focus.position
    piece = None if focus.why == "paused" else reply.piece_at(position)
    lead_in = range(focus.opening, position)[-LEAD_IN_TOKENS - 1 :]  # One more shows that there are more.
    before = list(map(reply.piece_at, lead_in))
    return step_titles(before, piece, "Choosing" if reply.record_at(position) else "Given")


def _provenance(explanation: Explanation) -> str:
    focus = explanation.focus
    record = focus.reply.record_at(focus.position)
    if record is None:
        return "not drawn yet" if focus.why == "paused" else "a prompt token: given, not sampled"
    sampling = record.odds.sampling
    if record.forced:
        return f"chosen by hand · {sampling_text(sampling)}"
    return f"{'drawn with ' * bool(sampling.temperature)}{sampling_text(sampling)}"


def _note(explanation: Explanation, odds: Odds, sliders: Sampling) -> str:
    if explanation.lack:
        return f"Saved candidates. {explanation.lack}"
    if odds.sampling != sliders:
        return "Saved candidates. Move a slider to reshape them."
    is_record = explanation.focus.reply.record_at(explanation.focus.position) is not None
    origin = {"saved": "", "reshaped": "Preview" if is_record else "", "recomputed": "Recomputed"}[explanation.origin]
    if odds.kept == 1:
        return f"{origin}{'. ' * bool(origin)}One token left: {_why_alone(odds)}."
    if explanation.origin == "recomputed":
        return "Recomputed just now, with the sliders’ settings."
    return "Preview: the same logits, with the sliders’ settings." if origin else ""


def _why_alone(odds: Odds) -> str:
    sampling = odds.sampling
    match odds.cut:
        case "top-p":
            return f"at temperature {sampling.temperature:g} it reaches top-p {sampling.top_p:g} alone"
        case "schema":
            return "the schema allows no other"
        case "top-k":
            return "top-k is 1"
        case "min-p":
            return f"all others are under min-p {sampling.min_p:g} times its chance"
        case _:
            return "temperature 0 always takes the likeliest"
