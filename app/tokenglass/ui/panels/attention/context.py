"""The context, each token tinted by the attention that it gets. Only the rows in view are painted."""

from bisect import bisect_left

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QFontMetrics, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea

from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.attention.chart import draw_focus, show_tip
from tokenglass.ui.panels.attention.scene import Scene, share
from tokenglass.ui.panels.attention.tokens import KEYS, TokenPicks, paint_chip, token_tip
from tokenglass.ui.widgets.controls import CENTRE, styled
from tokenglass.ui.widgets.theme import Theme

_MARGIN = 2  # Room for outlines.
_NUMBERED_TOKENS = 24  # A sentence has room for a figure under each token.


class TintedContext(QAbstractScrollArea):
    def __init__(self, theme: Theme, picks: TokenPicks) -> None:
        super().__init__()
        styled(self, "bare")
        self.setAccessibleName(f"The context, tinted by attention. {KEYS}")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setAutoFillBackground(False)
        self._theme, self._picks = theme, picks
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
        assert self._scene
        return token_tip(self._scene, position)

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
            with QPainter(self.viewport()) as painter:
                draw_focus(self, painter, self.viewport().rect(), self._theme)
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                for position in self._in_view():
                    self._paint_token(painter, scene, position)

    def _paint_token(self, painter: QPainter, scene: Scene, position: int) -> None:
        theme, rect = self._theme, QRectF(self.token_rect(position))
        painter.setPen(paint_chip(painter, theme, scene, position, rect))
        figure = "next" if scene.query < position == scene.subject.position else "unseen"
        if scene.sees(position):
            figure = share(scene.weights[position])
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
        self._picks.click(self._scene, self._at(event.position().toPoint()), event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self._picks.press(self._scene, event):
            super().keyPressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            position = self._at(event.pos())
            show_tip(self, event, "" if position is None else self.tip(position))
            return True
        return super().viewportEvent(event)
