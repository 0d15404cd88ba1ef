"""Tints that a panel or a search paints on the chat's messages."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor

from tokenglass.chat.conversation import Node

Tint = tuple[int, int, QColor]


class Marks(QObject):
    """Only one painter's tints show at a time: those of the last that has any."""

    changed = Signal()
    wanted = Signal(object, object)
    """Scroll to a span of a message."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._painters: dict[str, Mapping[Node, Sequence[Tint]]] = {}

    def paint(self, painter: str, tints: Mapping[Node, Sequence[Tint]]) -> None:
        if tints != self._painters.get(painter, {}):
            self._painters.pop(painter, None)
            if tints:
                self._painters[painter] = tints
            self.changed.emit()

    def on(self, node: Node) -> Sequence[Tint]:
        return next((tints.get(node, ()) for tints in reversed(self._painters.values())), ())


def layered(above: Sequence[Tint], below: Sequence[Tint]) -> list[Tint]:
    """Tints may not overlap, so one from `below` shows only if none from `above` touches it."""
    clear = [tint for tint in below if not any(start < tint[1] and tint[0] < end for start, end, _ in above)]
    return [*above, *clear]
