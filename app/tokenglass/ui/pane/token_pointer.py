"""Shows that a reply's words can be clicked: odds on hover and, with no panel open, candidates on a click."""

from functools import partial

from PySide6.QtCore import QObject, QPoint, QRect, Qt, QTimer
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QFrame, QWidget

from tokenglass.chat.positions import token_at
from tokenglass.ui.pane.cards import Card
from tokenglass.ui.panels.odds_chart import OddsChart
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, label, row, styled
from tokenglass.ui.widgets.wording import percent, quoted

_HINT_MILLISECONDS = 250


class TokenPointer(QObject):
    """The `hint` lies over `area`, which holds the cards."""

    def __init__(self, workspace: Workspace, area: QWidget) -> None:
        super().__init__(area)
        self._workspace, self._area = workspace, area
        self.popover: CandidatesPopover | None = None
        self.hint = label(look="hint")
        self.hint.setParent(area)
        self.hint.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hint.hide()
        self._resting = QTimer(self, singleShot=True, interval=_HINT_MILLISECONDS)
        self._resting.timeout.connect(self.hint.show)
        workspace.session.path_changed.connect(self.put_away)

    def watch(self, card: Card) -> None:
        card.text.pointed.connect(partial(self._point, card))
        card.text.clicked.connect(partial(self._click, card))

    def put_away(self) -> None:
        self._resting.stop()
        self.hint.hide()

    def _point(self, card: Card, character: int) -> None:
        reply = card.node.reply
        if character < 0 or not (reply and reply.ids):
            card.text.set_hover(None)
            self.put_away()
            return
        spans = reply.spans()
        index = token_at(spans, character)
        record = reply.records[index]
        card.text.set_hover(spans[index])
        if box := card.text.span_rect(spans[index]):
            what = "chosen by you" if record.forced else "click for the other candidates"
            self.hint.setText(f"{percent(max(record.chosen.p_model, 1e-30))} likely · {what}")
            self.hint.adjustSize()
            self._place_hint(box.translated(card.text.mapTo(self._area, QPoint())))
            if self.hint.isHidden():
                self._resting.start()

    def _place_hint(self, word: QRect) -> None:
        size, gap = self.hint.size(), self._workspace.theme.px(4)
        x = max(min(word.center().x() - size.width() // 2, self._area.width() - size.width()), 0)
        above = word.top() - size.height() - gap
        self.hint.move(x, above if above >= 0 else word.bottom() + gap)
        self.hint.raise_()

    def _click(self, card: Card, character: int) -> None:
        self.put_away()
        focus = self._workspace.selection.selected
        if not self._workspace.panels_shown and focus and focus.reply.record_at(focus.position):
            box = card.text.span_rect((character, character + 1)) or QRect()
            self.popover = self.popover or CandidatesPopover(self._workspace, self._area)
            self.popover.open_at(box.translated(card.text.mapToGlobal(QPoint())))


class CandidatesPopover(QFrame):
    """The selected token's leading candidates. Closing it ends the selection, unless a panel takes that over."""

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        styled(self, "popover")
        self.setAccessibleName("Candidates for this word")
        self._workspace = workspace
        self.heading, self.chart = label(look="heading"), OddsChart(workspace.theme)
        self.why = button("Why this?", partial(workspace.panel_wanted.emit, "Sources"), "pill")
        self.more = button("Show the panels", partial(workspace.panel_wanted.emit, "Generation"), "pill")
        actions = row(self.why, self.more, STRETCH, spacing=4)
        self.setLayout(column(self.heading, self.chart, actions, spacing=4, margins=(12, 8, 12, 10)))
        self.chart.picked.connect(lambda token: workspace.selection.overrule((token,)))
        for signal in (self.why.clicked, self.more.clicked, self.chart.picked):
            signal.connect(self.hide)

    def open_at(self, word: QRect) -> None:
        selection, px = self._workspace.selection, self._workspace.theme.px
        if (focus := selection.selected) and (record := focus.reply.record_at(focus.position)):
            whose = "changed model" if focus.changes else "model"
            self.heading.setText(f"The {whose}’s candidates for {quoted(record.chosen.piece)}")
            self.chart.show_odds(record.odds, record.chosen, None, logits=False, pickable=selection.can_overrule())
            self.chart.setFixedSize(px(340), px(160))
            self.adjustSize()
            room = self.screen().availableGeometry()
            x = max(min(word.left() - px(24), room.right() - self.width()), room.left())
            below = word.bottom() + px(6)
            self.move(x, below if below + self.height() <= room.bottom() else word.top() - self.height() - px(6))
            self.show()
            self.chart.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        if not self._workspace.panels_shown:
            self._workspace.selection.clear()
