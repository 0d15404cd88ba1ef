"""The colour scale that every view of attention shares, and its legend."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QBrush, QColor, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenglass.ui.panels.attention.scene import share
from tokenglass.ui.widgets.theme import Theme


class Shades:
    """The colour scale of attention weights. Linear, from a faint ground at 0 to the attention colour at `top`."""

    def __init__(self, theme: Theme, top: float) -> None:
        self._theme, self._top = theme, max(top, 1e-30)
        ground, full = theme.colour("raised" if theme.dark else "window"), theme.colour("attention")
        self._ends = (ground.red(), full.red()), (ground.green(), full.green()), (ground.blue(), full.blue())

    def fill(self, weight: float) -> QColor:
        level = min(weight / self._top, 1)
        red, green, blue = (round(low + (high - low) * level) for low, high in self._ends)
        return QColor(red, green, blue)

    def ink(self, weight: float) -> QColor:
        """Whichever text colour has more contrast with the fill."""
        return self._theme.colour("on_accent" if weight / self._top > (0.55 if self._theme.dark else 0.78) else "text")

    def off_scale(self) -> QBrush:
        """Hatching, so that the sink does not pass for a token that gets nothing."""
        colour = self._theme.colour("faint")
        colour.setAlphaF(0.7)
        return QBrush(colour, Qt.BrushStyle.BDiagPattern)


class Legend(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme, self.top = theme, 1.0
        self.setAccessibleName("Colour scale")
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        theme.changed.connect(self.updateGeometry)

    def show_top(self, top: float) -> None:
        self.top = top
        self.setAccessibleDescription(f"From 0 to {share(top)}")
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(self._theme.px(112), self._theme.px(18))

    def paintEvent(self, event: QPaintEvent) -> None:
        px, shades = self._theme.px, Shades(self._theme, 1)
        ramp = QRectF(px(12), (self.height() - px(8)) / 2, px(50), px(8))
        gradient = QLinearGradient(ramp.topLeft(), ramp.topRight())
        gradient.setStops([(0, shades.fill(0)), (1, shades.fill(1))])
        with QPainter(self) as painter:
            painter.fillRect(ramp, gradient)
            painter.setFont(self._theme.font("small"))
            painter.setPen(self._theme.colour("muted"))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, "0")
            painter.drawText(self.rect().adjusted(px(67), 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, share(self.top))
