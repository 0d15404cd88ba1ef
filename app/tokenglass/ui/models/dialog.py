"""The Models window. It is not modal, so the chat can go on beside it, and closing it stops no download."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QHideEvent, QShowEvent
from PySide6.QtWidgets import QDialog, QFileDialog, QStackedWidget, QWidget

from tokenglass.progress import size_text
from tokenglass.ui.models.devices_page import DevicesPage
from tokenglass.ui.models.models_page import ModelsPage
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import RIGHT, ElidedLabel, button, column, plain_tooltip, row
from tokenglass.ui.widgets.dialogs import resize_within_screen
from tokenglass.ui.widgets.files import ask_which, local_files
from tokenglass.ui.widgets.notice import Notice
from tokenglass.ui.widgets.sub_tabs import SubTabs

_SIZE = (920, 660)


class ModelsDialog(QDialog):
    """The model manager: a page of models and a page of devices."""

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme, self._library = workspace.theme, workspace.library
        self.setWindowTitle("Models")
        self.setAccessibleName("Models")
        self.setAcceptDrops(True)
        self.models = ModelsPage(workspace, self.add, self.choose_folder, self.choose_file)
        self.devices = DevicesPage(workspace)
        self.tabs, self._pages = SubTabs("Models or device", {"&Models": "", "&Device": ""}), QStackedWidget()
        for page in (self.models, self.devices):
            self._pages.addWidget(page)
        self.disk, self.notice = ElidedLabel(look="small"), Notice(self._theme)
        self.disk.setAccessibleName("Disk use")
        self.disk.setAlignment(RIGHT)
        top = row(self.tabs, self.disk, button("Close", self.reject), spacing=12)
        self._layout = column(top, self._pages, self.notice)
        self._layout.setStretch(1, 1)
        self.setLayout(self._layout)

        self.tabs.changed.connect(self._turn_to)
        self._library.changed.connect(self._show_disk)
        self._library.problem.connect(self.notice.warn)
        self._library.notice.connect(self.notice.tell)
        self.finished.connect(self.notice.hide)
        workspace.session.closing.connect(self.reject)
        self._theme.changed.connect(self._restyle)
        self._restyle()
        resize_within_screen(self, self._theme, *_SIZE)
        self.models.setFocus()

    def show_models(self) -> None:
        self.tabs.choose(self._pages.indexOf(self.models))

    def show_devices(self) -> None:
        self.tabs.choose(self._pages.indexOf(self.devices))

    def add(self, name: str) -> None:
        self.notice.hide()
        self.show_models()
        self._library.add(name)

    def choose_folder(self) -> None:
        dialog = QFileDialog(self, "Add a model’s folder")
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.fileSelected.connect(self.add)
        dialog.open()

    def choose_file(self) -> None:
        ask_which(self, "Add a GGUF file", "gguf", lambda path: self.add(str(path)))

    def showEvent(self, event: QShowEvent) -> None:
        """The command line or another program may have added or removed a model meanwhile."""
        super().showEvent(event)
        self._library.search()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self._library.stop_search()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if local_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        for path in local_files(event.mimeData()):
            self.add(str(path))
        event.acceptProposedAction()

    def _turn_to(self, index: int) -> None:
        self.tabs.setFocus()  # Qt would move it to the new page's first option, which then looks chosen.
        self._pages.setCurrentIndex(index)

    def _show_disk(self) -> None:
        if contents := self._library.contents:
            self.disk.setText(
                f"Models use {size_text(contents.disk.used)} of disk · {size_text(contents.disk.free)} free"
            )
            self.disk.setToolTip(plain_tooltip(f"In {contents.disk.folder}"))

    def _restyle(self) -> None:
        px = self._theme.px
        self._layout.setContentsMargins(px(16), px(8), px(16), px(16))
        self._layout.setSpacing(px(12))
