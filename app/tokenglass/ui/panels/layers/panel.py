"""The Layers panel. It picks one of four views, asks for that view's numbers and shows them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QWidget

from tokenglass.ui.panels.layers import step as steps
from tokenglass.ui.panels.layers import word as words
from tokenglass.ui.panels.layers.chart import DepthChart
from tokenglass.ui.panels.layers.grid import PredictionGrid
from tokenglass.ui.panels.panel import MARGINS, Panel, add_token_keys, empty_state
from tokenglass.ui.panels.saving import SaveButton, Table
from tokenglass.ui.panels.subject import Inquiry, SubjectBar
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, frame, label, row, styled
from tokenglass.ui.widgets.sub_tabs import SubTabs

PREDICTIONS, CLIMB, MOVEMENT, WORD = "Predictions", "Rank and odds", "Movement", "One word"
_TIPS = {
    PREDICTIONS: "What the model would predict if it stopped after each layer",
    CLIMB: "How the token rises through the layers",
    MOVEMENT: "How far each half of each layer moves the vector",
    WORD: "One word in two sentences, layer by layer",
}
_NOTES = {
    PREDICTIONS: "Each row is the guess if the model stopped after that layer. Early guesses are often nonsense: "
    "the model was trained for the last row, and uses no other.",
    CLIMB: "Each layer’s vector is read as if it were the last. The model was not trained to be read early, "
    "so a low rank there does not prove that it knows nothing yet.",
    MOVEMENT: "A layer adds to the vector twice. Attention brings in what it finds at this and earlier tokens; "
    "the feed-forward part then works on this one vector alone.",
}
_EMPTY = "Send a message, or type a sentence above.\nYou will see the next token take shape, layer by layer."
_EXAMPLE = "The capital of France is"


class LayersPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        theme = workspace.theme
        self.save = SaveButton(workspace, "layers", self._picture, lambda: self._table(), self._picture_title)
        super().__init__(theme, "Layers", "A prediction takes shape as one vector passes the layers.", self.save)
        self._table: Callable[[], Table] = tuple
        self._inquiry = Inquiry[steps.Step](workspace)
        self.view = PREDICTIONS
        self.step: steps.Step | None = None
        self.parting: words.Parting | None = None

        self.tabs = SubTabs("Views of the layers", _TIPS)
        self.tabs.changed.connect(lambda index: self.show_view(list(_TIPS)[index]))
        self.bar, self.form = SubjectBar(workspace), words.WordForm(workspace)
        self.outcome, self.note = label(look="heading", wrap=True), label(look="small", wrap=True)
        self.grid, self.chart = PredictionGrid(theme), DepthChart(theme, "Chart through the layers")
        self.empty = empty_state(_EMPTY)
        self.example = button(f"Try “{_EXAMPLE}”", lambda: self.show_text(_EXAMPLE))
        self._blank = frame(column(STRETCH, self.empty, row(STRETCH, self.example, STRETCH), STRETCH, spacing=12))
        self._blank.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._scroll = styled(QScrollArea(widgetResizable=True), "bare")
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setWidget(frame(column(self.grid, self.chart, self._blank), "surface"))
        pills = row(self.tabs, STRETCH)
        self.set_body(
            column(pills, self.bar, self.form, self.outcome, self._scroll, self.note, spacing=6, margins=MARGINS)
        )

        for signal in (self.bar.changed, self.form.changed, self._inquiry.model_query.changed):
            signal.connect(self.invalidate)
        self.grid.moved.connect(lambda y: self._scroll.ensureVisible(0, y))
        self._scroll.verticalScrollBar().rangeChanged.connect(self._keep_last_layer_in_sight)
        add_token_keys(self.grid, workspace.selection)
        self.show_view(PREDICTIONS)

    def show_view(self, name: str) -> None:
        self.view = name
        self.tabs.pills[name].setChecked(True)
        self.bar.setVisible(name != WORD)
        self.form.setVisible(name == WORD)
        self.invalidate()

    def show_text(self, text: str) -> None:
        """What comes after `text`. An empty one returns to the chat."""
        self.bar.set_text(text)
        self.show_view(PREDICTIONS if self.view == WORD else self.view)

    def show_word(self, word: str, first: str, second: str) -> None:
        self.form.fill(word, first, second)
        self.show_view(WORD)

    def refresh(self) -> None:
        if not self.isVisible():
            return
        if self.view == WORD:
            self._show_parting()
        else:
            self._show_step()

    def hideEvent(self, event: QHideEvent) -> None:
        """A long context may be being read again, for an answer that nobody would see."""
        super().hideEvent(event)
        if self._inquiry.model_query.pending:
            self._inquiry.forget()

    def _show_step(self) -> None:
        subject, query, shown = self.bar.subject(), self._inquiry.model_query, None
        if subject:
            subject = steps.as_produced(subject)
            shown = self._inquiry.get(subject, None, partial(steps.compute, subject))
        else:
            self._inquiry.forget()
        self.bar.entitle(shown[0] if shown else subject)
        self.step = step = shown[1] if shown else None
        if step is None:
            reason = query.status if subject else self.bar.problem
            self._show_nothing(reason or _EMPTY, failed=query.failed or bool(self.bar.problem), offer=not reason)
            return
        outcome = steps.outcome(step)
        if self.view == PREDICTIONS:
            self.grid.show_step(step)
            self._table = partial(steps.predictions_table, step)
        elif self.view == CLIMB:
            self.chart.show_plots(*steps.climb_plots(step))
            self._table = partial(steps.climb_table, step)
        else:
            self.chart.show_plots(*steps.movement_plots(step))
            self._table, outcome = partial(steps.movement_table, step), steps.growth(step)
        note = _NOTES[self.view] + " Recomputed just now." * step.recomputed
        # The last answer stays while the next is computed, but a long wait must be explained.
        rereading = subject and not subject.typed and query.pending and query.status.startswith("Reading")
        self._show_chart(outcome, query.status if rereading else note)

    def _show_parting(self) -> None:
        self.parting = parting = self.form.parting()
        if parting is None:
            self._show_nothing(self.form.query.status, failed=self.form.query.failed)
            return
        self.chart.show_plots(words.parting_plot(parting), from_input=True)
        self._table = partial(words.parting_table, parting)
        self._show_chart(words.parting_outcome(parting), words.parting_notes(parting))

    def _show_chart(self, outcome: str, note: str) -> None:
        self.outcome.setText(outcome)
        self.note.setText(note)
        self._arrange(self._picture())

    def _show_nothing(self, reason: str, *, failed: bool, offer: bool = False) -> None:
        styled(self.empty, "error" if failed else "muted").setText(reason)
        self.example.setVisible(offer)
        self._arrange(self._blank)

    def _arrange(self, content: QWidget) -> None:
        for widget in (self.grid, self.chart, self._blank):
            widget.setVisible(widget is content)
        for widget in (self.outcome, self.note):
            widget.setVisible(content is not self._blank)
        self.save.setEnabled(content is not self._blank)

    def _picture(self) -> QWidget:
        return self.grid if self.view == PREDICTIONS else self.chart

    def _picture_title(self) -> str:
        return self.outcome.text() if self.view == WORD else f"{self.bar.heading.text()}\n{self.outcome.text()}"

    def _keep_last_layer_in_sight(self, _: int, end: int) -> None:
        self._scroll.verticalScrollBar().setValue(end if self.view == PREDICTIONS else 0)
