"""What the user had before the tour, set aside so that it can be given back as it was."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit, QPlainTextEdit, QSplitter, QTabBar, QWidget

from tokenglass.ui.tour.lesson_panels import settle_layouts

if TYPE_CHECKING:
    from tokenglass.ui.window import MainWindow


class SavedState:
    def __init__(self, window: "MainWindow", split: QSplitter) -> None:
        self._window, self._split = window, split
        workspace = window.workspace
        self._chat, self._pace = workspace.session.conversation, replace(workspace.session.pace)
        self._selected, self._preview = workspace.selection.selected, workspace.selection.sampling
        self._token_view = workspace.preferences.token_view
        self._layout = window.saveState()
        self._sizes, self._sidebar = split.sizes(), not window.sidebar.isHidden()
        panels = (window.tokenizer, window.embeddings, window.attention, window.layers)
        self._entries = [put_back for panel in panels for put_back in _entries(panel)]
        self._entries.append(partial(window.next_token.logits.setChecked, window.next_token.logits.isChecked()))
        scene = window.attention.scene
        self._entries.append(partial(window.attention.pick, *((scene.layer, scene.head) if scene else (None, None))))
        self._model = model = workspace.host.model
        assert model
        # A long chat takes many seconds to read again, so the examples get a cache of their own.
        workspace.host.model = replace(model, decoder=model.decoder.twin(model.decoder.context))

    def restore(self) -> None:
        """If the user has opened another chat, that one stays."""
        window, workspace = self._window, self._window.workspace
        session, selection = workspace.session, workspace.selection
        workspace.host.model = self._model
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
        self._split.setSizes(self._sizes)


def _entries(panel: QWidget) -> Iterator[Callable[[], object]]:
    """Calls that put back what is typed and switched on in a panel."""
    for line in panel.findChildren(QLineEdit):
        yield partial(line.setText, line.text())
    for box in panel.findChildren(QPlainTextEdit):
        if not box.isReadOnly():
            yield partial(box.setPlainText, box.toPlainText())
    choosers: list[QTabBar | QComboBox] = [*panel.findChildren(QTabBar), *panel.findChildren(QComboBox)]
    for chooser in choosers:
        yield partial(chooser.setCurrentIndex, chooser.currentIndex())
    for switch in panel.findChildren(QAbstractButton):
        if switch.isCheckable():
            yield partial(switch.setChecked, switch.isChecked())
