"""The heads' measured habits, as the panel names and marks them."""

from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from tokenglass.insight.heads import Habit, HeadScores
from tokenglass.ui.panels.attention.scene import rough_share


class Label(NamedTuple):
    mark: str
    title: str
    noun: str
    target: str
    """What such a head looks at."""


LABELS: dict[Habit, Label] = {
    "previous": Label("▲", "Previous token", "previous-token head", "the token just before"),
    "induction": Label("●", "Induction", "induction head", "the token that came next last time"),
    "sink": Label("–", "Sink", "sink head", "the first token"),
}
PROBE = "random tokens given twice"


def describe_habit(scores: HeadScores, layer: int, head: int) -> str:
    if habit := scores.habit(layer, head):
        label, score = LABELS[habit], rough_share(scores.of(habit)[layer, head])
        return f"{label.noun.capitalize()}: on {PROBE}, {score} of its attention goes to {label.target}."
    return f"No label: on {PROBE}, it shows none of these three habits strongly."


def paint_mark(painter: QPainter, habit: Habit, cell: QRectF, colour: QColor) -> None:
    """The shape of `Label.mark`. A cell is too small for a font's."""
    centre, radius = cell.center(), min(cell.width(), cell.height()) * 0.34
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    if habit == "previous":
        painter.drawPolygon([centre + QPointF(x, y) * radius for x, y in ((0, -1), (1.2, 1), (-1.2, 1))])
    elif habit == "induction":
        painter.drawEllipse(centre, radius, radius)
    else:
        painter.drawRect(QRectF(centre.x() - radius, round(centre.y() - 0.5), 2 * radius, 1))
