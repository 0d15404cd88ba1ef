"""The Model panel. It keeps where the picture is opened up, and acts on the picked part."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QPointF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QHideEvent, QResizeEvent, QShortcut
from PySide6.QtWidgets import QScrollArea, QSizePolicy

from tokenglass.insight.anatomy import is_late
from tokenglass.service.controls import SLOW_SECONDS
from tokenglass.ui.panels.figure.origin import of_subject
from tokenglass.ui.panels.panel import MARGINS, Panel, empty_state
from tokenglass.ui.panels.picture.canvas import ZOOM_STEP, Canvas
from tokenglass.ui.panels.picture.details import ABOUT, Details
from tokenglass.ui.panels.picture.scene import draw_boards
from tokenglass.ui.panels.picture.sketch import Part, Sketch
from tokenglass.ui.panels.picture.snapshot import Place, Snapshot, Zoom
from tokenglass.ui.panels.picture.source import EXAMPLE, PictureSource
from tokenglass.ui.panels.saving import SaveButton, Table
from tokenglass.ui.panels.subject import SubjectBar
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ToolButton, announce, column, frame, row, styled
from tokenglass.ui.widgets.sub_tabs import SubTabs

_TABS = {
    "Whole": "From the tokens to the next token, and round again",
    "Layer": "Attention and the feed-forward part each read the stream and add to it",
    "Head": "One head’s query, keys, weights and values",
    "Feed-forward": "The most active neurons, and the tokens that each pushes up",
}
_PLAY_SECONDS = 5
_ROOMY = 450  # In a shorter panel, the caption gives its room to the picture.


class PicturePanel(Panel):
    opened = Signal(Part)
    """The user wants this part's own panel."""

    def __init__(self, workspace: Workspace) -> None:
        theme = workspace.theme
        self.save = SaveButton(
            workspace,
            "model",
            lambda: self.canvas,
            self._table,
            lambda: self.bar.heading.text(),
            origin=lambda: of_subject(workspace, self.shot.subject if self.shot else None),
            note=lambda: ABOUT[self.place.zoom],
        )
        self.widen = ToolButton(theme, "Widen the picture, or narrow it again", icon="fill")
        super().__init__(theme, "Model", "The transformer at work.", self.widen, self.save)
        self._workspace = workspace
        self.place = Place()
        self.shot: Snapshot | None = None
        """What is on screen."""

        self.bar, self.tabs = SubjectBar(workspace), SubTabs("Zooms of the picture", _TABS)
        self.canvas, self.details, self.empty = Canvas(theme), Details(), empty_state("")
        self.empty.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.play = ToolButton(theme, "Follow the token through", self.animate, icon="play")
        self._tools = frame(row(self.tabs, STRETCH, self.play, *self._zoom_buttons(), spacing=0))
        self._scroll = styled(QScrollArea(widgetResizable=True), "bare")
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setWidget(frame(column(self.bar, self._tools, self.canvas, self.empty, spacing=4), "surface"))
        self.set_body(column(self._scroll, self.details, spacing=4, margins=MARGINS))
        self._source = PictureSource(workspace, self.bar)
        self._connect()

    def show_whole(self) -> None:
        self._go(zoom=Zoom.WHOLE)

    def show_layer(self, layer: int) -> None:
        self._go(zoom=Zoom.LAYER, layer=layer, head=None)

    def show_head(self, layer: int, head: int) -> None:
        self._go(zoom=Zoom.HEAD, layer=layer, head=head)

    def show_feed_forward(self, layer: int) -> None:
        self._go(zoom=Zoom.FEED_FORWARD, layer=layer, head=None)

    def show_text(self, text: str, position: int | None = None) -> None:
        """The step that reads a sentence's token, by default its last. An empty text returns to the chat."""
        self.bar.set_text(text, position)

    def animate(self) -> None:
        self.canvas.light.play(_PLAY_SECONDS)

    def typed(self) -> tuple[str, int] | None:
        """The sentence on screen and the position that is read, unless it is the chat."""
        shot = self.shot
        return (self.bar.box.text() or EXAMPLE, shot.position) if shot and shot.subject.typed else None

    def refresh(self) -> None:
        if not self.isVisible():
            return
        with QSignalBlocker(self.tabs):
            self.tabs.choose(self.place.zoom)
        request, query = self._source.request(self.place), self._source.query
        shot = self._source.snapshot(request, self.shot)
        if shot is not self.shot:
            self._show(shot)
        example = "an example" * bool(shot and shot.subject.typed and not self.bar.box.text())
        waiting = query.status * (query.pending and query.status.startswith("Reading"))
        remark = waiting or example or "recomputed" * bool(shot and shot.recomputed)
        self.bar.entitle(shot.subject if shot else request.subject if request else None, remark=remark)
        if shot:
            self._show_details()
        else:
            self.details.hide()
            self._show_reason(query.status if request else self.bar.problem, failed=query.failed)
        for widget in (self._tools, self.canvas):
            widget.setVisible(shot is not None)
        self.empty.setVisible(shot is None)
        self.save.setEnabled(shot is not None)

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self.canvas.light.stop()
        if self._source.query.pending:
            self._source.forget()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.invalidate()

    def _zoom_buttons(self) -> list[ToolButton]:
        camera = self.canvas.camera
        return [
            ToolButton(self.theme, "Smaller", partial(camera.zoom, 1 / ZOOM_STEP), icon="minus"),
            ToolButton(self.theme, "Larger", partial(camera.zoom, ZOOM_STEP), icon="plus"),
        ]

    def _connect(self) -> None:
        workspace, details = self._workspace, self.details
        self._source.changed.connect(self.invalidate)
        workspace.host.leaving.connect(self._forget)
        self.theme.changed.connect(self._forget_drawing)
        self.tabs.changed.connect(lambda index: self._go(zoom=Zoom(index)))
        for pill in self.tabs.pills.values():
            pill.clicked.connect(self._fit_if_moved)
        self.canvas.picked.connect(self._follow_pick)
        self.canvas.reached.connect(self._keep_in_sight)
        self.canvas.activated.connect(self._enter)
        details.enter.clicked.connect(self._enter)
        details.open.clicked.connect(self._open)
        details.switch.clicked.connect(self._switch)
        details.vocabulary.toggled.connect(lambda on: self._go(whole_vocabulary=on))
        keys = {
            Qt.Key.Key_Backspace: self._leave,
            Qt.Key.Key_O: self._open,
            Qt.Key.Key_Space: self._switch,
            Qt.Key.Key_P: self.animate,
            Qt.Key.Key_PageUp: partial(self._turn_layer, -1),
            Qt.Key.Key_PageDown: partial(self._turn_layer, 1),
        }
        for key, action in keys.items():
            QShortcut(key, self.canvas, context=Qt.ShortcutContext.WidgetShortcut).activated.connect(action)

    def _show(self, shot: Snapshot | None) -> None:
        before, self.shot = self.shot, shot
        same = before and shot and before.step is shot.step and before.record == shot.record
        self._draw(self.canvas.boards[0] if same else None)
        if shot is None:
            return
        self.tabs.rename("Whole", f"Layer {shot.layer}", f"Head {shot.layer}.{shot.head}", "Feed-forward")
        if before and before.asked.zoom != shot.asked.zoom and self.canvas.hasFocus():
            announce(self.canvas, self.canvas.boards[self.canvas.current].title)
        moved_on = shot.subject.why in ("paused", "newest") and not (before and before.position == shot.position)
        if moved_on and not self._source.hurried(shot.subject):
            self.canvas.light.play(0.85 * SLOW_SECONDS)

    def _draw(self, whole: Sketch | None = None) -> None:
        if shot := self.shot:
            self.canvas.show_boards(draw_boards(self.theme, shot, whole), min(shot.asked.zoom, Zoom.HEAD))
        else:
            self.canvas.show_boards([], 0)

    def _show_details(self) -> None:
        if shot := self.shot:
            part = self.canvas.part
            late = shot.asked.zoom == Zoom.FEED_FORWARD and is_late(shot.step.architecture, shot.layer)
            self.details.show_part(part, shot.asked.zoom, self._workspace.session.changes, late=late)
            self.details.setVisible(bool(part or late) or self.height() >= self.theme.px(_ROOMY))

    def _show_reason(self, reason: str, *, failed: bool) -> None:
        model = self._workspace.host.model
        if model and model.decoder.opaque:
            reason, failed = f"The picture is unavailable. {model.decoder.opaque}", False
        waiting = "The model is not loaded, so it cannot be drawn." if model is None else "Waiting for the first token…"
        styled(self.empty, "error" if failed else "muted").setText(reason or waiting)

    def _forget(self) -> None:
        self.place = Place(self.place.zoom)
        self._show(None)

    def _forget_drawing(self) -> None:
        """The boards hold the theme's colours."""
        if self.isVisible():
            self._draw()
        else:
            self._show(None)

    def _go(self, **changes: Any) -> None:
        self.place = replace(self.place, **changes)
        self.invalidate()

    def _fit_if_moved(self) -> None:
        if self.canvas.camera.free:
            self.canvas.fit()

    def _keep_in_sight(self, point: QPointF) -> None:
        place = self.canvas.mapToParent(point.toPoint())
        self._scroll.ensureVisible(place.x(), place.y())

    def _follow_pick(self) -> None:
        """The other zooms open on the part that was picked last."""
        part = self.canvas.part
        if part and part.inside:
            self._go(layer=part.inside.layer, head=part.inside.head)
        self._show_details()

    def _enter(self) -> None:
        part = self.canvas.part
        if part and part.inside:
            self._go(zoom=part.inside.zoom, layer=part.inside.layer, head=part.inside.head)
            self.canvas.setFocus()
        else:
            self._open()

    def _leave(self) -> None:
        """The part that was open stays picked."""
        if (shot := self.shot) and (zoom := shot.asked.zoom) != Zoom.WHOLE:
            names = {Zoom.LAYER: f"Layer {shot.layer}", Zoom.HEAD: f"Head {shot.layer}.{shot.head}"}
            outer = Zoom.WHOLE if zoom == Zoom.LAYER else Zoom.LAYER
            self.canvas.pick(names.get(zoom, f"Feed-forward {shot.layer}"), outer)
            self._go(zoom=outer)

    def _turn_layer(self, steps: int) -> None:
        if shot := self.shot:
            layer = self.place.layer if self.place.layer is not None else shot.layer
            self._go(layer=min(max(layer + steps, 0), shot.step.architecture.layers - 1))

    def _open(self) -> None:
        if part := self.canvas.part:
            self._select()
            self.opened.emit(part)

    def _switch(self) -> None:
        session, part = self._workspace.session, self.canvas.part
        if part and part.component:
            self._select()
            session.change_model(session.changes.toggled(part.component))

    def _select(self) -> None:
        """Other panels explain only a selected token, and only for one is a long chat read again."""
        if self.shot and self.shot.subject.why == "least certain":
            self.bar.choose(self.shot.subject.position)

    def _table(self) -> Table:
        yield "part", "figures"
        yield from ((part.name, part.text) for part in self.canvas.boards[self.canvas.current].parts)
