"""The page that lists the tokens nearest to a word or a sum."""

from PySide6.QtWidgets import QLabel

from tokenglass.insight.embeddings import Neighbourhood
from tokenglass.insight.expression import Term, spelling, split_note
from tokenglass.model.access import ModelAccess
from tokenglass.text.pieces import piece_label, piece_text
from tokenglass.ui.panels.embeddings.bars import VectorBars
from tokenglass.ui.panels.embeddings.flag import Flag
from tokenglass.ui.panels.embeddings.subject import HINT, SYNTAX, about, embeddings_of, is_sum, provenance, title
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.vocabulary.followed import Followed
from tokenglass.ui.panels.vocabulary.listing import Column, Line, Listing
from tokenglass.ui.panels.vocabulary.pages import Page, Question
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import column, label
from tokenglass.ui.widgets.wording import quoted, signed

LISTED = 30
_COLUMNS = (Column("token", mono=True), Column("ID", 56, number=True), Column(""), Column("cosine", 60, number=True))


class NeighboursPage(Page[Neighbourhood]):
    heading: QLabel

    def __init__(self, workspace: Workspace) -> None:
        sentence = "Each token enters the model as a list of numbers, its vector. Related tokens have similar ones."
        super().__init__(workspace, "Neighbours", sentence)
        self.field = self.line_field("A word or a sum of words", HINT)
        self.field.setToolTip(SYNTAX)
        self.heading, self.source = label(look="heading", wrap=True), label(look="small", wrap=True)
        self.flag, self.bars = Flag(), VectorBars(self.theme, 1)
        self.nearest, self.left_out = label(look="heading"), label(look="small", wrap=True)
        self.listing = Listing(self.theme, "The nearest tokens", _COLUMNS, pickable=True)
        self.listing.setToolTip("Click a row to follow it")
        note = "Cosine 1 means the same direction, and 0 a right angle. · is a space."
        results = column(
            column(self.heading, self.source, spacing=0),
            self.flag,
            self.bars,
            column(self.nearest, self.left_out, spacing=0),
            self.listing,
            label(note, "small", wrap=True),
            spacing=6,
        )
        results.setStretchFactor(self.listing, 1)
        self.arrange([self.field], results)
        self.listing.picked.connect(self._go_to)

    def question(self, followed: Followed | None) -> Question[Neighbourhood]:
        return about(self.field.text(), followed, _find)

    def present(self, answer: Neighbourhood) -> None:
        self.heading.setText(title(answer.terms, len(answer.vector)))
        self.source.setText(provenance(answer.terms, self.origin))
        self.source.setVisible(bool(self.source.text()))
        self.flag.say(split_note(answer.terms))
        self.bars.show_vector(answer.vector)
        self.nearest.setText(f"The nearest of {answer.vocabulary:,} tokens")
        self.left_out.setText(_left_out(answer))
        self.listing.show_lines(
            [
                Line((piece_label(near.token.piece), str(near.token.id), "", signed(near.cosine, 3)), near.cosine)
                for near in answer.neighbours
            ]
        )

    def table(self, answer: Neighbourhood) -> Table:
        yield "token", "id", "cosine", "left_out"
        for near in (*answer.neighbours, *answer.inputs):
            yield piece_text(near.token.piece), near.token.id, near.cosine, int(near in answer.inputs)

    def _go_to(self, line: int) -> None:
        if self.answer and self.host.model:
            self.field.setText(spelling(self.host.model.tokenizer, self.answer.neighbours[line].token.id))
            self.ask_now()


def _find(access: ModelAccess, terms: tuple[Term, ...]) -> Neighbourhood:
    return embeddings_of(access).neighbours(terms, LISTED, access.interrupt.check)


def _left_out(answer: Neighbourhood) -> str:
    if not (is_sum(answer.terms) or answer.terms[0].split):
        return "The token itself is left out."
    said = "The input words are left out." if is_sum(answer.terms) else "The word’s own tokens are left out."
    if answer.inputs and answer.neighbours and (best := answer.inputs[0]).cosine > answer.neighbours[0].cosine:
        return f"{said} With them, {quoted(best.token.piece)} would come first, at {signed(best.cosine, 3)}."
    return said
