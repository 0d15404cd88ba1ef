"""Step controls for a replay."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QSlider, QWidget

from tokenglass.ui.panels.figure.unrolling import screen_only
from tokenglass.ui.widgets.controls import RIGHT, ToolButton, label, row
from tokenglass.ui.widgets.theme import Theme

_STEP_MILLISECONDS = 800


class Stepper(QWidget):
    """The controls that step through merges. Step 0 is before the first merge."""

    moved = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        screen_only(self)
        self._theme = theme
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(5)
        self.slider.setAccessibleName("Merges made")
        self.back = ToolButton(theme, "Previous merge", lambda: self._nudge(-1), icon="previous")
        self.forward = ToolButton(theme, "Next merge", lambda: self._nudge(1), icon="next")
        self.play = ToolButton(theme, "Play", self._toggle, icon="play", tip="Play the merges one by one")
        self.play.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.place = label(look="small")
        self.place.setAlignment(RIGHT)
        self._clock = QTimer(self, interval=_STEP_MILLISECONDS)
        self.setLayout(row(self.play, self.back, self.slider, self.forward, self.place, spacing=4))
        self._clock.timeout.connect(lambda: self.slider.setValue(self.step + 1))
        self.slider.valueChanged.connect(self._show_step)
        self.slider.actionTriggered.connect(lambda: self._run(False))
        theme.changed.connect(self._restyle)
        self._restyle()

    @property
    def step(self) -> int:
        return self.slider.value()

    def reset(self, last: int, step: int) -> None:
        self._run(False)
        self.slider.blockSignals(True)
        self.slider.setRange(0, last)
        self.slider.setValue(step)
        self.slider.blockSignals(False)
        self.setEnabled(last > 0)
        self._show_step()

    def hideEvent(self, event: QHideEvent) -> None:
        self._run(False)

    def _nudge(self, steps: int) -> None:
        self._run(False)
        self.slider.setValue(self.step + steps)

    def _toggle(self) -> None:
        if not self._clock.isActive() and self.step == self.slider.maximum():
            self.slider.setValue(0)
        self._run(not self._clock.isActive())

    def _run(self, playing: bool) -> None:
        if playing:
            self._clock.start()
        else:
            self._clock.stop()
        self.play.set_icon("pause" if playing else "play")
        self.play.setText("Pause" if playing else "Play")
        self.play.setAccessibleName(self.play.text())

    def _show_step(self) -> None:
        if self.step == self.slider.maximum():
            self._run(False)
        self.place.setText(f"{self.step} of {self.slider.maximum()} merges")
        self.moved.emit()

    def _restyle(self) -> None:
        # Other sliders have the sampler's colour, and this one has nothing to do with sampling.
        accent = self._theme.colour("accent").name()
        self.slider.setStyleSheet(
            f"QSlider::sub-page:horizontal, QSlider::handle:horizontal:focus, QSlider::handle:horizontal:hover"
            f" {{ background: {accent}; }} QSlider::handle:horizontal {{ border-color: {accent}; }}"
        )
        # Fixed widths keep the slider still under the pointer while the words beside it change.
        self.play.setFixedWidth(self._theme.px(68))
        self.place.setMinimumWidth(self._theme.px(100))
