"""What stands under the picture: a sentence on the part that is picked, and what can be done with it."""

import math

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenglass.model.changes import Changes
from tokenglass.ui.panels.picture.sketch import Part
from tokenglass.ui.panels.picture.snapshot import Zoom
from tokenglass.ui.widgets.controls import ElidedLabel, button, column, label, plain_tooltip, row

_MOST_LINES, _ROOMY_CHARACTERS = 4, 72
ABOUT = {
    Zoom.WHOLE: "A token becomes a vector, the residual stream. Every layer adds to it, and the result gives "
    "a logit for each token that could come next.",
    Zoom.LAYER: "Attention brings in what it finds at earlier tokens. The feed-forward part then works on the result.",
    Zoom.HEAD: "The better a key matches the query, the more of its value is passed on. "
    "That is where a head looks, not what mattered.",
    Zoom.FEED_FORWARD: "These pushes are direct, and later layers can undo them. Few neurons have one clear meaning.",
}


class Details(QWidget):
    """Its height never changes with its words, since that would move the picture under the pointer."""

    def __init__(self) -> None:
        super().__init__()
        self.name, self.text = ElidedLabel(look="heading"), label(look="small", wrap=True)
        self.text.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.enter, self.open, self.switch, self.vocabulary = (
            button(name, lambda: None, "pill") for name in ("Zoom in", "Open its panel", "Switch off", "All tokens")
        )
        self.vocabulary.setCheckable(True)
        self.vocabulary.setToolTip("Search the whole vocabulary for the tokens that each neuron pushes up")
        actions = row(self.name, self.vocabulary, self.enter, self.open, self.switch, spacing=4)
        self.setLayout(column(actions, self.text, spacing=2))

    def sizeHint(self) -> QSize:
        metrics = self.text.fontMetrics()
        lines = min(math.ceil(metrics.horizontalAdvance(ABOUT[Zoom.WHOLE]) * 1.05 / max(self.width(), 1)), _MOST_LINES)
        return QSize(1, self.enter.sizeHint().height() + lines * metrics.lineSpacing() + 3)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.updateGeometry()

    def hasHeightForWidth(self) -> bool:
        return False

    def show_part(self, part: Part | None, zoom: Zoom, changes: Changes, *, late: bool) -> None:
        """`late` offers the whole vocabulary."""
        self.name.setText(*([part.name] if part else ["Click a part, or double-click to zoom in", "Click a part"]))
        self.text.setText(part.text if part else ABOUT[zoom])
        self.text.setToolTip(plain_tooltip(self.text.text()))
        self.vocabulary.setVisible(late)
        self.enter.setVisible(bool(part and part.inside))
        self.open.setVisible(part is not None)
        self.switch.setVisible(bool(part and part.component))
        narrow = self.width() < _ROOMY_CHARACTERS * self.text.fontMetrics().averageCharWidth()
        if part:
            self.open.setText("Open" if narrow else f"Open {part.panel}")
            self.open.setToolTip(f"Open the {part.panel} panel")
        if part and part.component:
            verb, whole = "Switch on" if part.component in changes.off else "Switch off", part.component.name
            self.switch.setText(verb if narrow or whole == part.name.lower() else f"{verb} {whole.split()[0]}")
            self.switch.setToolTip(f"{verb} {whole}")
