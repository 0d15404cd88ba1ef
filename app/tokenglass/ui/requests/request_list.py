"""The sidebar's list of requests. It is there only while the server is on, or has had some."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QShowEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from tokenglass.server.exchange import Exchange
from tokenglass.ui.requests import words
from tokenglass.ui.requests.details import RequestDetails
from tokenglass.ui.state.serving import KEPT_REQUESTS
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import (
    LEFT,
    RIGHT,
    ElidedLabel,
    ToolButton,
    column,
    fitted,
    label,
    plain_tooltip,
    row,
    styled,
)

_ROW, _MOST_ROWS = 40, 5


class RequestList(QWidget):
    """The latest requests, newest first. A new one never moves the selection, nor opens anything."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._serving = workspace, workspace.serving
        self._listed: list[Exchange] = []
        self.address = ElidedLabel(look="small")
        self.clear = ToolButton(workspace.theme, "Forget these requests", self._serving.clear, icon="trash")
        self.empty = label("A program’s requests will appear here.", "small", wrap=True)
        self.list = styled(QListWidget(), "bare")
        self.list.setAccessibleName("Requests")
        self.list.setItemDelegate(_Rows(self))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setMouseTracking(True)
        self.list.viewport().setAutoFillBackground(False)
        for signal in (self.list.itemClicked, self.list.itemActivated):
            signal.connect(self._open)
        heading = label("Requests", "heading")
        heading.setToolTip(f"The last {KEPT_REQUESTS} are kept, in memory only.")
        self.empty.setContentsMargins(8, 0, 0, 8)
        self.setLayout(
            column(row(heading, self.address, self.clear, margins=(8, 0, 0, 0)), self.empty, self.list, spacing=2)
        )
        for changed in (self._serving.changed, self._serving.requests_changed, workspace.theme.changed):
            changed.connect(self._refresh)
        workspace.session.opened.connect(self.list.viewport().update)
        self.hide()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._list_requests()

    def _refresh(self) -> None:
        self.setVisible(bool(self._serving.url or self._serving.exchanges))
        if self.isVisible():
            self._list_requests()

    def _list_requests(self) -> None:
        serving, listed = self._serving, self._listed
        for place in reversed(range(len(listed))):
            if listed[place] not in serving.exchanges:
                del listed[place]
                self.list.takeItem(place)
        for exchange in serving.exchanges:
            if exchange not in listed:
                listed.insert(0, exchange)
                self.list.insertItem(0, words.title(exchange))
        for place, exchange in enumerate(listed):
            item, about = self.list.item(place), words.summary(exchange)
            if item.data(Qt.ItemDataRole.AccessibleDescriptionRole) != about:
                item.setText(words.title(exchange))
                item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, about)
                item.setToolTip(plain_tooltip(f"{about}\n{exchange.problem}".strip()))
        self.address.setText("● on" if serving.url else "off")
        self.address.setToolTip(serving.url)
        self.empty.setHidden(bool(listed))
        for widget in (self.list, self.clear):
            widget.setVisible(bool(listed))
        self.list.setMinimumHeight(self._workspace.theme.px(_ROW))
        self.list.setMaximumHeight(self._workspace.theme.px(_ROW) * min(max(len(listed), 1), _MOST_ROWS))

    def _open(self, item: QListWidgetItem) -> None:
        exchange = self._listed[self.list.row(item)]
        if exchange.conversation and exchange.conversation.root.children:
            self._serving.open(exchange)
        elif not any(dialog.isVisible() for dialog in self.findChildren(RequestDetails)):
            RequestDetails(self._workspace, exchange, self).open()

    def paint_row(self, painter: QPainter, rect: QRectF, place: int, state: QStyle.StateFlag) -> None:
        theme, exchange = self._workspace.theme, self._listed[place]
        px, is_open, has_focus = theme.px, exchange is self._serving.opened, QStyle.StateFlag.State_HasFocus in state
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if is_open or has_focus or QStyle.StateFlag.State_MouseOver in state:
            painter.setPen(theme.colour("accent") if has_focus and not is_open else Qt.GlobalColor.transparent)
            painter.setBrush(theme.colour("hover"))
            painter.drawRoundedRect(rect.adjusted(1, 1, -1, -1), px(6), px(6))
        top = rect.adjusted(px(8), px(3), -px(6), -rect.height() / 2 + px(1))
        bottom = top.translated(0, top.height() - px(1))
        painter.setFont(theme.font(bold=is_open))
        painter.setPen(theme.colour("text"))
        painter.drawText(top, LEFT, fitted(painter.fontMetrics(), [self.list.item(place).text()], int(top.width())))
        painter.setFont(theme.font("small"))
        painter.setPen(theme.colour("danger" if exchange.problem else "muted"))
        painter.drawText(bottom, RIGHT, exchange.outcome)
        room = int(bottom.width()) - painter.fontMetrics().horizontalAdvance(exchange.outcome) - px(8)
        names = [f"{words.clock(exchange)[:5]} {exchange.client}", exchange.client, exchange.client.partition(" ")[0]]
        painter.setPen(theme.colour("muted"))
        painter.drawText(bottom, LEFT, fitted(painter.fontMetrics(), names, room))

    def row_size(self) -> QSize:
        return QSize(1, self._workspace.theme.px(_ROW))


class _Rows(QStyledItemDelegate):
    def __init__(self, owner: RequestList) -> None:
        super().__init__(owner)
        self._owner = owner

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        painter.save()
        self._owner.paint_row(painter, QRectF(option.rect), index.row(), option.state)
        painter.restore()

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return self._owner.row_size()
