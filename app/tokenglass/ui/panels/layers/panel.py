"""The Layers panel. It picks one of five views, asks for that view's numbers and shows them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QWidget

from tokenglass.ui.panels.figure.origin import Origin, of_subject, of_texts
from tokenglass.ui.panels.layers import step as steps
from tokenglass.ui.panels.layers import word as words
from tokenglass.ui.panels.layers.chart import DepthChart
from tokenglass.ui.panels.layers.grid import PredictionGrid
from tokenglass.ui.panels.layers.lens_bar import LensBar
from tokenglass.ui.panels.panel import MARGINS, Panel, add_token_keys, empty_state
from tokenglass.ui.panels.saving import SaveButton, Table
from tokenglass.ui.panels.subject import Inquiry, Subject, SubjectBar
from tokenglass.ui.state.lens import LensSource
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, frame, label, row, styled
from tokenglass.ui.widgets.sub_tabs import SubTabs

CANDIDATES, PREDICTIONS, CLIMB, MOVEMENT, WORD = "Candidates", "Predictions", "Rank and odds", "Movement", "One word"
_TIPS = {
    CANDIDATES: "How the few tokens that matter rise and fall through the layers",
    PREDICTIONS: "The likeliest tokens after each layer",
    CLIMB: "How the token rises through the layers",
    MOVEMENT: "How far each half of each layer moves the vector",
    WORD: "One word in two senses, layer by layer",
}
_LENS_NOTES: dict[steps.Reading, str] = {
    "fitted": "A fitted lens estimates the final odds from each layer’s vector. "
    "Only the last layer’s odds are the model’s own.",
    "plain": "The plain lens reads each layer’s vector as if it were the last. The model was not trained for that, "
    "so early guesses are often nonsense, and a low rank does not prove that it knows nothing yet.",
    "guarded": "With no fitted lens yet, the plain lens follows the last layer’s candidates. "
    "Its earlier guesses are hidden, since they are mostly nonsense.",
}
_MOVEMENT_NOTE = (
    "A layer adds to the vector twice. Attention brings in what it finds at this and earlier tokens; "
    "the feed-forward part then works on this one vector alone."
)
_EMPTY = "Send a message, or type a sentence above.\nYou will see the next token take shape, layer by layer."
_EXAMPLE = "The capital of France is"


class LayersPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        theme = workspace.theme
        self.save = SaveButton(
            workspace,
            "layers",
            self._picture,
            lambda: self._table(),
            self._picture_title,
            origin=self._origin,
            note=lambda: self.note.text(),
        )
        super().__init__(theme, "Layers", "A prediction takes shape as one vector passes the layers.", self.save)
        self._workspace = workspace
        self._subject: Subject | None = None
        self._table: Callable[[], Table] = tuple
        self._inquiry = Inquiry[steps.Step](workspace)
        self.lens = LensSource(workspace.session)
        self.view = CANDIDATES
        self.step: steps.Step | None = None
        self.parting: words.Parting | None = None

        self.tabs = SubTabs("Views of the layers", _TIPS)
        self.tabs.changed.connect(lambda index: self.show_view(list(_TIPS)[index]))
        self.bar, self.form, self.lens_bar = SubjectBar(workspace), words.WordForm(workspace), LensBar(self.lens)
        self.outcome, self.note = label(look="heading", wrap=True), label(look="small", wrap=True)
        self.grid, self.chart = PredictionGrid(theme), DepthChart(theme, "Chart through the layers")
        self.empty = empty_state(_EMPTY)
        self.example = button(f"Try “{_EXAMPLE}”", lambda: self.show_text(_EXAMPLE))
        self._blank = frame(column(STRETCH, self.empty, row(STRETCH, self.example, STRETCH), STRETCH, spacing=12))
        self._blank.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._scroll = styled(QScrollArea(widgetResizable=True), "bare")
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setWidget(frame(column(self.grid, self.chart, self._blank, self.note), "surface"))
        parts = row(self.tabs, STRETCH), self.bar, self.form, self.outcome, self._scroll, self.lens_bar
        self.set_body(column(*parts, spacing=6, margins=MARGINS))

        for source in (self.bar, self.form, self.lens, self.lens_bar, self._inquiry.model_query):
            source.changed.connect(self.invalidate)
        self.grid.moved.connect(lambda y: self._scroll.ensureVisible(0, y))
        self._scroll.verticalScrollBar().rangeChanged.connect(self._keep_last_layer_in_sight)
        add_token_keys(self.grid, workspace.selection)
        self.show_view(CANDIDATES)

    def show_view(self, name: str) -> None:
        self.view = name
        self.tabs.pills[name].setChecked(True)
        self.bar.setVisible(name != WORD)
        self.form.setVisible(name == WORD)
        self.invalidate()

    def show_text(self, text: str) -> None:
        """What comes after `text`. An empty one returns to the chat."""
        self.bar.set_text(text)
        self.show_view(CANDIDATES if self.view == WORD else self.view)

    def show_word(self, word: str, first: str, second: str, control: str = "") -> None:
        """`second` has the word in another sense than `first`, and `control` in the same."""
        self.form.fill(word, first, second, control)
        self.show_view(WORD)

    def refresh(self) -> None:
        if not self.isVisible():
            return
        if self.view == WORD:
            self._show_parting()
        else:
            self._show_step()
        through_lens = self.step is not None and self.view not in (MOVEMENT, WORD)
        self.lens.want(through_lens and not self.lens_bar.plain)
        self.lens_bar.setVisible(through_lens)
        self.lens_bar.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        """A long context may be being read again, for an answer that nobody would see."""
        super().hideEvent(event)
        self.lens.want(False)
        if self._inquiry.model_query.pending:
            self._inquiry.forget()

    def _ask(self, subject: Subject) -> tuple[Subject, steps.Step] | None:
        plain = self.lens_bar.plain
        if not plain and self.view != MOVEMENT:
            self.lens.open()
            if self.lens.state == "opening":  # It takes a moment, and a chart through the other lens would only flash.
                self._inquiry.forget()
                return None
        lens = None if plain else self.lens.lens
        reading: steps.Reading = "plain" if plain else "fitted" if lens else "guarded"
        shown = self._inquiry.get(subject, reading, partial(steps.compute, subject, reading, lens))
        # The last answer stays until the next has come, but not the plain lens's once it has been put away.
        return None if shown and shown[1].reading == "plain" != reading else shown

    def _show_step(self) -> None:
        subject, query, shown = self.bar.subject(), self._inquiry.model_query, None
        if subject:
            shown = self._ask(subject := steps.as_produced(subject))
        else:
            self._inquiry.forget()
        self.bar.entitle(shown[0] if shown else subject)
        self._subject, step = shown or (None, None)
        self.step = step
        if step is None:
            reason = (query.status or "Opening the lens…") if subject else self.bar.problem
            self._show_nothing(reason or _EMPTY, failed=query.failed or bool(self.bar.problem), offer=not reason)
            return
        outcome, note = steps.outcome(step), _LENS_NOTES[step.reading]
        if self.view == CANDIDATES:
            self.chart.show_plots(steps.candidates_plot(step))
            self._table = partial(steps.candidates_table, step)
        elif self.view == PREDICTIONS:
            self.grid.show_step(step)
            self._table = partial(steps.predictions_table, step)
        elif self.view == CLIMB:
            self.chart.show_plots(*steps.climb_plots(step))
            self._table = partial(steps.climb_table, step)
        else:
            self.chart.show_plots(*steps.movement_plots(step))
            self._table, outcome, note = partial(steps.movement_table, step), steps.growth(step), _MOVEMENT_NOTE
        note += " Recomputed just now." * step.recomputed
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

    def _origin(self) -> Origin:
        if self.view == WORD:
            model = self._workspace.host.model
            return of_texts(model.info if model else None, dict(zip(words.FIELDS, self.form.texts, strict=True)))
        lens = self.step.lens.capitalize() if self.step and self.view != MOVEMENT else ""
        return of_subject(self._workspace, self._subject) | {"Lens": lens}

    def _keep_last_layer_in_sight(self, _: int, end: int) -> None:
        self._scroll.verticalScrollBar().setValue(end if self.view == PREDICTIONS else 0)
