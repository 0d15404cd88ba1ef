"""The local server's part of the Settings dialog."""

import json

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QWidget

from tokenglass.errors import InputError
from tokenglass.library import embedding_model
from tokenglass.progress import size_text
from tokenglass.server.exchange import curl_command
from tokenglass.storage.server_settings import ServerSettings
from tokenglass.ui.state.bridge import observe
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ElidedLabel, button, column, frame, label, row, styled
from tokenglass.ui.widgets.text_box import TextBox


class ServerSection(QWidget):
    """The switch and, while it is on, the address, an example and the guards. A change restarts the server."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._serving, theme = workspace, workspace.serving, workspace.theme
        settings, documents = workspace.preferences.server, workspace.host.documents
        self.switch = QCheckBox("Let programs on this computer use the model")
        self.switch.setChecked(workspace.preferences.serving)
        self.problem, self.address = label(look="small-error", wrap=True), ElidedLabel()
        self.example = styled(TextBox(readOnly=True), "code-field")
        self.example.setAccessibleName("An example request")
        self.example.setTabChangesFocus(True)
        self.example.setFixedHeight(theme.px(92))
        self.copy_address = button("Copy address", lambda: QGuiApplication.clipboard().setText(self._serving.url))
        self.copy_example = button("Copy example", lambda: QGuiApplication.clipboard().setText(self.example.text()))
        self.port = QLineEdit(str(settings.port), maxLength=5)
        self.key = QLineEdit(settings.key, placeholderText="None", echoMode=QLineEdit.EchoMode.PasswordEchoOnEdit)
        self.allowed = QLineEdit(" ".join(settings.allowed), placeholderText="None, such as http://localhost:3000")
        fields = QGridLayout()
        fields.setSpacing(4)
        for place, (name, field) in enumerate(
            {"Port": self.port, "API key": self.key, "Web pages allowed": self.allowed}.items()
        ):
            field.setAccessibleName(name)
            field.editingFinished.connect(self._apply)
            fields.addWidget(label(name, "small"), 0, place)
            fields.addWidget(field, 1, place)
            fields.setColumnStretch(place, (2, 3, 7)[place])
        self.download = button(f"Download ({size_text(embedding_model.DOWNLOAD_BYTES)})", documents.download_model)
        self._embedding = frame(
            row(ElidedLabel(f"/v1/embeddings needs {embedding_model.TITLE}.", "small"), self.download)
        )
        self._listening = frame(column(row(self.address, self.copy_address, self.copy_example), self.example))
        self._details = frame(column(self._listening, fields, self._embedding))
        self.setLayout(column(self.switch, self.problem, self._details))
        self.switch.toggled.connect(self._apply)
        self._serving.changed.connect(self._refresh)
        observe(documents.changed, self, self._refresh)
        self._refresh()

    def _apply(self) -> None:
        preferences, port, on = self._workspace.preferences, self.port.text().strip(), self.switch.isChecked()
        allowed = tuple(self.allowed.text().replace(",", " ").split())
        try:
            settings = ServerSettings(int(port) if port.isdecimal() else port, self.key.text().strip(), allowed)  # type: ignore[arg-type]
        except InputError as error:
            if on and preferences.serving:
                self._show_problem(f"Not changed. {error}")
                return
            settings = preferences.server
        if (on, settings) != (preferences.serving, preferences.server) or self._serving.problem:
            self._serving.configure(on, settings)
        self._refresh()

    def _refresh(self) -> None:
        workspace, url = self._workspace, self._serving.url
        self._show_problem(self._serving.problem)
        self._details.setVisible(self.switch.isChecked())
        self._listening.setVisible(bool(url))
        self.address.setText(url)
        body = {"model": workspace.host.choice.source.name, "messages": [{"role": "user", "content": "Hello"}]}
        keyed = bool(workspace.preferences.server.key)
        self.example.setPlainText(curl_command(f"{url}/chat/completions", json.dumps(body), keyed=keyed))
        self._embedding.setHidden(embedding_model.location() is not None)
        self.download.setEnabled(not workspace.host.documents.downloading)

    def _show_problem(self, problem: str) -> None:
        self.problem.setText(problem)
        self.problem.setVisible(bool(problem))
