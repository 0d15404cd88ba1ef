"""The three ways to see one token's attention, and the overview of heads that they share."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QSizePolicy, QWidget

from tokenglass.ui.panels.attention import tables
from tokenglass.ui.panels.attention.arithmetic import Arithmetic
from tokenglass.ui.panels.attention.context import TintedContext
from tokenglass.ui.panels.attention.leaders import Leaders
from tokenglass.ui.panels.attention.matrix import MatrixChart
from tokenglass.ui.panels.attention.overview import Overview
from tokenglass.ui.panels.attention.scene import Scene, share
from tokenglass.ui.panels.attention.shades import Legend
from tokenglass.ui.panels.attention.source import AttentionSource
from tokenglass.ui.panels.panel import empty_state
from tokenglass.ui.panels.saving import SaveButton, Table
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ElidedLabel, ToolButton, column, frame, label, row, styled
from tokenglass.ui.widgets.sub_tabs import SubTabs

CONTEXT, MATRIX, ARITHMETIC = range(3)
_SINK = (
    "A head must share out 100% even when it has nothing to look for, and most park the spare part on the first\n"
    "token: the attention sink. Leaving it out of the colours lets the rest show. The numbers always include it."
)


class Views(QWidget):
    """The view that is not on show asks the model nothing."""

    key_picked = Signal(object)

    def __init__(self, workspace: Workspace, source: AttentionSource, tabs: SubTabs) -> None:
        super().__init__()
        theme = workspace.theme
        self._source, self._tabs = source, tabs
        self._scene: Scene | None = None
        self.context, self.leaders = TintedContext(theme), Leaders(theme)
        self.matrix, self.arithmetic = MatrixChart(theme), Arithmetic(theme)
        self.explanation, self.caption = label(look="small", wrap=True), ElidedLabel(look="heading")
        self.lack = empty_state("")
        self.lack.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.back = ToolButton(theme, "Back to tokens", lambda: self.key_picked.emit(None), icon="close")
        self.turn = ToolButton(theme, "Where it looks", tip="Show where this token looks instead (or double-click it)")
        self.earlier = ToolButton(theme, "Look at an earlier token", lambda: self._step_key(-1), icon="previous")
        self.later = ToolButton(theme, "Look at a later token", lambda: self._step_key(1), icon="next")
        self.legend = Legend(theme)
        self.sink = QCheckBox("Keep the sink off the scale")
        self.sink.setChecked(True)
        self.sink.setToolTip(_SINK)
        self.sink.setAccessibleDescription(_SINK)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        policy.setHorizontalStretch(1)
        self.sink.setSizePolicy(policy)
        self._scale = frame(row(self.sink, self.legend, spacing=4))
        self._title = frame(row(self.caption, self.turn, self.back, self.earlier, self.later, spacing=4))
        parts = self.explanation, self.context, self._title, self.leaders, self.matrix, self.arithmetic, self.lack
        layout = column(*parts, self._scale, spacing=4)
        layout.setStretchFactor(self.context, 3)
        for widget in (self.leaders, self.matrix, self.arithmetic, self.lack):
            layout.setStretchFactor(widget, 2)
        self.setLayout(layout)
        for view in (self.context, self.leaders, self.arithmetic):
            view.key_picked.connect(self.key_picked)
        theme.changed.connect(self._style_sink)
        self._theme = theme
        self._style_sink()

    def show_scene(self, scene: Scene) -> None:
        self._scene = scene
        show = (self._show_context, self._show_matrix, self._show_arithmetic)[self._tabs.current]
        shown = show(scene) or [self.lack]
        self.lack.setText(self._source.lack)
        styled(self.lack, "error" if self._source.failed else "muted")
        views = self.context, self.leaders, self.matrix, self.arithmetic, self.lack
        tools = self.turn, self.back, self.earlier, self.later
        for widget in (*views, *tools, self.explanation, self._title, self._scale):
            widget.setVisible(widget in shown)

    def about_to_show(self, scene: Scene) -> bool:
        """A pair follows its row within a moment. Keeping the last picture until then avoids a flash."""
        showing = self._tabs.current == ARITHMETIC and self.arithmetic.isVisible()
        return showing and self._source.pair(scene) is None and self._source.pending

    def table(self) -> Table:
        if scene := self._scene:
            if self.matrix.isVisible() and self.matrix.weights is not None:
                return tables.matrix_table(scene, self.matrix.weights)
            if self.arithmetic.isVisible() and self.arithmetic.pair:
                return tables.pair_table(scene, self.arithmetic.pair)
            return tables.context_table(scene)
        return ()

    def _show_context(self, scene: Scene) -> list[QWidget]:
        self.context.show_scene(scene)
        self.leaders.show_scene(scene)
        self.legend.show_top(scene.top)
        self.explanation.setText(scene.explanation())
        shown: list[QWidget] = [self.explanation, self.context, self._title, self.leaders, self._scale]
        if scene.key is None:
            self.caption.setText(f"Looked at most · {scene.heads_text}")
            return shown
        caption = f"Heads that look most at {scene.name(scene.key)}"
        self.caption.setText(f"{caption} ({share(scene.weights[scene.key])} here)", caption)
        return [*shown, self.turn, self.back]

    def _show_matrix(self, scene: Scene) -> list[QWidget]:
        if (table := self._source.matrix(scene)) is None:
            return []
        self.matrix.show_matrix(scene, table)
        self.legend.show_top(self.matrix.top)
        whole = table.shape[-1] >= len(scene.subject.ids) - (not scene.subject.typed)
        self.caption.setText(
            f"{'Every token' if whole else f'The first {table.shape[-1]} tokens'} · {scene.heads_text}"
        )
        return [self._title, self.matrix, self._scale]

    def _show_arithmetic(self, scene: Scene) -> list[QWidget]:
        if (answer := self._source.pair(scene)) is None:
            return []
        pair = answer[1]
        self.arithmetic.show_pair(*answer)
        seen = scene.name(pair.key_position)
        self.caption.setText(f"{scene.name(scene.query)} looks at {seen} · layer {pair.layer}, head {pair.head}")
        self.explanation.setText(
            f"A mean has no query or key, so this is its head that looks most at {seen}."
            if None in (scene.layer, scene.head)
            else f"The head makes three lists of {len(pair.query)} numbers from each token. Each bar is one number."
        )
        return [self.explanation, self._title, self.earlier, self.later, self.arithmetic]

    def _step_key(self, step: int) -> None:
        if self._scene and self.arithmetic.pair:
            self.key_picked.emit(min(max(self.arithmetic.pair.key_position + step, 0), self._scene.query))

    def _style_sink(self) -> None:
        """Fusion's own empty box cannot be seen on a dark ground."""
        theme = self._theme
        box = f"border: 1px solid {theme.colour('muted').name()}; border-radius: 2px"
        size = theme.font("small").pixelSize()
        self.sink.setStyleSheet(f"QCheckBox {{ font-size: {size}px; }} QCheckBox::indicator:unchecked {{ {box}; }}")


class HeadPicker(QWidget):
    picked = Signal(object, object)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._scene: Scene | None = None
        self.overview, self.legend = Overview(workspace.theme), Legend(workspace.theme)
        self.layer, self.head = QComboBox(), QComboBox()
        self.caption = ElidedLabel(look="small")
        self.save = SaveButton(workspace, "attention heads", lambda: self, self._table)
        self.save.setAccessibleName("Save the overview of heads or its numbers")
        for box, name in ((self.layer, "Layer"), (self.head, "Head")):
            box.setAccessibleName(name)
            box.setToolTip(f"One {name.lower()}, or the mean of them all")
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            box.activated.connect(self._read_boxes)
        title = ElidedLabel("Heads", "heading")
        title.setToolTip(
            "Each layer has several heads. Each head shares out its own 100%, and looks for its own thing."
        )
        top = row(title, self.layer, self.head, self.save, spacing=4)
        self.setLayout(column(top, self.overview, row(self.caption, self.legend), spacing=2))
        self.overview.picked.connect(self.picked)

    def show_scene(self, scene: Scene) -> None:
        self._scene = scene
        self.overview.show_scene(scene)
        self.legend.show_top(float(scene.overview.max()))
        layers, heads, _ = scene.row.weights.shape
        for box, noun, count, index in (
            (self.layer, "layer", layers, scene.layer),
            (self.head, "head", heads, scene.head),
        ):
            if box.count() != count + 1:
                box.clear()
                box.addItems([f"All {noun}s", *(f"{noun.capitalize()} {number}" for number in range(count))])
            box.setCurrentIndex(0 if index is None else index + 1)
        key = scene.key
        what = "the most that one head gives any token" if key is None else f"what one head gives {scene.name(key)}"
        self.caption.setText(f"Each cell: {what}.")

    def _read_boxes(self) -> None:
        self.picked.emit(*(box.currentIndex() - 1 if box.currentIndex() else None for box in (self.layer, self.head)))

    def _table(self) -> Table:
        return tables.overview_table(self._scene) if self._scene else ()
