"""The bar above the transcript: the chat's title, the model in use, and the pace of a running reply."""

from PySide6.QtWidgets import QFrame

from tokenglass.ui.pane.model_menu import ModelMenu
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ElidedButton, ElidedLabel, ToolButton, column, frame, row, styled
from tokenglass.ui.widgets.wording import model_text


class Header(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "surface")
        self._workspace = workspace
        theme, session = workspace.theme, workspace.session
        self.sidebar = ToolButton(theme, "Show or hide the chats", icon="sidebar")
        self.title = ElidedLabel(look="heading")
        self.title.setAccessibleName("Title of the chat")
        self.status = ElidedButton(theme)
        self.models = ModelMenu(workspace, workspace.library.use, self)
        self.status.setMenu(self.models)
        self.status.setAccessibleName("Model and device")
        self.note = ElidedLabel(look="small")
        self.note.setAccessibleName("Why this device is in use")
        self.note.setContentsMargins(4, 0, 4, 2)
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
        self._pace = frame(row(self.slow, self.pause, self.step, spacing=2))
        line = row(self.sidebar, self.title, self._pace, self.status, self.tokens, self.panels, spacing=4)
        self.setLayout(column(line, self.note, spacing=2, margins=(8, 4, 8, 4)))
        for signal in (
            workspace.host.changed,
            workspace.view_changed,
            session.run_changed,
            session.path_changed,
            session.retitled,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        pace = self._workspace.session.pace
        session = self._workspace.session
        self.title.setText(" ".join(session.conversation.title.split()) or "New chat")
        self._pace.setVisible(bool(session.run or pace.paused or pace.slow))
        self.tokens.setVisible(bool(session.conversation.root.children))
        self.status.setText(self._status())
        self.note.setText(self._workspace.host.device_note)
        self.note.setVisible(bool(self.note.text()))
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
        parts = [model_text(host.model.info, host.model.decoder.placement.title)]
        if session.run and session.run.conversation is not session.conversation:
            parts.append("replying in another chat")
        elif session.pace.paused:
            parts.append("paused")
        return " · ".join(parts)
