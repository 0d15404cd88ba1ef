"""One word in two senses, and in the same sense as a control: one vector at the input, which the layers pull apart."""

import math
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from tokenglass.insight.layers import Occurrence, find_word, likeness, vectors
from tokenglass.model.access import ModelAccess
from tokenglass.ui.panels.layers.chart import DASHED, Plot, Series
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import label
from tokenglass.ui.widgets.wording import quoted

EXAMPLE = ("light", "Turn on the light", "This weight is very light", "He read by a dim light")
FIELDS = ("Word", "Sentence", "Another sense", "The same sense")
_TYPING_MILLISECONDS = 300


@dataclass(frozen=True)
class Parting:
    """How one word's vectors in two sentences move apart through the layers.

    `cosines` starts at the input. `pieces` are those of the token that is followed in each sentence. The
    `control` is the same for the first sentence and a third, in which the word has the same sense.
    """

    places: tuple[Occurrence, Occurrence]
    pieces: tuple[bytes, bytes]
    cosines: list[float]
    control: "Parting | None" = None

    @property
    def placed_apart(self) -> bool:
        """Whether one token has two input vectors, as in a model that adds a vector for the position."""
        return self.places[0].ids[-1] == self.places[1].ids[-1] and self.cosines[0] < 1 - 1e-9


class WordForm(QWidget):
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.query = ModelQuery[Parting](workspace.session)
        self.word, self.first, self.second, self.control = self._boxes = [QLineEdit() for _ in FIELDS]
        self.control.setPlaceholderText("The control: another sentence with the first one’s sense")
        self.texts = EXAMPLE
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self._typing.timeout.connect(self._take)
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(4)
        for name, box, text in zip(FIELDS, self._boxes, EXAMPLE, strict=True):
            box.setText(text)
            box.setAccessibleName(name)
            box.textChanged.connect(lambda: self._typing.start())
            box.returnPressed.connect(self._take)
            form.addRow(label(name, "muted"), box)
        self.query.changed.connect(self.changed)

    def fill(self, word: str, first: str, second: str, control: str) -> None:
        for box, text in zip(self._boxes, (word, first, second, control), strict=True):
            box.setText(text)
        self._take()

    def parting(self) -> Parting | None:
        """None while `query.status` has something to say instead."""
        return self.query.get(self.texts, partial(_compute, *self.texts))

    def _take(self) -> None:
        self._typing.stop()
        self.texts = self.word.text(), self.first.text(), self.second.text(), self.control.text()
        self.changed.emit()


def _compute(word: str, first: str, second: str, control: str, access: ModelAccess) -> Parting:
    tokenizer = access.model.tokenizer
    sentences = {"first sentence": first, "second sentence": second}
    if control.strip():
        sentences["third sentence"] = control
    places = [find_word(tokenizer, word, sentence, name) for name, sentence in sentences.items()]
    found = [vectors(access.scratch(place.ids), len(place.ids) - 1, access.interrupt) for place in places]

    def from_first(other: int, control: Parting | None = None) -> Parting:
        pieces = tokenizer.piece(places[0].ids[-1]), tokenizer.piece(places[other].ids[-1])
        return Parting((places[0], places[other]), pieces, likeness(found[0], found[other]).tolist(), control)

    return from_first(1, from_first(2) if len(places) > 2 else None)


def parting_plot(parting: Parting) -> Plot:
    series = [Series("cosine", "text", parting.cosines)]
    if control := parting.control:
        series = [
            Series("another sense", "text", parting.cosines),
            Series("the same", "muted", control.cosines, DASHED),
        ]
    lowest = min(math.floor(min(min(line.values) for line in series) * 4), 2)
    return Plot(
        "How alike the word’s vector is to the first sentence’s (cosine)",
        tuple(series),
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
    if (control := parting.control) and control.places[1].ids[-1] == first[-1]:
        return f"{one} starts the same in all three. {_against_control(after, control.cosines[1:])}"
    return f"{one} starts the same in both, and differs most after layer {layer}."


def _against_control(other: list[float], same: list[float]) -> str:
    closer = sum(kept > parted for kept, parted in zip(same, other, strict=True))
    return f"The same sense stays closer in {closer} of the {len(same)} layers."


def parting_notes(parting: Parting) -> str:
    control = parting.control
    places = (*parting.places, *(control.places if control else ()))
    notes = ["A token has one input vector, whatever it means. Any two sentences pull it apart, so"]
    notes.append("only the gap between the lines can be due to the sense." if control else "add a control to compare.")
    if control and control.places[1].ids[-1] != places[0].ids[-1]:
        notes.append("The control has another token for the word, so it differs even at the input.")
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
    columns = {"cosine": parting.cosines} | ({"control_cosine": parting.control.cosines} if parting.control else {})
    yield "after_layer", *columns
    for layer, cosines in enumerate(zip(*columns.values(), strict=True), -1):
        yield "input" if layer < 0 else layer, *cosines
