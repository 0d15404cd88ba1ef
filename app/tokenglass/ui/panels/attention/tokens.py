"""A token as the arcs and the context both show it: its tinted chip, its tooltip, and what clicks and keys do to it."""

from PySide6.QtCore import QObject, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen

from tokenglass.ui.panels.attention.scene import Scene, share
from tokenglass.ui.panels.attention.shades import Shades
from tokenglass.ui.panels.chart import ARROWS
from tokenglass.ui.widgets.theme import Theme

KEYS = "Arrow keys pick a token; Enter looks from it"


class TokenPicks(QObject):
    """Turns clicks and keys on tokens into choices."""

    key_picked = Signal(object)
    """An earlier token's position, or None for no token."""
    subject_picked = Signal(int)

    def click(self, scene: Scene | None, position: int | None, event: QMouseEvent) -> None:
        if scene is None or event.button() != Qt.MouseButton.LeftButton:
            return
        double = event.type() == QMouseEvent.Type.MouseButtonDblClick
        if position is not None and (double or position > scene.query):
            self.subject_picked.emit(position)
        else:
            self.key_picked.emit(None if position == scene.key else position)

    def press(self, scene: Scene | None, event: QKeyEvent) -> bool:
        """Whether the key was one of ours."""
        if scene and (step := ARROWS.get(event.key(), (0, 0))[0]):
            self.key_picked.emit(scene.query if scene.key is None else min(max(scene.key + step, 0), scene.query))
        elif scene and scene.key is not None and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.subject_picked.emit(scene.key)
        elif event.key() in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete):
            self.key_picked.emit(None)
        else:
            return False
        return True


def token_tip(scene: Scene, position: int) -> str:
    name = f"{scene.name(position)}, position {position:,}"
    if position > scene.query:
        return f"{name}\nIt comes after {scene.name(scene.query)}, so it cannot be seen. Click to move here."
    if not scene.weights[position]:
        return f"{name}\nIt has left the sliding window, so it cannot be seen ({scene.heads_text})."
    sink = "\nThe sink: left out of the colours, not of the numbers." * (position < scene.first_scaled)
    return f"{name}\n{share(scene.weights[position])} of the attention ({scene.heads_text}){sink}"


def paint_chip(painter: QPainter, theme: Theme, scene: Scene, position: int, rect: QRectF) -> QColor:
    """Paint a token's ground and outline, and give the colour to write on it."""
    shades, ink = Shades(theme, scene.top), theme.colour("text")
    if scene.sees(position) and position < scene.first_scaled:
        painter.setBrush(shades.off_scale())
    elif scene.sees(position):
        painter.setBrush(shades.fill(float(scene.weights[position])))
        ink = shades.ink(float(scene.weights[position]))
    elif position == scene.subject.position:
        painter.setBrush(theme.colour("highlight"))
    else:
        painter.setBrush(Qt.BrushStyle.NoBrush)
        ink = theme.colour("muted")
    painter.setPen(Qt.PenStyle.NoPen)
    if position == scene.key:
        painter.setPen(QPen(theme.colour("accent"), 2, Qt.PenStyle.DashLine))
    elif position == scene.query:
        painter.setPen(QPen(theme.colour("text"), 2))
    painter.drawRoundedRect(rect, theme.px(4), theme.px(4))
    return ink
