"""The context, each token tinted by the attention that it gets. Only the rows in view are painted."""

from bisect import bisect_left

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFontMetrics, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea

from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.attention.chart import ARROWS, draw_focus, show_tip
from tokenglass.ui.panels.attention.scene import Scene, share
from tokenglass.ui.panels.attention.shades import Shades
from tokenglass.ui.widgets.controls import CENTRE, styled
from tokenglass.ui.widgets.theme import Theme

_MARGIN = 2  # Room for outlines.
_NUMBERED_TOKENS = 24  # A sentence has room for a figure under each token.


class TintedContext(QAbstractScrollArea):
    key_picked = Signal(object)
    """An earlier token's position, or None for no token."""
    subject_picked = Signal(int)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        styled(self, "bare")
        self.setAccessibleName("The context, tinted by attention. Arrow keys pick a token; Enter looks from it")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setAutoFillBackground(False)
        self._theme = theme
        self._scene: Scene | None = None
        self._pieces: tuple[bytes, ...] = ()
        self._places: list[tuple[int, int, int]] = []  # Row, left edge and width.
        self._widths: dict[bytes, int] = {}
        theme.changed.connect(self._measure)
        self._measure()

    def show_scene(self, scene: Scene) -> None:
        old, self._scene = self._scene, scene
        if scene.subject.pieces != self._pieces:
            self._pieces = scene.subject.pieces
            self._flow()
        if old is None or (old.row, old.key) != (scene.row, scene.key):
            self._reveal()
        self.setAccessibleDescription(scene.spoken())
        self.viewport().update()

    def token_rect(self, position: int) -> QRect:
        row, left, width = self._places[position]
        top = _MARGIN + row * self._pitch - self.verticalScrollBar().value()
        return QRect(left, top, width, self._pitch - self._theme.px(4))

    def tip(self, position: int) -> str:
        scene = self._scene
        assert scene
        name = f"{scene.name(position)}, position {position:,}"
        if position > scene.query:
            return f"{name}\nIt comes after {scene.name(scene.query)}, so it cannot be seen. Click to move here."
        if not scene.weights[position]:
            return f"{name}\nIt has left the sliding window, so it cannot be seen ({scene.heads_text})."
        sink = "\nThe sink: left out of the colours, not of the numbers." * (position < scene.first_scaled)
        return f"{name}\n{share(scene.weights[position])} of the attention ({scene.heads_text}){sink}"

    def minimumSizeHint(self) -> QSize:
        return QSize(self._theme.px(120), self._theme.px(88))

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    @property
    def _numbered(self) -> bool:
        return len(self._pieces) <= _NUMBERED_TOKENS

    @property
    def _pitch(self) -> int:
        return self._theme.px(42 if self._numbered else 23)

    def _measure(self) -> None:
        self._font = self._theme.font("small", mono=True)
        self._widths.clear()
        self._flow()

    def _flow(self) -> None:
        px, metrics = self._theme.px, QFontMetrics(self._font)
        room, gap, pad, least = self.viewport().width() - 2 * _MARGIN, px(3), px(6), px(48) * self._numbered
        self._places = []
        row, left = 0, 0
        for piece in self._pieces:
            if piece not in self._widths:
                self._widths[piece] = metrics.horizontalAdvance(piece_label(piece))
            width = min(max(self._widths[piece] + pad, least), room)
            if left + width > room:
                row, left = row + 1, 0
            self._places.append((row, left + _MARGIN, width))
            left = room if piece.endswith(b"\n") and left else left + width + gap
        self._height = (row + 1) * self._pitch + _MARGIN
        self.setMinimumHeight(min(self._height, px(130 if self._numbered else 96)))
        self.setMaximumHeight(self._height)
        self._set_range()

    def _set_range(self) -> None:
        bar = self.verticalScrollBar()
        bar.setRange(0, max(self._height - self.viewport().height(), 0))
        bar.setPageStep(self.viewport().height())
        bar.setSingleStep(self._pitch)
        bar.setEnabled(bar.maximum() > 0)

    def _reveal(self) -> None:
        if scene := self._scene:
            position = min(scene.subject.position, len(self._pieces) - 1) if scene.key is None else scene.key
            bar, top = self.verticalScrollBar(), self._places[position][0] * self._pitch
            at_bottom = top + self._pitch + _MARGIN - self.viewport().height()
            # Attention goes backwards, so the room is given to what comes before the token.
            bar.setValue(at_bottom if scene.key is None else min(max(bar.value(), at_bottom), top))

    def _in_view(self) -> range:
        top = self.verticalScrollBar().value()
        rows = top // self._pitch, (top + self.viewport().height()) // self._pitch + 1
        return range(*(bisect_left(self._places, (row,)) for row in rows))

    def _at(self, point: QPoint) -> int | None:
        return next((position for position in self._in_view() if self.token_rect(position).contains(point)), None)

    def paintEvent(self, event: QPaintEvent) -> None:
        if scene := self._scene:
            shades = Shades(self._theme, scene.top)
            with QPainter(self.viewport()) as painter:
                draw_focus(self, painter, self.viewport().rect(), self._theme)
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                for position in self._in_view():
                    self._paint_token(painter, scene, shades, position)

    def _paint_token(self, painter: QPainter, scene: Scene, shades: Shades, position: int) -> None:
        theme, rect = self._theme, QRectF(self.token_rect(position))
        ink, figure = theme.colour("text"), share(scene.weights[position]) if position <= scene.query else ""
        seen = position <= scene.query and scene.weights[position] > 0
        if seen and position < scene.first_scaled:
            painter.setBrush(shades.off_scale())
        elif seen:
            painter.setBrush(shades.fill(float(scene.weights[position])))
            ink = shades.ink(float(scene.weights[position]))
        elif position == scene.subject.position:
            painter.setBrush(theme.colour("highlight"))
            figure = "next"
        else:
            painter.setBrush(Qt.BrushStyle.NoBrush)
            ink, figure = theme.colour("muted"), "unseen"
        painter.setPen(Qt.PenStyle.NoPen)
        if position == scene.key:
            painter.setPen(QPen(theme.colour("accent"), 2, Qt.PenStyle.DashLine))
        elif position == scene.query:
            painter.setPen(QPen(theme.colour("text"), 2))
        painter.drawRoundedRect(rect, theme.px(4), theme.px(4))
        painter.setPen(ink)
        if self._numbered:
            painter.setFont(theme.font("small"))
            painter.drawText(rect.adjusted(0, rect.height() / 2, 0, -2), CENTRE, figure)
            rect.adjust(0, 2, 0, -rect.height() / 2)
        painter.setFont(self._font)
        painter.drawText(rect, CENTRE, piece_label(self._pieces[position]))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._flow()
        self._set_range()
        self._reveal()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        scene, position = self._scene, self._at(event.position().toPoint())
        if scene and event.button() == Qt.MouseButton.LeftButton:
            if position is not None and position > scene.query:
                self.subject_picked.emit(position)
            else:
                self.key_picked.emit(None if position == scene.key else position)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if (position := self._at(event.position().toPoint())) is not None:
            self.subject_picked.emit(position)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        scene = self._scene
        if scene and (step := ARROWS.get(event.key(), (0, 0))[0]):
            self.key_picked.emit(scene.query if scene.key is None else min(max(scene.key + step, 0), scene.query))
        elif scene and scene.key is not None and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.subject_picked.emit(scene.key)
        elif event.key() in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete):
            self.key_picked.emit(None)
        else:
            super().keyPressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            position = self._at(event.pos())
            show_tip(self, event, "" if position is None else self.tip(position))
            return True
        return super().viewportEvent(event)
