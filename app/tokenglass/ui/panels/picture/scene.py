"""The boards side by side, each magnifying a part of the one before it."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPen

from tokenglass.ui.panels.picture.feed_forward import draw_feed_forward
from tokenglass.ui.panels.picture.head import draw_head
from tokenglass.ui.panels.picture.layer import draw_layer
from tokenglass.ui.panels.picture.sketch import HEIGHT, WIDTH, Sketch
from tokenglass.ui.panels.picture.snapshot import Snapshot
from tokenglass.ui.panels.picture.whole import draw_whole, layer_row
from tokenglass.ui.widgets.theme import Theme

GAP = 56


def draw_boards(theme: Theme, shot: Snapshot, whole: Sketch | None = None) -> list[Sketch]:
    """The whole, one layer, and then one head or the feed-forward part. `whole` is one already drawn of this step."""
    boards = [whole or draw_whole(theme, shot)]
    boards[0].opening = layer_row(shot)
    if shot.neurons:
        boards.append(draw_layer(theme, shot, shot.neurons))
        if shot.looking:
            boards.append(draw_head(theme, shot, shot.looking))
        elif shot.pushes:
            boards.append(draw_feed_forward(theme, shot, shot.neurons, shot.pushes))
    return boards


def area(boards: range) -> QRectF:
    return QRectF(boards.start * (WIDTH + GAP), 0, len(boards) * (WIDTH + GAP) - GAP, HEIGHT)


def corner(board: int) -> QPointF:
    return QPointF(board * (WIDTH + GAP), 0)


def paint_boards(painter: QPainter, boards: Sequence[Sketch], shown: range) -> None:
    for index in shown:
        painter.save()
        painter.translate(corner(index))
        boards[index].paint(painter)
        painter.restore()


def paint_links(painter: QPainter, boards: Sequence[Sketch], shown: range) -> None:
    """A frame round each part that the next board magnifies, and a beam from there to that board."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for index in shown[:-1]:
        source, ink = boards[index].opening.translated(corner(index)), boards[index].ink("muted")
        start, end = corner(index).x() + WIDTH + 2, corner(index + 1).x() - 10
        beam = QLinearGradient(start, 0, end, 0)
        for place, alpha in ((0, 70), (1, 8)):
            beam.setColorAt(place, QColor(ink.red(), ink.green(), ink.blue(), alpha))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(beam)
        edges = (start, source.top()), (end, 0), (end, HEIGHT), (start, source.bottom())
        painter.drawPolygon([QPointF(*point) for point in edges])
        painter.setPen(QPen(ink, 1.2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(source, 3, 3)
