"""The card that offers the model, shows its download, and says what went wrong. It hides when the model is ready."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from tokenglass.progress import size_text
from tokenglass.ui.models.progress import InstallBar
from tokenglass.ui.models.token_field import TokenField
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, label, row, styled


class SetupCard(QFrame):
    """The chosen model's terms, progress or problem, and the button that installs it."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "card")
        self._host = host = workspace.host
        self.title, self.terms = label(look="heading", wrap=True), label(look="muted", wrap=True)
        self.problem, self.status = label(look="error", wrap=True), label(look="small", wrap=True)
        self.problem.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.problem.setMinimumWidth(1)
        self.bar = InstallBar()
        self._library, self.token = workspace.library, TokenField(workspace.library, host.install)
        self.start = button("", self.token.submit, "primary")
        self.other = button("Choose another model", workspace.models_wanted.emit)
        self.cancel = button("Cancel", host.cancel)
        actions = row(self.start, self.other, self.status, STRETCH, self.cancel, margins=(0, 4, 0, 0))
        actions.setStretchFactor(self.status, 100)
        parts = self.title, self.terms, self.problem, self.token, self.bar, actions
        self.setLayout(column(*parts, margins=(16, 16, 16, 16)))
        host.changed.connect(self._show_state)
        host.installs.changed.connect(self._show_state)
        host.installs.progressed.connect(self._show_progress)
        self._show_state()

    def _show_state(self) -> None:
        host, source = self._host, self._host.choice.source
        self.setHidden(host.state in ("loading", "ready"))
        self.title.setText(source.title)
        if entry := source.entry:
            size = size_text(entry.download_bytes)
            terms = f"{size} download · {entry.licence} licence\nFrom huggingface.co/{entry.repository}"
        elif source.repository:
            terms = f"From huggingface.co/{source.repository}, where its size and licence are stated"
        else:
            terms = f"From {source.name}"
        self.terms.setText(f"{terms}\nIt is set up once. After that Tokenglass needs no network.")
        self.problem.setText(host.problem)
        self.problem.setVisible(bool(host.problem))
        self.token.setVisible(bool(host.problem) and self._library.wants_token(source.name))
        first_try = "Download" if source.repository else "Convert"
        self.start.setText({"damaged": f"{first_try} again", "failed": "Try again"}.get(host.state, first_try))
        for offer in (self.start, self.other):
            offer.setVisible(host.state != "installing")
        for widget in (self.bar, self.status, self.cancel):
            widget.setVisible(host.state == "installing")
        self._show_progress()

    def _show_progress(self) -> None:
        install = self._host.installing
        self.status.setText(install.status if install else "")
        self.bar.show_install(install)
