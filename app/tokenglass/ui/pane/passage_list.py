"""The line above a reply that says which passages it read, and opens to show them with the near misses."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLabel

from tokenglass.chat.conversation import Node
from tokenglass.text.reading import Match, Passage, Reading
from tokenglass.ui.pane.attachments import LineButton
from tokenglass.ui.widgets.controls import RIGHT, STRETCH, ElidedLabel, column, frame, label, row
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import counted, signed

_RANKED = (
    "Each score joins how many of the question’s words a passage has with how close its meaning is. "
    "Being read does not mean being used: Sources, in the Why view, shows what the reply rests on."
)
_BY_WORDS = "Found by words alone, so a passage that says it in other words may have been missed."
_NO_MATCH = "No passage has the question’s words, so the model got the opening."
_NOTES = "The model took these notes, a part at a time, and wrote the reply from them alone."


def reading_summary(reading: Reading) -> str:
    names = list(dict.fromkeys(reading.files))
    files = " and ".join(names) if len(names) <= 2 else counted(len(names), "file")
    if reading.notes:
        return f"{files}, summarised in {counted(len(reading.notes), 'part')}"
    return f"{files}, {len(reading.read)} of {counted(reading.searched, 'passage')} read"


class PassageList(QFrame):
    """It is hidden for a reply that searched nothing. The list is built when it is first opened."""

    def __init__(self, theme: Theme, node: Node) -> None:
        super().__init__()
        self._theme, self._reading = theme, node.reply.prompt.reading if node.reply else Reading()
        self.rows: list[PassageRow] = []
        self._list: QFrame | None = None
        if not self._reading.files:
            self.hide()
            return
        self.toggle = LineButton(theme, self._toggle, "next", "muted")
        self.toggle.setText(reading_summary(self._reading))
        self.toggle.setToolTip("Show what the model was given")
        self._column = column(row(self.toggle, STRETCH), spacing=4)
        self.setLayout(self._column)

    def _toggle(self) -> None:
        if self._list is None:
            self._list = self._build()
            self._list.hide()
            self._column.addWidget(self._list)
        self._list.setHidden(not self._list.isHidden())
        self.toggle.set_icon("next" if self._list.isHidden() else "down")

    def _build(self) -> QFrame:
        reading = self._reading
        notes = [self._row(note, None) for note in reading.notes]
        read, missed = ([self._row(one.passage, one) for one in matches] for matches in (reading.read, reading.missed))
        self.rows = [*notes, *read, *missed]
        about = _NOTES if notes else _RANKED
        if read and reading.read[0].meaning is None:
            about = _BY_WORDS if reading.read[0].score else _NO_MATCH
        heading = [_indented(label("Near misses, not read", "heading"))] if missed else []
        parts = [*notes, *read, *heading, *missed, _indented(label(about, "small", wrap=True))]
        return frame(column(*parts, spacing=6, margins=(4, 6, 12, 8)), "option")

    def _row(self, passage: Passage, match: Match | None) -> "PassageRow":
        place = f"page {passage.page}" if passage.page else f"passage {match.number + 1:,}" if match else ""
        if match is None:
            place = f"from {place}" if place else "note"
        several = len(self._reading.files) > 1
        return PassageRow(self._theme, f"{passage.file}, {place}" if several else place.capitalize(), passage, match)


class PassageRow(QFrame):
    """A passage's place, scores and first words. A click shows all of it."""

    def __init__(self, theme: Theme, title: str, passage: Passage, match: Match | None) -> None:
        super().__init__()
        self.title = LineButton(theme, self._toggle, "next")
        self.title.setText(title)
        self.scores, self.opening = ElidedLabel(look="small"), ElidedLabel(" ".join(passage.text.split()), "small")
        self.scores.setAlignment(RIGHT)
        if match:
            score = f"score {match.score:.2f}"
            parts = "" if match.meaning is None else f"words {match.words:.2f} · meaning {signed(match.meaning)} · "
            self.scores.setText(parts + score, score)
        self.opening.setToolTip("")
        self.text = label(passage.text, wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setMinimumWidth(1)
        self.text.hide()
        body = column(self.opening, self.text, spacing=0, margins=(theme.px(22), 0, 0, 0))
        self.setLayout(column(row(self.title, self.scores), body, spacing=0))

    def _toggle(self) -> None:
        whole = self.text.isHidden()
        self.text.setVisible(whole)
        self.opening.setVisible(not whole)
        self.title.set_icon("down" if whole else "next")


def _indented(text: QLabel) -> QLabel:
    text.setContentsMargins(6, 4, 0, 0)
    return text
