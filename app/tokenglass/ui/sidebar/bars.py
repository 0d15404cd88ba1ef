"""The strips that appear under the list of chats: for a selection, and for an import or an export."""

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QFrame, QProgressBar

from tokenglass.ui.sidebar.chat_list import ChatList
from tokenglass.ui.sidebar.commands import ChatCommands
from tokenglass.ui.state.transfers import TransferProgress, Transfers
from tokenglass.ui.widgets.controls import ElidedLabel, ToolButton, button, column, row, styled
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import counted

_QUICK_MS = 300  # Work that ends this soon shows no progress.
_STEPS = 1000


class _Bar(QFrame):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.text = ElidedLabel(look="small")
        styled(self, "notice")
        theme.changed.connect(self._restyle)
        self._restyle()
        self.hide()

    def _restyle(self) -> None:
        px = self._theme.px
        self.setContentsMargins(px(8), px(4), px(6), px(8))


class SelectionBar(_Bar):
    """What can be done to the selected chats. It shows while there are several."""

    def __init__(self, theme: Theme, chats: ChatList, commands: ChatCommands) -> None:
        super().__init__(theme)
        self._chats = chats
        self.pin_button = button("Pin", lambda: commands.toggle_pins(chats.selected()), "pill")
        self.export_button = button("Export…", lambda: commands.export(chats.selected()), "pill")
        self.delete_button = button("Delete", lambda: commands.delete([one.id for one in chats.selected()]), "pill")
        clear = ToolButton(theme, "Clear the selection", chats.clearSelection, icon="close")
        buttons = row(self.pin_button, self.export_button, self.delete_button, spacing=4)
        self.setLayout(column(row(self.text, clear), buttons, spacing=4))
        chats.selection_changed.connect(self._refresh)

    def _refresh(self) -> None:
        selected = self._chats.selected()
        self.text.setText(f"{counted(len(selected), 'chat')} selected")
        self.pin_button.setText("Unpin" if all(chat.pinned for chat in selected) else "Pin")
        self.setVisible(bool(selected))


class TransferBar(_Bar):
    """The progress of the running import or export, and a button that stops it."""

    appeared = Signal()

    def __init__(self, theme: Theme, transfers: Transfers) -> None:
        super().__init__(theme)
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress")
        self.stop_button = ToolButton(theme, "Stop", transfers.stop, icon="close")
        self.setLayout(column(row(self.text, self.stop_button), self.bar, spacing=4))
        self._delay = QTimer(self, singleShot=True, interval=_QUICK_MS)
        self._delay.timeout.connect(self.show)
        self._delay.timeout.connect(self.appeared)
        transfers.progressed.connect(self._refresh)

    def _refresh(self, progress: TransferProgress | None) -> None:
        if not progress:
            self._delay.stop()
            self.hide()
            return
        self.text.setText(f"{progress.verb}… {counted(progress.chats, 'chat') if progress.chats else ''}".rstrip())
        self.bar.setMaximum(_STEPS if progress.share else 0)
        self.bar.setValue(round(progress.share * _STEPS))
        if self.isHidden() and not self._delay.isActive():
            self._delay.start()
