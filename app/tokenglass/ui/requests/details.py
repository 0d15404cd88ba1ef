"""A request and its response, as they were sent."""

import contextlib
import json

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QWidget

from tokenglass.server.exchange import KEPT_RESPONSE, Exchange, curl_command
from tokenglass.ui.requests.words import summary
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ElidedLabel, button, column, label, row, styled
from tokenglass.ui.widgets.dialogs import resize_within_screen
from tokenglass.ui.widgets.sub_tabs import SubTabs
from tokenglass.ui.widgets.text_box import TextBox

_SHOWN = 50_000  # Characters. Qt would take seconds to lay out a megabyte on one line.


def copy_as_curl(workspace: Workspace, exchange: Exchange) -> None:
    keyed = bool(workspace.preferences.server.key)
    QGuiApplication.clipboard().setText(curl_command(exchange.url, exchange.body, keyed=keyed))
    workspace.notice.emit("Copied a curl command that sends this request again.")


class RequestDetails(QDialog):
    """Shows the raw request or response, and follows a request that is still running."""

    def __init__(self, workspace: Workspace, exchange: Exchange, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Request and response")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._exchange, theme, self._shown = exchange, workspace.theme, ""
        self.summary, self.problem = ElidedLabel(look="small"), label(look="small-error", wrap=True)
        self.tabs = SubTabs("Part", {"Request": "", "Response": ""})
        self.note = ElidedLabel(look="small")
        self.text = styled(TextBox(readOnly=True), "code-field")
        self.text.setAccessibleName("The body")
        self.copy = button("Copy", lambda: QGuiApplication.clipboard().setText(self._body()))
        self.copy.setToolTip("The body, exactly as it was sent")
        self.curl = button("Copy as curl", lambda: copy_as_curl(workspace, exchange))
        self.setLayout(
            column(
                column(ElidedLabel(f"POST {exchange.url}", "heading"), self.summary, self.problem, spacing=2),
                row(self.tabs, self.note),
                self.text,
                row(self.copy, self.curl, STRETCH, button("Close", self.accept, "primary")),
                margins=(16, 16, 16, 16),
            )
        )
        resize_within_screen(self, theme, 680, 520)
        self.tabs.changed.connect(self._refresh)
        workspace.serving.requests_changed.connect(self._refresh)
        self._refresh()

    def _body(self) -> str:
        return self._exchange.response if self.tabs.current else self._exchange.body

    def _refresh(self) -> None:
        exchange, body = self._exchange, self._body()
        self.summary.setText(summary(exchange))
        self.problem.setText(exchange.problem)
        self.problem.setVisible(bool(exchange.problem))
        length = exchange.response_length if self.tabs.current else len(body)
        copied = f"the first {KEPT_RESPONSE:,}" if length > len(body) else "all"
        self.note.setText(f"The first {_SHOWN:,} of {length:,} characters. Copy gives {copied}." * (length > _SHOWN))
        if body != self._shown:
            self._shown = body
            self.text.setPlainText(_indented(body[:_SHOWN]))


def _indented(body: str) -> str:
    with contextlib.suppress(ValueError, RecursionError):
        return json.dumps(json.loads(body), indent=2, ensure_ascii=False)
    return body
