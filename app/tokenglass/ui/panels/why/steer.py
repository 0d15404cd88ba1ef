"""The Steer panel: pushes the model towards some examples and away from others."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QGridLayout, QSlider

from tokenglass.chat.provenance import CHANGED
from tokenglass.errors import InputError
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import Steering
from tokenglass.model.steering_presets import Preset, presets
from tokenglass.ui.panels.figure.origin import Origin, of_focus
from tokenglass.ui.panels.panel import MARGINS, Panel
from tokenglass.ui.panels.saving import SaveButton, Table
from tokenglass.ui.panels.why.before_after import BeforeAfter
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, label, row, styled
from tokenglass.ui.widgets.text_box import TextBox
from tokenglass.ui.widgets.wording import quoted, signed

_NOTCHES, _STRONGEST = 10, 4
_SLIDING_MILLISECONDS, _TYPING_MILLISECONDS = 150, 700
_HOW = (
    "The model reads both lists. The difference between their mean states is then added after one layer, at every "
    "token. It counts from the next token, so try the slider during a reply. Too much gives nonsense."
)


class SteerPanel(Panel):
    """What is set here is first tried on the model, so that a mistake is explained in place and changes nothing."""

    def __init__(self, workspace: Workspace) -> None:
        self.save = SaveButton(workspace, "steering", lambda: self.odds, self._table, self._title, origin=self._origin)
        super().__init__(workspace.theme, "Steer", "Push the model towards some examples.", self.save)
        self._workspace, self._session = workspace, workspace.session
        self._wanted: Steering | None = None
        self._trial = ModelQuery[bool](workspace.session)
        self.presets = {one.name: button(one.name, partial(self.use_preset, one), "pill") for one in presets()}
        for pill in self.presets.values():
            pill.setCheckable(True)
        self.towards, self.away = self._examples("More like this"), self._examples("Less like this")
        self.layer, self.strength = self._slider("Layer"), self._slider("Strength")
        self.strength.setRange(-_STRONGEST * _NOTCHES, _STRONGEST * _NOTCHES)
        self._values = {self.layer: label(), self.strength: label()}
        sliders = QGridLayout()
        sliders.setHorizontalSpacing(12)
        for line, (slider, value) in enumerate(self._values.items()):
            for place, widget in enumerate((label(slider.accessibleName()), slider, value)):
                sliders.addWidget(widget, line, place)
        self.status, self.odds = label(look="small", wrap=True), BeforeAfter(workspace)
        self.regenerate = button("Regenerate", self._regenerate, "primary")
        self.regenerate.setToolTip("Write the reply again as a new branch, with the same seed")
        body = column(
            label("Pick a direction, or write your own examples.", "heading", wrap=True),
            row(*self.presets.values(), STRETCH, spacing=4),
            sliders,
            row(self.regenerate, STRETCH),
            self.status,
            self.odds,
            *(
                column(label(f"{box.accessibleName()}, one on each line", "small"), box, spacing=2)
                for box in (self.towards, self.away)
            ),
            STRETCH,
            label(_HOW, "small", wrap=True),
            margins=MARGINS,
        )
        self.set_body(body, scrolls=True)
        self._settling = QTimer(self, singleShot=True)
        self._settling.timeout.connect(self._apply)
        self._trial.changed.connect(self._try)
        self._session.model_changed.connect(self._follow_reset)
        for signal in (self.odds.changed, workspace.selection.changed, workspace.host.changed):
            signal.connect(self.invalidate)

    def use_preset(self, preset: Preset) -> None:
        self.towards.setPlainText("\n".join(preset.towards))
        self.away.setPlainText("\n".join(preset.away))
        self.layer.setValue(preset.layer(self.layer.maximum() + 1))
        self.strength.setValue(round(preset.strength * _NOTCHES))
        self._apply()

    def refresh(self) -> None:
        model, selection = self._workspace.host.model, self._workspace.selection
        if model and self.layer.maximum() != (last := max(model.decoder.graph.layers - 1, 0)):
            with QSignalBlocker(self.layer):
                self.layer.setRange(0, last)
                self.layer.setValue(last * 2 // 5)
        self._values[self.layer].setText(str(self.layer.value()))
        self._values[self.strength].setText(
            signed(self.strength.value() / _NOTCHES, 1) if self.strength.value() else "off"
        )
        self._values[self.layer].setMinimumWidth(self.theme.px(32))
        for box in (self.towards, self.away):
            box.setFixedHeight(self.theme.px(96))
        steering = self._session.changes.steering
        for name, pill in self.presets.items():
            pill.setChecked(bool(steering and steering.name == name))
        self.regenerate.setEnabled(selection.node is not None and self._wanted is None)
        self.status.setVisible(bool(self.status.text()))
        self.odds.refresh(selection.selected)
        self.save.setEnabled(not self.odds.isHidden() and bool(self.odds.chart.shifts))

    def _title(self) -> str:
        focus = self._workspace.selection.selected
        token = quoted(focus.reply.piece_at(focus.position)) if focus else "a token"
        return f"The odds in the place of {token}, in the real model and in the changed one"

    def _table(self) -> Table:
        yield "token", "p_real_model", "p_changed_model"
        yield from ((shift.name, shift.before, shift.after) for shift in self.odds.chart.shifts)

    def _origin(self) -> Origin:
        changes = self._session.changes
        origin = of_focus(self._workspace.selection.selected) | {CHANGED: str(changes or "")}
        if steering := changes.steering:
            origin |= {"More like": " / ".join(steering.towards), "Less like": " / ".join(steering.away)}
        return origin

    def _examples(self, name: str) -> TextBox:
        box = styled(TextBox(), "field")
        box.setAccessibleName(name)
        box.setTabChangesFocus(True)
        box.refused.connect(partial(self._say, failed=True))
        box.textChanged.connect(lambda: self._settling.start(_TYPING_MILLISECONDS))
        return box

    def _slider(self, name: str) -> QSlider:
        slider = QSlider(Qt.Orientation.Horizontal)
        slider.setPageStep(2)
        slider.setAccessibleName(name)
        slider.valueChanged.connect(lambda: self._settling.start(_SLIDING_MILLISECONDS))
        slider.valueChanged.connect(self.invalidate)
        return slider

    def _apply(self) -> None:
        self._settling.stop()
        self._trial.cancel()
        self._wanted = None
        self._say("")
        if not self.strength.value():
            self._session.change_model(replace(self._session.changes, steering=None))
            return
        towards, away = (tuple(filter(str.strip, box.text().split("\n"))) for box in (self.towards, self.away))
        name = next((one.name for one in presets() if (one.towards, one.away) == (towards, away)), "")
        try:
            self._wanted = Steering(self.layer.value(), self.strength.value() / _NOTCHES, towards, away, name)
        except InputError as error:
            self._say(str(error), failed=True)
        self._try()

    def _try(self) -> None:
        if self._wanted is None:
            return
        changes = replace(self._session.changes, steering=self._wanted)

        def work(access: ModelAccess) -> bool:
            access.under(changes)
            return True

        if self._trial.get(changes, work):
            self._session.change_model(changes)
        if not self._trial.pending:
            self._wanted = None
        self._say(
            "Reading the examples…" if self._trial.pending else self._trial.status, failed=not self._trial.pending
        )

    def _follow_reset(self) -> None:
        if not self._session.changes:
            self._wanted = None
            self._settling.stop()
            with QSignalBlocker(self.strength):
                self.strength.setValue(0)

    def _say(self, text: str, *, failed: bool = False) -> None:
        styled(self.status, "small-error" if failed else "small").setText(text)
        self.invalidate()

    def _regenerate(self) -> None:
        if node := self._workspace.selection.node:
            self._session.regenerate(node, same_seed=True)
