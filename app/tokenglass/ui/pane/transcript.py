"""The messages of the shown branch. Only the latest ones have widgets, so a long chat opens like a short one."""

from PySide6.QtCore import QEvent, QRect, Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from tokenglass.chat.conversation import Node
from tokenglass.chat.positions import Positions
from tokenglass.text.alignment import Span
from tokenglass.ui.pane.cards import Card, QuestionCard
from tokenglass.ui.pane.reply_card import ReplyCard
from tokenglass.ui.pane.token_pointer import TokenPointer
from tokenglass.ui.panels.panel import add_token_keys
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import (
    STRETCH,
    ToolButton,
    announce,
    column,
    frame,
    label,
    row,
    steady_scroll_bar,
    styled,
)
from tokenglass.ui.widgets.wording import counted

PAGE = 10
READING_WIDTH = 760
_SCREEN_CHARACTERS = 1600


def centred(widget: QWidget, margins: tuple[int, int, int, int]) -> QWidget:
    """Gives `widget` all the width up to its maximum, and shares the rest between the two sides."""
    layout = row(STRETCH, widget, STRETCH, spacing=0, margins=margins)
    layout.setStretch(1, 1000)
    return frame(layout, "surface")


def _first_shown(path: list[Node]) -> int:
    """A long chat starts with its last page, or with fewer turns if they already fill more than a screen."""
    first = max(len(path) - PAGE, 0)
    while 0 < first < len(path) - 4 and sum(len(node.text) for node in path[first + 2 :]) > _SCREEN_CHARACTERS:
        first += 2
    return first


class Transcript(QScrollArea):
    """The messages of the shown branch. It follows a growing reply only while it is scrolled to the end."""

    compare_requested = Signal(object)
    edit_ended = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "bare")
        self.setAccessibleName("Transcript")
        self.setWidgetResizable(True)
        steady_scroll_bar(self)
        self._workspace, self._session = workspace, workspace.session
        self.cards: dict[Node, Card] = {}
        self._first = 0
        self._asked_back_to: int | None = None  # The oldest message that the reader has asked for.
        self._below: int | None = 0  # The distance to keep from the end as the content grows, if any.
        self._edits: dict[str, str] = {}  # Unsent edits of messages that are out of sight, by the message's ID.
        self._marked: Card | None = None
        self._focus: Focus | None = None
        self._sought: tuple[Node, Span] | None = None  # What to scroll to, once its message has a card.
        self._next_page = QTimer(self, singleShot=True, interval=1)
        self._next_page.timeout.connect(self._seek)
        self.pointer = TokenPointer(workspace, self)
        self.earlier = ToolButton(workspace.theme, "", self.show_earlier)
        self.dropped = label(look="small", wrap=True)
        self.dropped.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._boundary = frame(column(self.dropped, margins=(8, 6, 8, 6)), "notice")
        self._list = column(spacing=12)
        self._page = frame(column(row(STRETCH, self.earlier, STRETCH), self._list, STRETCH))
        self.setWidget(centred(self._page, (20, 12, 8, 12)))

        bar = self.verticalScrollBar()
        bar.rangeChanged.connect(self._hold_place)
        bar.actionTriggered.connect(self._scrolled)
        self._session.opened.connect(self._follow)
        self._session.starting.connect(self._follow)
        self._session.path_changed.connect(self._rebuild)
        self._session.advanced.connect(self._advance)
        workspace.view_changed.connect(self._rebuild)
        workspace.host.changed.connect(self._rebuild)
        workspace.theme.changed.connect(self._zoom)
        workspace.selection.changed.connect(self._mark)
        workspace.marks.changed.connect(self._show_marks)
        workspace.marks.wanted.connect(self.scroll_to)
        bar.valueChanged.connect(self.pointer.put_away)
        add_token_keys(self, workspace.selection)
        self._zoom()
        self._rebuild()

    def show_earlier(self) -> None:
        bar = self.verticalScrollBar()
        self._below = bar.maximum() - bar.value()
        self._asked_back_to = max(self._first - PAGE, 0)
        self._rebuild()

    def edit(self, node: Node) -> None:
        if node in self.cards:
            self.cards[node].start_editing()
            self.ensureWidgetVisible(self.cards[node])

    def scroll_to(self, node: Node, span: Span) -> None:
        self._sought = node, span
        self._next_page.start()

    def _follow(self) -> None:
        """Go to the end, and let the widgets of older messages go at the next rebuild."""
        self._asked_back_to, self._below, self._sought = None, 0, None
        self._hold_place()

    def _hold_place(self) -> None:
        if self._below is not None:
            self.verticalScrollBar().setValue(self.verticalScrollBar().maximum() - self._below)

    def _scrolled(self) -> None:
        bar = self.verticalScrollBar()
        self._below = 0 if bar.sliderPosition() >= bar.maximum() else None
        if bar.sliderPosition() == 0 and self._first and not bar.isSliderDown():
            QTimer.singleShot(0, self, self.show_earlier)

    def _zoom(self) -> None:
        self._page.setMaximumWidth(self._workspace.theme.px(READING_WIDTH))

    def _rebuild(self) -> None:
        path = self._session.conversation.path()
        latest = _first_shown(path)
        self._first = latest if self._asked_back_to is None else min(self._asked_back_to, latest)
        wanted = path[self._first :]
        switch = next((card for card in self.cards.values() if card.previous.hasFocus() or card.next.hasFocus()), None)
        forwards = bool(switch and switch.next.hasFocus())
        for node in set(self.cards) - set(wanted):
            self._remove(self.cards.pop(node))
        self._list.removeWidget(self._boundary)
        for place, node in enumerate(wanted):
            if node not in self.cards:
                self.cards[node] = self._card(node)
                self._list.insertWidget(place, self.cards[node])
                if node.id in self._edits:
                    self.cards[node].start_editing(self._edits.pop(node.id))
            self.cards[node].refresh()
            self.cards[node].show_marks()
            if switch and switch.node.parent is node.parent:
                self.cards[node].focus_switch(forwards)
        self.earlier.setVisible(self._first > 0)
        self.earlier.setText(f"Show earlier messages ({self._first:,})")

        dropped = next((node.reply.prompt.dropped for node in reversed(path) if node.reply), 0)
        self.dropped.setText(f"The oldest {counted(dropped, 'message')} left the prompt to fit the context.")
        self._list.insertWidget(max(dropped - self._first, 0), self._boundary)
        self._boundary.setVisible(dropped > 0)
        self._mark()

    def _card(self, node: Node) -> Card:
        card = (ReplyCard if node.role == "assistant" else QuestionCard)(self._workspace, node)
        self.pointer.watch(card)
        card.edit_cancelled.connect(self.edit_ended)
        if isinstance(card, ReplyCard):
            card.compare_requested.connect(self.compare_requested)
        return card

    def _remove(self, card: Card) -> None:
        if edit := card.unsent_edit():
            self._edits[card.node.id] = edit
        if card is self._marked:
            self._marked = None
        if (focused := QApplication.focusWidget()) and card.isAncestorOf(focused):
            self.setFocus()  # Qt would pass the focus to the next widget, and scroll there.
            if card.editor.isAncestorOf(focused):
                self.edit_ended.emit()
        self._list.removeWidget(card)
        card.hide()
        card.deleteLater()

    def _advance(self, node: Node) -> None:
        if node in self.cards:
            self.cards[node].refresh()
            if not self._session.running(node):
                announce(self, f"Reply: {node.text}")
            if self._below:  # A distance from the end was for rows added above. It would drag the view along now.
                self._below = None

    def _show_marks(self) -> None:
        for card in self.cards.values():
            card.show_marks()

    def _mark(self) -> None:
        """The token that the panels explain is always marked, but only one that the user selected is scrolled to."""
        selection = self._workspace.selection
        focus = selection.selected or (selection.focus if self._workspace.panels_shown else None)
        place = _place(selection.positions, focus) if focus and selection.positions else None
        moved, self._focus = focus != self._focus, focus
        card = self.cards.get(place[0]) if place else None
        if self._marked and self._marked is not card:
            self._marked.text.set_highlight(None)
        if card and place and (moved or card is not self._marked):
            card.text.set_highlight(place[1])
        if place and moved and selection.selected:
            self.scroll_to(*place)
        self._marked = card

    def _seek(self) -> None:
        """A chat can hold hundreds of messages, so those down to the one that is sought come a page at a time."""
        if self._sought is None:
            return
        node, span = self._sought
        if node not in self.cards and self._first and node in self._session.conversation.path():
            self.show_earlier()
            self._next_page.start()
            return
        self._sought, content = None, self.widget()
        if node in self.cards and content:
            text = self.cards[node].text
            text.reveal(span)
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
            rect = text.span_rect(span) or QRect(0, 0, 1, 1)
            self.ensureVisible(0, text.mapTo(content, rect.center()).y(), 0, min(2 * rect.height(), self.height() // 2))
            self._below = None  # A growing reply must not carry it out of sight.


def _place(positions: Positions, focus: Focus) -> tuple[Node, Span] | None:
    place = positions.locate(focus.position)
    if place and focus.length > 1 and (last := positions.locate(focus.position + focus.length - 1)):
        return place[0], (place[1][0], last[1][1])
    reasoning = focus.reply.reasoning(focus.node.text) if place and focus.why != "selected" else None
    return None if place and reasoning and place[1][0] <= reasoning.end else place  # A mark would unfold it.
