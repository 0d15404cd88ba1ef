"""The lower half of the panel: every head of the model, with its label, to pick one from."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from tokenglass.insight.heads import THRESHOLDS, Habit, HeadScores
from tokenglass.ui.panels.attention import tables
from tokenglass.ui.panels.attention.habits import LABELS, PROBE, describe_habit
from tokenglass.ui.panels.attention.overview import Overview
from tokenglass.ui.panels.attention.scene import Scene
from tokenglass.ui.panels.attention.shades import Legend
from tokenglass.ui.panels.figure.origin import of_subject
from tokenglass.ui.panels.saving import SaveButton, Table
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ElidedLabel, button, column, frame, label, row
from tokenglass.ui.widgets.wording import counted


class HeadPicker(QWidget):
    """`habits` has a button for each label. It explains a mark, and steps through the heads that have it."""

    picked = Signal(object, object)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._scene: Scene | None = None
        self.scores: HeadScores | None = None
        self.overview, self.legend = Overview(workspace.theme), Legend(workspace.theme)
        self.layer, self.head = QComboBox(), QComboBox()
        self.caption, self.about = ElidedLabel(look="small"), label(look="small", wrap=True)
        self.habits = {
            habit: button(f"{words.mark} {words.title}", partial(self._step, habit), "pill")
            for habit, words in LABELS.items()
        }
        for habit, pill in self.habits.items():
            pill.setCheckable(True)
            pill.setAccessibleName(f"Go to the next {LABELS[habit].noun}")
        scale = frame(row(self.caption, self.legend))
        self.save = SaveButton(
            workspace,
            "attention heads",
            lambda: [self.overview, scale],
            self._table,
            lambda: f"Where each head looks from {self._scene.name(self._scene.query)}" if self._scene else "",
            origin=lambda: of_subject(workspace, self._scene.subject if self._scene else None),
            note=self._note,
        )
        self.save.setAccessibleName("Save the overview of heads or its numbers")
        for box, name in ((self.layer, "Layer"), (self.head, "Head")):
            box.setAccessibleName(name)
            box.setToolTip(f"One {name.lower()}, or the mean of them all")
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            box.activated.connect(self._read_boxes)
        title = ElidedLabel("Heads", "heading")
        title.setToolTip("Each layer has several heads, and each head shares out its own 100%.")
        top = row(title, self.layer, self.head, self.save, spacing=4)
        pills = row(*self.habits.values(), STRETCH, spacing=4)
        self.setLayout(column(top, self.overview, scale, pills, self.about, spacing=4))
        self.overview.picked.connect(self.picked)

    def show_scene(self, scene: Scene, scores: HeadScores | None, lack: str) -> None:
        """`lack` says why there are no `scores`."""
        self._scene, self.scores = scene, scores
        self.overview.show_scene(scene, scores)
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
        what = "a head’s largest weight" + ", the sink aside" * scene.first_scaled
        if scene.key is not None:
            what = f"what one head gives {scene.name(scene.key)}"
        self.caption.setText(f"Each cell: {what}.")
        for habit, pill in self.habits.items():
            labelled = scores.heads_with(habit) if scores else []
            pill.setEnabled(bool(labelled))
            pill.setChecked((scene.layer, scene.head) in labelled)
            found = f"{counted(len(labelled), 'head')} with {_criterion(habit)}, on {PROBE}"
            pill.setToolTip(f"{found}.\nClick to step through them, from the strongest." if scores else lack)
        habit_text = lack if scores is None else f"The marks are habits, measured on {PROBE}."
        if scores and scene.layer is not None and scene.head is not None:
            habit_text = describe_habit(scores, scene.layer, scene.head)
        self.about.setText(f"{habit_text} {_sharing(scene, scene.head)}")
        self.about.setMinimumHeight(2 * self.about.fontMetrics().lineSpacing())  # Or the grid would jump under a drag.

    def _step(self, habit: Habit) -> None:
        if (scene := self._scene) and self.scores and (labelled := self.scores.heads_with(habit)):
            here = next((index for index, place in enumerate(labelled) if place == (scene.layer, scene.head)), -1)
            self.picked.emit(*labelled[(here + 1) % len(labelled)])

    def _read_boxes(self) -> None:
        self.picked.emit(*(box.currentIndex() - 1 if box.currentIndex() else None for box in (self.layer, self.head)))

    def _table(self) -> Table:
        return tables.overview_table(self._scene, self.scores) if self._scene else ()

    def _note(self) -> str:
        marks = [f"{words.mark} {words.noun}: {_criterion(habit)}" for habit, words in LABELS.items()]
        lines = [f"The marks were measured on {PROBE}.", *marks] if self.scores else []
        return "\n".join([*lines, _sharing(self._scene, None)]) if self._scene else ""


def _criterion(habit: Habit) -> str:
    return f"over {THRESHOLDS[habit]:.0%} of the attention on {LABELS[habit].target}"


def _sharing(scene: Scene, head: int | None) -> str:
    if scene.row.group_size == 1:
        return "In this model each head has keys and values of its own."
    if head is None:
        return f"In each layer, the {scene.row.group_size} heads in a bracket share keys and values."
    group = scene.row.group(head)
    return f"Heads {group[0]} {'and' if len(group) == 2 else 'to'} {group[-1]} share keys and values."
