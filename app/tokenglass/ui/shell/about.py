"""The About box: versions, the device, licences, and diagnostics to copy."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog, QFormLayout, QPlainTextEdit, QPushButton, QWidget
from shiboken6 import isValid

from tokenglass import __version__
from tokenglass.folders import bundled
from tokenglass.log import log_file
from tokenglass.service.model_host import ModelHost
from tokenglass.ui.shell.diagnostics import diagnostics, facts
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, frame, label, row, styled
from tokenglass.ui.widgets.theme import application_icon

_LICENCES = (
    "Tokenglass is under the MIT licence. It uses Qt and PySide6, © The Qt Company Ltd. and others, under the GNU "
    "LGPL 3; ONNX Runtime under the MIT licence; and Granite 4.0 350M, by IBM, under Apache 2.0."
)
_NOT_BUNDLED = "This copy came from no installer. Each library's licence is in its .dist-info folder, in site-packages."


def show_about(parent: QWidget, workspace: Workspace) -> None:
    AboutDialog(parent, workspace).open()


def copy_button(host: ModelHost | None) -> QPushButton:
    def copy() -> None:
        QApplication.clipboard().setText(diagnostics(host))
        widget.setText("Copied")

    widget = button("Copy diagnostics", copy)
    widget.setToolTip("Versions, the device and the end of the log. No text from your chats.")
    widget.setMinimumWidth(widget.sizeHint().width())
    return widget


class AboutDialog(QDialog):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent)
        self.setWindowTitle("About Tokenglass")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._workspace = workspace
        icon = label()
        icon.setPixmap(application_icon().pixmap(workspace.theme.px(56)))
        title = column(
            label(f"Tokenglass {__version__}", "display"),
            label("An offline chat that shows how each token is made.", "muted"),
            spacing=2,
        )
        table = QFormLayout(horizontalSpacing=16, verticalSpacing=4)
        table.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for name, value in (facts(workspace.host) | {"Log": str(log_file())}).items():
            text = label(value, wrap=True)
            text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            table.addRow(label(name, "muted"), text)
        self.copy, self.licences = copy_button(workspace.host), button("Licences…", self._show_licences)
        close = button("Close", self.accept, "primary")
        self.setLayout(
            column(
                row(icon, title, STRETCH, spacing=12),
                table,
                label(_LICENCES, "small", wrap=True),
                frame(row(), "rule"),
                row(self.copy, self.licences, STRETCH, close),
                spacing=12,
                margins=(20, 20, 20, 16),
            )
        )
        self.setMinimumWidth(workspace.theme.px(520))
        close.setFocus()

    def _show_licences(self) -> None:
        dialog = QDialog(self)
        dialog.setWindowTitle("Licences")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        view = styled(QPlainTextEdit(readOnly=True), "code")
        view.setAccessibleName("Licences")
        dialog.setLayout(column(view, row(STRETCH, button("Close", dialog.accept)), margins=(16, 16, 16, 16)))
        dialog.resize(self._workspace.theme.px(720), self._workspace.theme.px(520))
        dialog.open()

        def show(text: str) -> None:
            if isValid(view):  # It may have been closed already.
                view.setPlainText(text)

        self._workspace.background.fetch(_notices, show)


def _notices() -> str:
    try:
        return bundled("NOTICES.txt").read_text(encoding="utf-8")
    except FileNotFoundError:
        return f"{_LICENCES}\n\n{_NOT_BUNDLED}"
