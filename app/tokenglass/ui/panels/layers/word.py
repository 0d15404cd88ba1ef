"""One word in two sentences: the same vector at the input, and how the two part in the layers."""

import math
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from tokenglass.insight.layers import Occurrence, find_word, likeness, vectors
from tokenglass.model.access import ModelAccess
from tokenglass.ui.panels.layers.chart import Plot, Series
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import label
from tokenglass.ui.widgets.wording import quoted

EXAMPLE = ("light", "Turn on the light", "This weight is very light")
_TYPING_MILLISECONDS = 300


@dataclass(frozen=True)
class Parting:
    """How one word's vectors in two sentences move apart through the layers.

    `cosines` starts at the input. `pieces` are those of the token that is followed in each sentence.
    """

    places: tuple[Occurrence, Occurrence]
    pieces: tuple[bytes, bytes]
    cosines: list[float]

    @property
    def placed_apart(self) -> bool:
        """Whether one token has two input vectors, as in a model that adds a vector for the position."""
        return self.places[0].ids[-1] == self.places[1].ids[-1] and self.cosines[0] < 1 - 1e-9


class WordForm(QWidget):
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.query = ModelQuery[Parting](workspace.session)
        self.word, self.first, self.second = self._boxes = QLineEdit(), QLineEdit(), QLineEdit()
        self._texts = EXAMPLE
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self._typing.timeout.connect(self._take)
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(4)
        for name, box, text in zip(("Word", "First sentence", "Second sentence"), self._boxes, EXAMPLE, strict=True):
            box.setText(text)
            box.setAccessibleName(name)
            box.textChanged.connect(lambda: self._typing.start())
            box.returnPressed.connect(self._take)
            form.addRow(label(name, "muted"), box)
        self.query.changed.connect(self.changed)

    def fill(self, word: str, first: str, second: str) -> None:
        for box, text in zip(self._boxes, (word, first, second), strict=True):
            box.setText(text)
        self._take()

    def parting(self) -> Parting | None:
        """None while `query.status` has something to say instead."""
        return self.query.get(self._texts, partial(_compute, *self._texts))

    def _take(self) -> None:
        self._typing.stop()
        self._texts = self.word.text(), self.first.text(), self.second.text()
        self.changed.emit()


def _compute(word: str, first: str, second: str, access: ModelAccess) -> Parting:
    tokenizer = access.model.tokenizer
    places = find_word(tokenizer, word, first, "first sentence"), find_word(tokenizer, word, second, "second sentence")
    one, other = (vectors(access.scratch(place.ids), len(place.ids) - 1, access.interrupt) for place in places)
    pieces = tokenizer.piece(places[0].ids[-1]), tokenizer.piece(places[1].ids[-1])
    return Parting(places, pieces, likeness(one, other).tolist())


def parting_plot(parting: Parting) -> Plot:
    lowest = min(math.floor(min(parting.cosines) * 4), 0)
    return Plot(
        "How alike the two vectors are, where 1 is the same direction",
        (Series("cosine", "text", parting.cosines),),
        {quarter / 4: f"{quarter / 4:g}" for quarter in range(lowest, 5)},
        "{:.3f}".format,
    )


def parting_outcome(parting: Parting) -> str:
    first, second = (place.ids for place in parting.places)
    one, other = map(quoted, parting.pieces)
    if first == second:
        return f"They never part: the text up to {one} is the same, and a token cannot see what follows it."
    if first[-1] != second[-1]:
        return f"{one} and {other} are different tokens, so they differ even at the input."
    after = parting.cosines[1:]
    layer = after.index(min(after))
    if parting.placed_apart:
        return f"{one} starts out differing only by its position, and differs most after layer {layer}."
    return f"{one} starts the same in both, and differs most after layer {layer}."


def parting_notes(parting: Parting) -> str:
    places = parting.places
    notes = ["A token has one input vector, whatever it means. Only the layers mix in the words before it."]
    if parting.placed_apart:
        notes.append("This model adds a second vector to it, for its position in the text.")
    if any(len(place.ids) - place.start > 1 for place in places):
        notes.append("This word is several tokens: its last is followed, since that one has seen the others.")
    if any(place.repeated for place in places):
        notes.append("Where the word comes more than once, the last is followed.")
    if any(len(place.ids) == 1 for place in places):
        notes.append("A text’s first token has nothing before it, and as the attention sink gets an unusual vector.")
    return " ".join(notes)


def parting_table(parting: Parting) -> Table:
    yield "after_layer", "cosine"
    for layer, cosine in enumerate(parting.cosines, -1):
        yield "input" if layer < 0 else layer, cosine
