"""What the user had before the tour, set aside so that it can be given back as it was."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit, QPlainTextEdit, QWidget

from tokenglass.ui.shell.layout import WindowLayout
from tokenglass.ui.tour.lesson_panels import settle_layouts


class SavedState:
    """The layout, selection, entries and cache that the tour changes."""

    def __init__(self, window: WindowLayout) -> None:
        self._window = window
        workspace = window.workspace
        self._chat, self._pace = workspace.session.conversation, replace(workspace.session.pace)
        self._selected, self._preview = workspace.selection.selected, workspace.selection.sampling
        self._token_view = workspace.preferences.token_view
        self._layout = window.saveState()
        self._sizes, self._sidebar = window.split.sizes(), not window.sidebar.isHidden()
        panels = (window.tokenizer, window.embeddings, window.picture, window.attention, window.layers)
        self._entries = [put_back for panel in panels for put_back in _entries(panel)]
        self._entries.append(partial(window.next_token.logits.setChecked, window.next_token.logits.isChecked()))
        self._entries.append(partial(setattr, window.picture, "place", window.picture.place))
        scene = window.attention.scene
        self._entries.append(partial(window.attention.pick, *((scene.layer, scene.head) if scene else (None, None))))
        workspace.host.use_temporary_cache()

    def restore(self) -> None:
        """If the user has opened another chat, that one stays."""
        window, workspace = self._window, self._window.workspace
        session, selection = workspace.session, workspace.selection
        workspace.host.restore_cache()
        session.set_pace(paused=self._pace.paused, slow=self._pace.slow)
        session.leave_example()
        if self._selected and session.conversation is self._chat:
            selection.select(self._selected.node, self._selected.position)
            selection.set_sampling(self._preview)
        workspace.show_tokens(self._token_view)
        for put_back in self._entries:
            put_back()
        window.sidebar.setVisible(self._sidebar)
        window.restoreState(self._layout)
        window.views.match_docks()
        settle_layouts()  # The splitter must have its old width before it shares it out.
        window.split.setSizes(self._sizes)


def _entries(panel: QWidget) -> Iterator[Callable[[], object]]:
    """Calls that put back what is typed and switched on in a panel."""
    for line in panel.findChildren(QLineEdit):
        yield partial(line.setText, line.text())
    for box in panel.findChildren(QPlainTextEdit):
        if not box.isReadOnly():
            yield partial(box.setPlainText, box.toPlainText())
    for chooser in panel.findChildren(QComboBox):
        yield partial(chooser.setCurrentIndex, chooser.currentIndex())
    for switch in panel.findChildren(QAbstractButton):
        if switch.isCheckable():
            yield partial(switch.setChecked, switch.isChecked())
