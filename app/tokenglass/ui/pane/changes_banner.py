"""The banner that says how the model is changed, for as long as it is."""

from PySide6.QtWidgets import QFrame

from tokenglass.model.changes import UNCHANGED
from tokenglass.ui.state.session import ExampleChat, Session
from tokenglass.ui.widgets.controls import announce, button, label, row, styled


class ChangesBanner(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        styled(self, "changed")
        self._session = session
        self.text = label(wrap=True)
        self.text.setMinimumWidth(1)
        self.reset = button("Reset", lambda: session.change_model(UNCHANGED), "pill")
        self.reset.setToolTip("Go back to the real model")
        layout = row(self.text, self.reset, margins=(12, 6, 8, 6))
        layout.setStretch(0, 1)
        self.setLayout(layout)
        for signal in (session.model_changed, session.opened):
            signal.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        session = self._session
        self.text.setText(f"New replies come from a changed model: {session.changes}.")
        self.setVisible(bool(session.changes) and not isinstance(session.conversation, ExampleChat))
        if self.isVisible():
            announce(self, self.text.text())
