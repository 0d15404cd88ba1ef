"""The Sampler panel: sliders, presets, and the other settings folded away."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QLocale, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QValidator
from PySide6.QtWidgets import QAbstractSpinBox, QDoubleSpinBox, QGridLayout, QLineEdit, QSizePolicy, QSlider, QWidget

from tokenglass.engine.sampler import RANGES, Sampling
from tokenglass.errors import InputError
from tokenglass.ui.panels.panel import MARGINS, Panel
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ToolButton, button, column, frame, label, row, styled
from tokenglass.ui.widgets.wording import sampling_text

PRESETS = {"Greedy": 0.0, "Precise": 0.3, "Balanced": 0.7, "Adventurous": 1.2}
OWN = "Model’s"
_NOTCHES = 100
_SETTINGS = {
    "temperature": ("Temperature", "Lower sharpens the odds and higher flattens them: more random, not more creative."),
    "top_p": ("Top-p", "Keeps the fewest leading tokens whose chances add up to this much. 1 keeps all."),
    "top_k": ("Top-k", "Keeps this many leading tokens. 0 is off."),
    "min_p": ("Min-p", "Keeps tokens that have at least this share of the leader's chance. 0 is off."),
    "repeat_penalty": ("Repeat penalty", "Above 1, lowers the score of every token already in the context."),
}
_REPLY_SETTINGS = {
    "seed": ("Seed", "random", "The same seed and settings repeat a reply. Leave it empty for a new seed each time."),
    "max_tokens": ("Length limit", "none", "The most tokens that one reply may have."),
}


class NumberBox(QDoubleSpinBox):
    """Takes any number that is typed, so that one out of range can be refused with a reason."""

    refused = Signal(float)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setLocale(QLocale.c())
        self.setDecimals(0 if name == "top_k" else 2)
        self.setRange(*RANGES[name])
        self.setSingleStep(1 if name == "top_k" else 0.05)
        self.setKeyboardTracking(False)
        self.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.setAlignment(Qt.AlignmentFlag.AlignRight)

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        state = super().validate(text.replace(",", "."), position)
        out_of_range = state[0] == QValidator.State.Invalid and (text == "-" or self._outside(text) is not None)
        return (QValidator.State.Intermediate, text, position) if out_of_range else state

    def fixup(self, text: str) -> str:
        if (number := self._outside(text)) is not None:
            self.refused.emit(number)
        return text

    def _outside(self, text: str) -> float | None:
        number, readable = self.locale().toDouble(text.replace(",", "."))
        return number if readable and not self.minimum() <= number <= self.maximum() else None


class SamplerPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        theme, session, selection, source = workspace.theme, workspace.session, workspace.selection, workspace.odds
        self.more = ToolButton(
            theme, "More", tip="Top-k, min-p, repeat penalty, seed, length limit, schema and stop strings"
        )
        self.end_preview = ToolButton(
            theme,
            "End preview",
            selection.clear,
            tip="The sliders apply to the selected token and to branches from it (Esc)",
        )
        sentence = "It reshapes the odds, and draws."
        super().__init__(theme, "Sampler", sentence, self.end_preview, self.more)
        self._session, self._selection, self._source = session, selection, source
        self.boxes = {name: self._box(name) for name in _SETTINGS}
        self.sliders = {name: self._slider(name) for name in ("temperature", "top_p")}
        self.fields = {name: self._field(name) for name in _REPLY_SETTINGS}
        self.presets = {name: button(name, partial(self._use_preset, name), "pill") for name in (OWN, *PRESETS)}
        for preset in self.presets.values():
            preset.setCheckable(True)
        self._host = workspace.host
        self.constraints = button("Schema…", workspace.constraints_wanted.emit, "pill")
        self.constraints.setToolTip("Make replies JSON that fits a schema, or end them at a stop string")
        self.end_preview.hide()
        self.problem = label(look="small-error", wrap=True)
        self.problem.hide()

        main = QGridLayout()
        main.setSpacing(4)
        main.setHorizontalSpacing(12)
        for line, name in enumerate(self.sliders):
            for place, widget in enumerate((_caption(self.sliders[name]), self.sliders[name], self.boxes[name])):
                main.addWidget(widget, line, place)
        self.folded = self._folded_settings()
        self.more.setCheckable(True)
        self.more.toggled.connect(self.folded.setVisible)
        presets = row(*self.presets.values(), STRETCH, spacing=4)
        self.set_body(column(main, presets, self.folded, self.problem, spacing=6, margins=MARGINS))
        body = self.widget()
        assert body
        body.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        selection.sampling_changed.connect(self.invalidate)

    def refresh(self) -> None:
        sampling, settings = self._selection.sampling, self._session.conversation.settings
        for name, box in self.boxes.items():
            box.setFixedWidth(self.theme.px(56))
            if box.value() != getattr(sampling, name):
                with QSignalBlocker(box):
                    box.setValue(getattr(sampling, name))
        for name, slider in self.sliders.items():
            with QSignalBlocker(slider):
                slider.setValue(round(getattr(sampling, name) * _NOTCHES))
        for name, field in self.fields.items():
            if not field.isModified():
                field.setText("" if getattr(settings, name) is None else str(getattr(settings, name)))
        for name, preset in self.presets.items():
            if values := self._preset(name):
                preset.setChecked(sampling == values)
                about = sampling_text(values)
                preset.setToolTip(f"What its makers recommend: {about}" if name == OWN else about.capitalize())
            preset.setVisible(values is not None)
        self.end_preview.setVisible(self._selection.selected is not None)

    def _folded_settings(self) -> QWidget:
        grid = QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        others: list[QWidget] = [box for name, box in self.boxes.items() if name not in self.sliders]
        for place, widget in enumerate([*others, *self.fields.values()]):
            grid.addWidget(_caption(widget, "small"), 0, place)
            grid.addWidget(widget, 1, place)
            grid.setColumnStretch(place, 1)
        order = label("Order: repeat penalty, schema, temperature, top-k, top-p, min-p.", "small", wrap=True)
        last = row(order, self.constraints)
        last.setStretch(0, 1)
        folded = frame(column(grid, last, spacing=4))
        folded.hide()
        return folded

    def _box(self, name: str) -> NumberBox:
        box = NumberBox(name)
        _describe(box, *_SETTINGS[name])
        box.valueChanged.connect(partial(self._set, name))
        box.refused.connect(partial(self._set, name))
        return box

    def _slider(self, name: str) -> QSlider:
        slider = QSlider(Qt.Orientation.Horizontal)
        _describe(slider, *_SETTINGS[name])
        slider.setRange(0, round(RANGES[name][1] * _NOTCHES))
        slider.valueChanged.connect(lambda notch: self._set(name, notch / _NOTCHES))
        return slider

    def _field(self, name: str) -> QLineEdit:
        title, unset, about = _REPLY_SETTINGS[name]
        field = QLineEdit(placeholderText=unset, maxLength=20)
        styled(field, "compact")
        _describe(field, title, about)
        field.editingFinished.connect(partial(self._set_for_replies, name))
        return field

    def _set(self, name: str, value: float) -> None:
        change: dict[str, Any] = {name: int(value) if name == "top_k" else value}
        self._try(lambda: self._selection.set_sampling(replace(self._selection.sampling, **change)))
        self._source.want()

    def _preset(self, name: str) -> Sampling | None:
        model = self._host.model
        return Sampling(PRESETS[name]) if name != OWN else model.recommended if model else None

    def _use_preset(self, name: str) -> None:
        self._try(lambda: self._selection.set_sampling(self._preset(name) or Sampling()))
        self._source.want()

    def _set_for_replies(self, name: str) -> None:
        text = self.fields[name].text().strip()
        change: dict[str, Any] = {name: int(text) if text.isdecimal() else text or None}
        self.fields[name].setModified(False)
        self._try(lambda: self._session.configure(replace(self._session.conversation.settings, **change)))

    def _try(self, change: Callable[[], None]) -> None:
        try:
            change()
            self.problem.setText("")
        except InputError as error:
            self.problem.setText(f"Not changed: {error}")
        self.problem.setVisible(bool(self.problem.text()))
        self.invalidate()


def _caption(widget: QWidget, look: str = "") -> QWidget:
    caption = label(widget.accessibleName(), look)
    caption.setToolTip(widget.toolTip())
    return caption


def _describe(widget: QWidget, name: str, about: str) -> None:
    widget.setAccessibleName(name)
    widget.setAccessibleDescription(about)
    widget.setToolTip(about)
