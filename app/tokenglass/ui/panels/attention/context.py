"""The context, each token tinted by the attention that it gets."""

from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QResizeEvent

from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.attention.scene import Scene, share
from tokenglass.ui.panels.attention.tokens import KEYS, TokenPicks, paint_chip, token_tip
from tokenglass.ui.panels.chart import describe
from tokenglass.ui.panels.token_rows import MARGIN, TokenRows
from tokenglass.ui.widgets.controls import CENTRE
from tokenglass.ui.widgets.theme import Theme

_NUMBERED_TOKENS = 24  # A sentence has room for a figure under each token.


class TintedContext(TokenRows):
    def __init__(self, theme: Theme, picks: TokenPicks) -> None:
        super().__init__(theme, f"The context, tinted by attention. {KEYS}")
        self._picks = picks
        self._scene: Scene | None = None
        self._pieces: tuple[bytes, ...] = ()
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
        describe(self, scene.spoken())
        self.viewport().update()

    def tip(self, index: int) -> str:
        assert self._scene
        return token_tip(self._scene, index)

    def minimumSizeHint(self) -> QSize:
        return QSize(self.theme.px(120), self.theme.px(88))

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    @property
    def _numbered(self) -> bool:
        return len(self._pieces) <= _NUMBERED_TOKENS

    @property
    def pitch(self) -> int:
        return self.theme.px(42 if self._numbered else 23)

    def _measure(self) -> None:
        self._font = self.theme.font("small", mono=True)
        self._widths.clear()
        self._flow()

    def _flow(self) -> None:
        px, metrics = self.theme.px, QFontMetrics(self._font)
        room, gap, pad, least = self.viewport().width() - 2 * MARGIN, px(3), px(6), px(48) * self._numbered
        self.places = []
        row, left = 0, 0
        for piece in self._pieces:
            if piece not in self._widths:
                self._widths[piece] = metrics.horizontalAdvance(piece_label(piece))
            width = min(max(self._widths[piece] + pad, least), room)
            if left + width > room:
                row, left = row + 1, 0
            self.places.append((row, left + MARGIN, width))
            left = room if piece.endswith(b"\n") and left else left + width + gap
        self.setMinimumHeight(min(self.content_height, px(130 if self._numbered else 96)))
        self.setMaximumHeight(self.content_height)
        self.fit_scroll_bar()

    def _reveal(self) -> None:
        if (scene := self._scene) and scene.key is not None:
            self.reveal(scene.key)
        elif scene:
            self.verticalScrollBar().setValue(0)  # Attention goes backwards, so what comes before gets the room.
            self.reveal(min(scene.subject.position, len(self._pieces) - 1))

    def paint_token(self, painter: QPainter, index: int) -> None:
        theme, scene, rect = self.theme, self._scene, QRectF(self.token_rect(index))
        assert scene
        painter.setPen(paint_chip(painter, theme, scene, index, rect))
        figure = "next" if scene.query < index == scene.subject.position else "unseen"
        if scene.sees(index):
            figure = share(scene.weights[index])
        if self._numbered:
            painter.setFont(theme.font("small"))
            painter.drawText(rect.adjusted(0, rect.height() / 2, 0, -2), CENTRE, figure)
            rect.adjust(0, 2, 0, -rect.height() / 2)
        painter.setFont(self._font)
        painter.drawText(rect, CENTRE, piece_label(self._pieces[index]))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._flow()
        self.fit_scroll_bar()
        self._reveal()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._picks.click(self._scene, self.token_at(event.position().toPoint()), event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self._picks.press(self._scene, event):
            super().keyPressEvent(event)
