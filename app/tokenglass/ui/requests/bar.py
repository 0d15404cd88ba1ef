"""What stands under a request's chat, in the place of the message box."""

from itertools import zip_longest

from PySide6.QtWidgets import QFrame

from tokenglass.ui.requests import words
from tokenglass.ui.requests.details import RequestDetails, copy_as_curl
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ElidedLabel, ToolButton, button, column, label, row, styled


class RequestBar(QFrame):
    """Tells who sent the open request and how it went, and offers what can be done with it."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "card")
        self.setAccessibleName("This request")
        self._workspace, self._serving, theme = workspace, workspace.serving, workspace.theme
        self.summary, self.problem = ElidedLabel(), label(look="small-error", wrap=True)
        self.cache = [ElidedLabel(look="small") for _ in range(3)]
        self.parting = ToolButton(
            theme, "Show", self._select_parting, tip="Select the first token that did not match the cache"
        )
        self.details = ToolButton(theme, "Raw", self._show_details, tip="The request and response as they were sent")
        self.curl = ToolButton(theme, "Copy as curl", self._copy)
        self.fork = button("Save as chat", self._serving.fork, "primary")
        self.fork.setToolTip(
            "A request is kept in memory only. This makes it an ordinary chat, which you can go on with."
        )
        self.curl.setMinimumWidth(1)
        facts = column(
            self.summary,
            self.problem,
            row(column(*self.cache, spacing=0), self.parting),
            spacing=4,
            margins=(4, 2, 0, 0),
        )
        tools = row(self.details, self.curl, STRETCH, self.fork, spacing=0)
        self.setLayout(column(facts, tools, spacing=4, margins=(8, 8, 8, 8)))
        for signal in (workspace.session.opened, self._serving.requests_changed, workspace.session.path_changed):
            signal.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        exchange = self._serving.opened
        self.setVisible(exchange is not None)
        if exchange:
            parting = exchange.parting
            self.summary.setText(words.summary(exchange), f"{exchange.client} · {exchange.outcome}", exchange.outcome)
            texts = [exchange.problem, *(words.cache_lines(parting) if parting else ())]
            for line, text in zip_longest((self.problem, *self.cache), texts):
                line.setText(text or "")
                line.setVisible(bool(text))
            self.parting.setVisible(bool(parting and parting.matched and parting.asked))
            self.fork.setEnabled(exchange.seconds is not None)

    def _select_parting(self) -> None:
        exchange = self._serving.opened
        if exchange and exchange.parting and exchange.conversation:
            first = next((node for node in exchange.conversation.nodes() if node.reply), None)
            if first:
                self._workspace.session.show_branch(first)
                self._workspace.selection.select(first, exchange.parting.matched)
                self._workspace.panel_wanted.emit("Chat template")

    def _show_details(self) -> None:
        if exchange := self._serving.opened:
            RequestDetails(self._workspace, exchange, self).open()

    def _copy(self) -> None:
        if exchange := self._serving.opened:
            copy_as_curl(self._workspace, exchange)
