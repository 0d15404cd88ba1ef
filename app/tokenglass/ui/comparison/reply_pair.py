"""Two replies or branches side by side, with their first difference marked."""

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QPaintEvent, QShowEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QListView,
    QScrollArea,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QWidget,
)

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.difference import Mark, compare, describe_settings, explain_difference, labelled_replies
from tokenglass.model.changes import describe
from tokenglass.ui.richtext.view import MessageText
from tokenglass.ui.widgets.controls import STRETCH, ElidedLabel, button, column, frame, label, row, styled
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import precision_text

# A branch can hold a thousand messages, and each one shown is a widget.
_PAGE = 12
_ROLES = {"user": "You", "assistant": "Reply", "system": "System"}
_END = "[end]"


class ReplyPair(QWidget):
    """Two replies side by side, with their first difference marked.

    It offers the replies that the conversation has when it is made.
    """

    def __init__(self, theme: Theme, conversation: Conversation, left: Node, right: Node) -> None:
        super().__init__()
        self._theme = theme
        self.setAccessibleName("Compare two replies")
        replies = labelled_replies(conversation)
        self.left, self.right = _Side(theme, "Left", replies, left), _Side(theme, "Right", replies, right)
        self.verdict, self.details = label(look="heading", wrap=True), label(wrap=True)
        self.details.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._shared = label(look="small")
        self._notice = frame(column(self.verdict, self.details, spacing=2), "notice")
        self._sides = row(self.left, self.right)
        self._layout = column(self._notice, self._sides, self._shared)
        self._layout.setStretch(1, 1)
        self.setLayout(self._layout)
        for side in (self.left, self.right):
            side.picker.currentIndexChanged.connect(self._compare)
        theme.changed.connect(self._restyle)
        self._restyle()

    def _restyle(self) -> None:
        px = self._theme.px
        self._layout.setSpacing(px(12))
        self._sides.setSpacing(px(12))
        self._notice.setContentsMargins(px(12), px(8), px(12), px(8))
        self._compare()

    def _compare(self) -> None:
        comparison = compare(self.left.node, self.right.node)
        difference = comparison.difference
        verdict, details = explain_difference(comparison)
        self.verdict.setText(verdict)
        self.details.setText(details)
        count = comparison.shared
        shared = f"Both follow the same {count:,} messages." if count > 1 else "Both follow the same message."
        self._shared.setText(shared if count else "The two part at the first message.")
        marked = difference.message if difference else 0
        self.left.show_branch(comparison.left, marked, difference.left if difference else None)
        self.right.show_branch(comparison.right, marked, difference.right if difference else None)


class _Picker(QComboBox):
    """A combo box for long labels, and for a thousand of them."""

    def __init__(self, theme: Theme, labels: list[str]) -> None:
        super().__init__()
        self._theme = theme
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(16)
        self.setMaxVisibleItems(14)
        self.setView(QListView(self, uniformItemSizes=True))
        self.view().setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        theme.changed.connect(self._restyle)
        self._restyle()
        self.addItems(labels)

    def _restyle(self) -> None:
        px = self._theme.px
        surface, border, hover, text = (self._theme.colour(n).name() for n in ("surface", "border", "hover", "text"))
        # A list that drops down scrolls; the platform's own menu would grow as tall as the screen.
        self.setStyleSheet(
            f"QComboBox {{ combobox-popup: 0; padding: {px(5)}px {px(8)}px; }}"
            f"QListView {{ background: {surface}; border: 1px solid {border}; }}"
            f"QListView::item {{ height: {px(28)}px; padding: 0 {px(4)}px; }}"
            f"QListView::item:selected {{ background: {hover}; color: {text}; }}"
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        """Qt would cut the label in mid-letter."""
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        box, field = QStyle.ComplexControl.CC_ComboBox, QStyle.SubControl.SC_ComboBoxEditField
        width = self.style().subControlRect(box, option, field, self).width() - 2
        option.currentText = self.fontMetrics().elidedText(option.currentText, Qt.TextElideMode.ElideRight, width)
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(box, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)


class _Side(QFrame):
    """A picker, the branch that leads to the picked reply, and that reply's settings."""

    def __init__(self, theme: Theme, name: str, replies: list[tuple[Node, str]], node: Node) -> None:
        super().__init__()
        styled(self, "card")
        self._theme, self._name = theme, name
        if all(reply is not node for reply, _ in replies):
            replies = [*replies, (node, " ".join(node.text[:80].split()))]
        self._nodes = [reply for reply, _ in replies]
        self._branch: list[Node] = []
        self._marked = 0
        self._mark: Mark | None = None
        self.texts: list[MessageText] = []

        self.picker = _Picker(theme, [text for _, text in replies])
        self.picker.setAccessibleName(f"{name} reply")
        self.picker.setCurrentIndex(self._nodes.index(node))
        self._scroll = styled(QScrollArea(), "bare")
        self._scroll.setAccessibleName(f"{name} branch")
        self._scroll.setWidgetResizable(True)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._following = False
        self._scroll.verticalScrollBar().rangeChanged.connect(self._reveal, Qt.ConnectionType.QueuedConnection)
        self._scroll.verticalScrollBar().actionTriggered.connect(self._stop_following)
        self._messages = column()
        self.more = button("", self._add_page, "pill")
        self.more.clicked.connect(self._stop_following)
        self._page = frame(column(self._messages, row(self.more, STRETCH), STRETCH), "surface")
        self._scroll.setWidget(self._page)
        self.settings = label(look="small", wrap=True)
        self.settings.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._model = ElidedLabel(look="small")
        self._layout = column(
            self.picker, self._scroll, styled(QFrame(), "rule"), column(self.settings, self._model, spacing=2)
        )
        self._layout.setStretch(1, 1)
        self.setLayout(self._layout)

    @property
    def node(self) -> Node:
        return self._nodes[self.picker.currentIndex()]

    def show_branch(self, branch: list[Node], marked: int, mark: Mark | None) -> None:
        """`mark` is in message number `marked` of the branch."""
        self._branch, self._marked, self._mark = branch, marked, mark
        self._restyle()
        while (item := self._messages.takeAt(0)) is not None:
            if widget := item.widget():
                widget.hide()
                widget.deleteLater()
        self.texts = []
        self._add_page()
        reply = self.node.reply
        self.settings.setText(describe_settings(self.node))
        self._model.setText(
            f"{reply.model.title} · {precision_text(reply.model.precision)} · {len(reply.ids):,} tokens"
            if reply
            else ""
        )
        self._reveal_soon()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._reveal_soon()

    def _restyle(self) -> None:
        px = self._theme.px
        self._layout.setContentsMargins(px(12), px(12), px(12), px(12))
        self._layout.setSpacing(px(12))
        self._messages.setSpacing(px(12))

    def _add_page(self) -> None:
        end = max(len(self.texts) + _PAGE, self._marked + 1)
        for node in self._branch[len(self.texts) : end]:
            self._add_message(node, self._mark if len(self.texts) == self._marked else None)
        waiting = len(self._branch) - len(self.texts)
        self.more.setText(f"Show more ({waiting:,} left)")
        self.more.setVisible(waiting > 0)

    def _add_message(self, node: Node, mark: Mark | None) -> None:
        role, text, span = _ROLES.get(node.role, node.role), node.brief, mark.span if mark else None
        if node.reply:
            role = f"{role} from {node.reply.model.title}"
        if span and span[0] == span[1]:  # An ending has no text to mark.
            text, span = f"{text} {_END}", (len(text) + 1, len(text) + 1 + len(_END))
        view = styled(MessageText(self._theme.text_style()), "reading")
        view.setAccessibleName(f"{self._name}: {role}")
        view.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        view.set_plain(text)
        view.set_highlight(span)
        self.texts.append(view)
        changes = node.reply.changes if node.reply else ()
        notes = [label(f"Changed model: {describe(changes)}.", "changed", wrap=True)] if changes else []
        self._messages.addWidget(frame(column(ElidedLabel(role, "small"), *notes, view, spacing=self._theme.px(4))))

    def _reveal_soon(self) -> None:
        # A long text's height grows over many rounds of events. The mark is followed until the reader scrolls.
        self._following = True
        QTimer.singleShot(0, self, self._reveal)

    def _stop_following(self) -> None:
        self._following = False

    def _reveal(self) -> None:
        if not self._following:
            return
        top = 0
        if self._mark and (rect := self.texts[self._marked].highlight_rect()):
            top = self.texts[self._marked].mapTo(self._page, QPoint(0, rect.top())).y()
        self._scroll.verticalScrollBar().setValue(top - self._scroll.viewport().height() // 2)
