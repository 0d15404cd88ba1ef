"""The four ways to see one token's attention."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QSizePolicy, QWidget

from tokenglass.ui.panels.attention import tables
from tokenglass.ui.panels.attention.arcs import Arcs
from tokenglass.ui.panels.attention.arithmetic import Arithmetic
from tokenglass.ui.panels.attention.context import TintedContext
from tokenglass.ui.panels.attention.leaders import Leaders
from tokenglass.ui.panels.attention.matrix import MatrixChart
from tokenglass.ui.panels.attention.scene import Scene, share
from tokenglass.ui.panels.attention.shades import Legend
from tokenglass.ui.panels.attention.source import AttentionSource
from tokenglass.ui.panels.attention.tokens import TokenPicks
from tokenglass.ui.panels.figure.unrolling import screen_only
from tokenglass.ui.panels.panel import empty_state
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ElidedLabel, ToolButton, column, frame, label, row, styled
from tokenglass.ui.widgets.sub_tabs import SubTabs

ARCS, CONTEXT, MATRIX, ARITHMETIC = range(4)
CAVEAT = "Attention is where a head looks, not what mattered."
_SINK = (
    "A head must share out 100% even when it has nothing to look for, and most park the spare part on the first\n"
    "token: the attention sink. Leaving it out of the colours lets the rest show. The numbers always include it."
)


class Views(QWidget):
    """The view that is not on show asks the model nothing."""

    def __init__(self, workspace: Workspace, source: AttentionSource, tabs: SubTabs) -> None:
        super().__init__()
        theme = workspace.theme
        self._source, self._tabs = source, tabs
        self._scene: Scene | None = None
        self.picks = TokenPicks(self)
        self.key_picked = self.picks.key_picked
        self.arcs, self.finding = Arcs(theme, self.picks), label(wrap=True)
        self.finding.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.context, self.leaders = TintedContext(theme, self.picks), Leaders(theme)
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
        self._caveat, self._tinted = (
            label(CAVEAT, "small", wrap=True),
            screen_only(label("also tinted in the chat", "small")),
        )
        self._caveat.setSizePolicy(policy.horizontalPolicy(), QSizePolicy.Policy.Preferred)
        scale = row(self._caveat, self.sink, self.legend, spacing=4)
        scale.setStretch(0, 1)
        self._scale = frame(scale)
        self._title = frame(row(self.caption, self._tinted, self.turn, self.back, self.earlier, self.later, spacing=4))
        self._charts = self.arcs, self.leaders, self.matrix, self.arithmetic
        layout = column(
            self.context, self._title, *self._charts, self.lack, self.finding, self.explanation, self._scale, spacing=4
        )
        layout.setStretchFactor(self.context, 3)
        for widget in (*self._charts, self.lack):
            layout.setStretchFactor(widget, 2)
        self.setLayout(layout)
        for view in (self.leaders, self.arithmetic):
            view.key_picked.connect(self.key_picked)
        theme.changed.connect(self._style_sink)
        self._theme = theme
        self._style_sink()

    def show_scene(self, scene: Scene) -> None:
        self._scene = scene
        show = (self._show_arcs, self._show_context, self._show_matrix, self._show_arithmetic)[self._tabs.current]
        shown = show(scene) or [self.lack]
        self.lack.setText(self._source.lack)
        styled(self.lack, "error" if self._source.failed else "muted")
        views = *self._charts, self.context, self.lack, self.finding
        tools = self.turn, self.back, self.earlier, self.later, self.sink, self._caveat, self._tinted
        for widget in (*views, *tools, self.explanation, self._title, self._scale):
            widget.setVisible(widget in shown)

    def about_to_show(self, scene: Scene) -> bool:
        """A pair follows its row within a moment. Keeping the last picture until then avoids a flash."""
        showing = self._tabs.current == ARITHMETIC and self.arithmetic.isVisible()
        return showing and self._source.pair(scene) is None and self._source.pending

    def figure_parts(self) -> list[QWidget]:
        """What a saved figure has of the view on show."""
        parts = self.context, self._title, *self._charts, self.finding, self.explanation, self.legend
        return [part for part in parts if part.isVisible()]

    def figure_note(self) -> str:
        notes = [CAVEAT]
        if self.arcs.isVisible():
            cut = any(isinstance(place, range) for place in self.arcs.line.places)
            notes.append("The thicker the arc, the more attention" + "; “…” stands for tokens left out" * cut + ".")
        if self._scene and self._scene.first_scaled and self.legend.isVisible():
            notes.append("The first token, the sink, is hatched: it is off the scale, but counts in the numbers.")
        return " ".join(notes)

    def table(self) -> Table:
        if scene := self._scene:
            if self.matrix.isVisible() and self.matrix.weights is not None:
                return tables.matrix_table(scene, self.matrix.weights)
            if self.arithmetic.isVisible() and self.arithmetic.pair:
                return tables.pair_table(scene, self.arithmetic.pair)
            return tables.context_table(scene)
        return ()

    def _show_arcs(self, scene: Scene) -> list[QWidget]:
        self.arcs.show_scene(scene)
        self.legend.show_top(scene.top)
        self.caption.setText(scene.heads_text.capitalize())
        table = self._source.control(scene)
        self.finding.setText(f"{scene.finding()} {'' if table is None else scene.control(table)}".strip())
        self.finding.setMinimumHeight(2 * self.finding.fontMetrics().lineSpacing())  # Or the arcs would jump.
        self.explanation.setText(scene.window_text())
        shown: list[QWidget] = [self._title, self.arcs, self.finding, self._caveat, self._scale]
        if self.explanation.text():
            shown.append(self.explanation)
        if scene.key is not None:
            return [*shown, self.turn, self.back]
        return shown if scene.subject.typed else [*shown, self._tinted]

    def _show_context(self, scene: Scene) -> list[QWidget]:
        self.context.show_scene(scene)
        self.leaders.show_scene(scene)
        self.legend.show_top(scene.top)
        self.explanation.setText(scene.explanation())
        shown: list[QWidget] = [self.explanation, self.context, self._title, self.leaders, self.sink, self._scale]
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
        return [self._title, self.matrix, self.sink, self._scale]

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
