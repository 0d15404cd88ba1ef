"""What an empty chat shows."""

from functools import partial

from PySide6.QtWidgets import QWidget

from tokenglass.ui.pane.setup import SetupCard
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, frame, label

STARTERS = ("Why is the sky blue?", "Explain recursion like I'm 5", "Write a short poem about a lighthouse")
RAW_STARTERS = ("The cat sat on the", "The capital of France is", "Once upon a time")
_CAUTION = "Small models are often wrong, however sure they sound."


class Welcome(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._session = session = workspace.session
        self.title, self.about = label(look="display", wrap=True), label(look="muted", wrap=True)
        self.setup = SetupCard(workspace)
        self.starters = [button("", partial(self._ask, index), "starter") for index in range(len(STARTERS))]
        for starter in self.starters:
            starter.setMinimumWidth(1)  # In a narrow window the page must not scroll sideways.
        self._offers = frame(column(*self.starters))
        self.caution = label(look="small", wrap=True)
        words = column(self.title, self.about, spacing=4)
        self._page = column(
            STRETCH, words, self.setup, self._offers, self.caution, STRETCH, spacing=16, margins=(24, 0, 24, 0)
        )
        self.setLayout(self._page)
        session.opened.connect(self._refresh)
        session.host.changed.connect(self._refresh)
        self._refresh()

    def feature(self, card: QWidget) -> None:
        """Put a card above the starters."""
        self._page.insertWidget(self._page.indexOf(self._offers), card)

    def _refresh(self) -> None:
        host, raw = self._session.host, self._session.conversation.raw
        entry = host.choice.source.entry
        self.caution.setText(f"{entry.caution if entry else _CAUTION} A likely token is not a true one.")
        model = host.model
        because = f"{model.info.title} has no chat template. " if model and model.template is None else ""
        self.title.setText("Start a text" if raw else "See how each token is made")
        self.about.setText(
            f"{because}A raw completion has no template and no roles: the model simply continues what you write."
            if raw
            else "Chat with a language model that runs on this computer. The panels show how it reads and chooses."
        )
        for starter, text in zip(self.starters, RAW_STARTERS if raw else STARTERS, strict=True):
            starter.setText(text)
        self._offers.setVisible(host.state in ("loading", "ready"))

    def _ask(self, index: int) -> None:
        self._session.send(self.starters[index].text())
