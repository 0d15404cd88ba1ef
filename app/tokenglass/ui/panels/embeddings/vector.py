"""The page that shows every number of a vector."""

from typing import NamedTuple

import numpy as np
from PySide6.QtWidgets import QLabel, QPlainTextEdit

from tokenglass.insight.embeddings import Vectors
from tokenglass.insight.expression import Term, split_note
from tokenglass.model.access import ModelAccess
from tokenglass.ui.panels.embeddings.bars import VectorBars
from tokenglass.ui.panels.embeddings.flag import Flag
from tokenglass.ui.panels.embeddings.subject import HINT, SYNTAX, about, embeddings_of, provenance, title
from tokenglass.ui.panels.figure.unrolling import screen_only
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.vocabulary.followed import Followed
from tokenglass.ui.panels.vocabulary.pages import Page, Question
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import column, label, styled

_ROWS = 6
_NOTE = "The vector is the same in every sentence. Only the layers tell Python the snake from Python the language."


class Embedded(NamedTuple):
    terms: tuple[Term, ...]
    vector: Vectors


class VectorPage(Page[Embedded]):
    heading: QLabel

    def __init__(self, workspace: Workspace) -> None:
        sentence = "The ID picks one row of a table that the model learned. One number alone rarely means anything."
        super().__init__(workspace, "Vector", sentence)
        self.field = self.line_field("A word or a sum of words", HINT)
        self.field.setToolTip(SYNTAX)
        self.heading, self.source = label(look="heading", wrap=True), label(look="small", wrap=True)
        self.flag, self.bars = Flag(), VectorBars(self.theme, _ROWS)
        self.numbers = screen_only(styled(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "code"))
        self.numbers.setAccessibleName("The vector’s numbers")
        top = column(self.heading, self.source, spacing=0)
        results = column(top, self.flag, self.bars, self.numbers, label(_NOTE, "small", wrap=True), spacing=6)
        results.setStretchFactor(self.bars, 5)
        results.setStretchFactor(self.numbers, 2)
        self.arrange([self.field], results)

    def question(self, followed: Followed | None) -> Question[Embedded]:
        return about(self.field.text(), followed, _look_up)

    def present(self, answer: Embedded) -> None:
        terms, vector = answer
        size = f"{len(vector):,} dimensions, length {np.linalg.norm(vector):.2f}."
        self.heading.setText(title(terms, len(vector)))
        self.source.setText(f"{provenance(terms, self.origin)} {size}".strip())
        self.flag.say(split_note(terms))
        self.bars.show_vector(vector)
        # Every number has a sign, so they are equally wide and wrap into columns.
        self.numbers.setPlainText("  ".join(f"{value:+.4f}" for value in vector.tolist()))

    def table(self, answer: Embedded) -> Table:
        yield "dimension", "value"
        yield from enumerate(answer.vector.tolist())


def _look_up(access: ModelAccess, terms: tuple[Term, ...]) -> Embedded:
    return Embedded(terms, embeddings_of(access).vector(terms))
