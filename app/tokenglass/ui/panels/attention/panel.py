"""The Attention panel. It keeps what the user has picked, and wires the views to the model."""

from PySide6.QtGui import QHideEvent, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QSizePolicy

from tokenglass.ui.panels.attention.chat_tint import tint_chat
from tokenglass.ui.panels.attention.head_picker import HeadPicker
from tokenglass.ui.panels.attention.scene import Scene
from tokenglass.ui.panels.attention.source import AttentionSource, Look
from tokenglass.ui.panels.attention.views import ARCS, Views
from tokenglass.ui.panels.figure.origin import of_subject
from tokenglass.ui.panels.panel import MARGINS, Panel, empty_state
from tokenglass.ui.panels.saving import SaveButton
from tokenglass.ui.panels.subject import SubjectBar
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, frame, row, styled
from tokenglass.ui.widgets.sub_tabs import SubTabs

EXAMPLE, _EXAMPLE_POSITION = "The cat sat on the mat because it was tired.", 7
_EMPTY = (
    "To make sense of a token, the model looks back at the tokens before it, at some much more than at others. "
    "That is attention.\n\nSend a message, or type a sentence above, to see where it looks."
)
_TABS = {
    "Arcs": "An arc from the token to each one that it looks at",
    "Context": "The whole text, tinted by how much attention each token gets, and the leaders",
    "Matrix": "Where every token of a short text looks",
    "Arithmetic": "How one head gets from a query and a key to a weight",
}


class AttentionPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        self.save = SaveButton(
            workspace,
            "attention",
            lambda: self.views.figure_parts(),
            lambda: self.views.table(),
            self._figure_title,
            origin=lambda: of_subject(workspace, self.scene.subject if self.scene else None),
            note=lambda: self.views.figure_note(),
        )
        super().__init__(workspace.theme, "Attention", "Where each head looks.", self.save)
        self._workspace = workspace
        self.scene: Scene | None = None
        """What is on screen."""
        self._layer: int | None = None
        self._head: int | None = None
        self._key: tuple[int, ...] = ()  # The IDs up to the picked token, so that the pick ends with its text.
        self._reading = {True: True, False: False}  # By whether the text is typed: nobody chose those tokens.

        self.source, self.bar = AttentionSource(workspace), SubjectBar(workspace)
        self.choosing = button("Choosing it", lambda: self._switch(reading=False), "pill")
        self.reading = button("Reading it", lambda: self._switch(reading=True), "pill")
        self.choosing.setToolTip("Where the model looked in the step that gave the odds for this token")
        self.reading.setToolTip("Where this token looks once it is part of the input")
        for switch in (self.choosing, self.reading):
            switch.setCheckable(True)
        self.tabs = SubTabs("Views of attention", _TABS)
        self.views, self.heads = Views(workspace, self.source, self.tabs), HeadPicker(workspace)
        self.empty = empty_state(_EMPTY)
        self.example = button("Try an example", lambda: self.show_text(EXAMPLE, _EXAMPLE_POSITION))
        self._lay_out()

        for signal in (self.bar.changed, self.source.changed, self.tabs.changed, self.views.sink.toggled):
            signal.connect(self.invalidate)
        self.heads.picked.connect(self.pick)
        self.views.leaders.head_picked.connect(self.pick)
        self.views.key_picked.connect(self.pick_key)
        self.views.picks.subject_picked.connect(self._move_to)
        self.views.turn.clicked.connect(self._look_from_key)
        self.views.matrix.picked.connect(self._pick_pair)

    def show_text(self, text: str, position: int | None = None) -> None:
        """Show a sentence's token, by default its last, while it is read. An empty text returns to the chat."""
        self._reading[True], self._key = True, ()
        self.tabs.choose(ARCS)
        self.bar.set_text(text, position)

    def pick(self, layer: int | None, head: int | None) -> None:
        """None is the mean, and so is a layer or head that the model does not have."""
        self._layer, self._head = layer, head
        self.invalidate()

    def show_head(self, layer: int, head: int) -> None:
        """One head, in the step that chose the chat's token."""
        self.show_text("")
        self._reading[False] = False
        self.pick(layer, head)

    def pick_key(self, position: int | None) -> None:
        """Rank the heads by their attention to this earlier token."""
        self._key = self.scene.subject.ids[: position + 1] if self.scene and position is not None else ()
        self.invalidate()

    def refresh(self) -> None:
        if not self.isVisible():
            return
        subject, look = self.bar.subject(), None
        self._switches.setVisible(subject is not None)
        self._wrap_switches()
        if subject:
            readable = subject.position < len(subject.ids)
            reading = readable and self._reading[subject.typed]
            self.reading.setEnabled(readable)
            self.reading.setChecked(reading)
            self.choosing.setChecked(not reading)
            look = self.source.look(subject, reading)
        else:
            self.source.forget()
        scene = self._compose(look) if look else None
        if scene and self.scene and self.views.about_to_show(scene):
            return
        self.scene = scene
        tint_chat(self._workspace, scene)
        if scene and look:
            remark = self.source.progress or ("recomputed" if look.recomputed else "")
            self.bar.entitle(scene.subject, "Reading" if scene.reading else "", remark)
            self.views.show_scene(scene)
            self.heads.show_scene(scene, *self.source.scores(scene.subject))
        else:
            self.bar.entitle(subject, "Reading" if self.reading.isChecked() else "")
            self.empty.setText(self.source.lack if subject else self.bar.problem or _EMPTY)
            styled(self.empty, "error" if (self.source.failed if subject else self.bar.problem) else "muted")
            self.example.setVisible(subject is None)
        for widget in (self.views, self._rule, self.heads):
            widget.setVisible(scene is not None)
        self._blank.setVisible(scene is None)
        self.tabs.setEnabled(scene is not None)
        self.save.setEnabled(scene is not None and self.views.lack.isHidden())

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        tint_chat(self._workspace, None)
        self.source.forget()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._wrap_switches()

    def _wrap_switches(self) -> None:
        needed = sum(widget.sizeHint().width() for widget in (self.choosing, self.reading, self.tabs))
        fits = needed + MARGINS[0] + MARGINS[2] + self.theme.px(20) <= self.width()
        self._switch_row.setDirection(QBoxLayout.Direction.LeftToRight if fits else QBoxLayout.Direction.TopToBottom)

    def _lay_out(self) -> None:
        self._switch_row = row(row(self.tabs, STRETCH), row(self.choosing, self.reading, spacing=4), spacing=4)
        self._switches = frame(self._switch_row)
        self._rule = frame(row(), "rule")
        self._blank = frame(column(STRETCH, self.empty, row(STRETCH, self.example, STRETCH), STRETCH, spacing=12))
        self.views.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        layout = column(
            self.bar, self._switches, self.views, self._blank, self._rule, self.heads, spacing=6, margins=MARGINS
        )
        layout.setStretchFactor(self.views, 1)
        layout.setStretchFactor(self._blank, 1)
        self.set_body(layout, scrolls=True)

    def _figure_title(self) -> str:
        return f"Attention\n{self.bar.heading.text()}"

    def _compose(self, look: Look) -> Scene:
        layers, heads, seen = look.row.weights.shape
        layer = self._layer if self._layer in range(layers) else None
        head = self._head if self._head in range(heads) else None
        picked = 0 < len(self._key) <= seen and look.subject.ids[: len(self._key)] == self._key
        key = len(self._key) - 1 if picked else None
        return Scene(look.subject, look.row, layer, head, key, self.views.sink.isChecked())

    def _switch(self, *, reading: bool) -> None:
        if subject := self.bar.subject():
            self._reading[subject.typed] = reading
        self.invalidate()

    def _move_to(self, position: int) -> None:
        self._key = ()
        self.bar.choose(position)

    def _look_from_key(self) -> None:
        if self.scene and (key := self.scene.key) is not None:
            self._switch(reading=True)
            self._move_to(key)

    def _pick_pair(self, query: int, key: int) -> None:
        self.pick_key(key)
        if self.scene and query != self.scene.query:
            self._switch(reading=True)
            self.bar.choose(query)
