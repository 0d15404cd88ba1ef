"""The choice between the fitted lens and the plain one, and the progress of a fit."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from tokenglass.ui.state.lens import LensSource
from tokenglass.ui.widgets.controls import STRETCH, button, column, label, row
from tokenglass.ui.widgets.sub_tabs import SubTabs

FITTED, PLAIN = "Fitted lens", "Plain lens"
_TIPS = {
    FITTED: "Translate each layer’s vector before reading it, by a map that was fitted to this model",
    PLAIN: "Read each layer’s vector as it is. Early guesses are often nonsense, and can offend.",
}


class LensBar(QWidget):
    """The choice is not remembered, so that no launch begins with the plain lens's guesses."""

    changed = Signal()

    def __init__(self, source: LensSource) -> None:
        super().__init__()
        self._source = source
        self.choice = SubTabs("The lens", _TIPS)
        self.status, self.progress = label(look="small", wrap=True), QProgressBar(textVisible=False)
        self.progress.setAccessibleName("Progress of fitting the lens")
        self.action = button("Cancel", self._cancel_or_fit, "pill")
        self.setLayout(column(row(self.choice, self.progress, STRETCH, self.action), self.status, spacing=4))
        self.choice.changed.connect(lambda _: self.changed.emit())

    @property
    def plain(self) -> bool:
        return self.choice.pills[PLAIN].isChecked()

    def refresh(self) -> None:
        source = self._source
        state = None if self.plain else source.state
        self.progress.setVisible(state == "fitting")
        self.progress.setRange(0, source.progress.total)
        self.progress.setValue(source.progress.done)
        self.action.setVisible(state in ("fitting", "cancelled", "failed"))
        self.action.setText("Cancel" if state == "fitting" else "Fit the lens")
        self.status.setText("" if self.plain else _status(source))
        self.status.setVisible(bool(self.status.text()))

    def _cancel_or_fit(self) -> None:
        if self._source.state == "fitting":
            self._source.cancel()
        else:
            self._source.reset()


def _status(source: LensSource) -> str:
    if source.waits_for_reply:
        return "Fitting goes on when the reply ends."
    wordings = {
        "fitting": f"{source.progress}. This is done once for each model.",
        "cancelled": "Fitting was cancelled.",
        "failed": f"The lens could not be fitted. {source.problem}",
    }
    return wordings.get(source.state, source.problem)
