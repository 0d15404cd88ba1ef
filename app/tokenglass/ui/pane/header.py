"""The bar above the transcript: the model in use, and the pace of its replies."""

from PySide6.QtWidgets import QFrame

from tokenglass.ui.controls import ElidedLabel, ToolButton, row, styled
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.wording import model_text


class Header(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "surface")
        self._workspace = workspace
        theme, session = workspace.theme, workspace.session
        self.sidebar = ToolButton(theme, "Show or hide the chats", icon="sidebar")
        self.status = ElidedLabel(look="muted")
        self.status.setAccessibleName("Model status")
        self.tokens = ToolButton(
            theme, "Tokens", tip="Tint each token of the replies: the stronger, the less likely it was"
        )
        self.slow = ToolButton(theme, "Slow motion", icon="slow")
        self.pause = ToolButton(theme, "Pause", icon="pause")
        self.step = ToolButton(theme, "Step one token", session.step, icon="step")
        self.panels = ToolButton(theme, "Show or hide the panels", icon="panels")
        for toggle in (self.tokens, self.slow, self.pause):
            toggle.setCheckable(True)
        self.tokens.clicked.connect(workspace.show_tokens)
        self.slow.clicked.connect(lambda slow: session.set_pace(slow=slow))
        self.pause.clicked.connect(lambda paused: session.set_pace(paused=paused))
        pace = row(self.slow, self.pause, self.step, spacing=2)
        self.setLayout(row(self.sidebar, self.status, self.tokens, pace, self.panels, margins=(8, 4, 8, 4)))
        for signal in (workspace.host.changed, workspace.view_changed, session.run_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        pace = self._workspace.session.pace
        self.status.setText(self._status())
        self.status.setAccessibleDescription(self.status.text())
        self.tokens.setChecked(self._workspace.preferences.token_view)
        self.slow.setChecked(pace.slow)
        self.pause.setChecked(pace.paused)
        self.pause.set_icon("play" if pace.paused else "pause")
        self.pause.setToolTip("Resume" if pace.paused else "Pause")

    def _status(self) -> str:
        host, session = self._workspace.host, self._workspace.session
        if host.model is None:
            title = host.choice.source.title
            return f"Loading {title}…" if host.state == "loading" else f"{title} is not ready"
        parts = [model_text(host.model.info)]
        last = next((node.reply for node in reversed(session.conversation.path()) if node.reply), None)
        if session.run and session.run.conversation is not session.conversation:
            parts.append("replying in another chat")
        elif session.pace.paused:
            parts.append("paused")
        elif last and last.model == host.model.info and last.ending and last.ending.tokens_per_second:
            parts.append(f"{last.ending.tokens_per_second:.0f} tok/s")
        return " · ".join(parts)
