"""The setting that limits how many tokens any model keeps in view."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from tokenglass.model.loaded import Model
from tokenglass.progress import size_text
from tokenglass.ui.widgets.controls import STRETCH, column, label, row

_LIMITS = {1024, 2048, 4096, 8192, 16384}
_ABOUT = "When a chat outgrows it, the oldest messages are left out. A shorter context is faster and takes less memory."


class ContextLength(QWidget):
    """A choice of limits, with what the loaded model's context costs. A `limit` of None is the model's own."""

    picked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.limits, self.about = QComboBox(), label(look="small", wrap=True)
        self.limits.setAccessibleName("Context length")
        self.limits.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.about.setMinimumWidth(1)
        self.setLayout(column(row(label("Context length", "heading"), STRETCH, self.limits), self.about, spacing=4))
        self.limits.activated.connect(self.picked)

    @property
    def limit(self) -> int | None:
        return self.limits.currentData() or None

    def offer(self, chosen: int | None) -> None:
        """settings.json may hold a limit that is not one of the usual ones."""
        self.limits.clear()
        self.limits.addItem("The model’s own", 0)
        for limit in sorted(_LIMITS | {chosen} if chosen else _LIMITS):
            self.limits.addItem(f"Up to {limit:,} tokens", limit)
        self.limits.setCurrentIndex(self.limits.findData(chosen or 0))

    def describe(self, model: Model | None) -> None:
        now = f" {model.info.title} now has {model.info.context:,} tokens" if model else ""
        if model and (cost := model.info.context * model.decoder.cache_bytes_per_token):
            now += f", which take {size_text(cost)} when they are all in use"
        self.about.setText(_ABOUT + now + "." * bool(now))
