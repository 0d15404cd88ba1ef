"""The page that turns IDs back into text."""

from PySide6.QtWidgets import QLabel, QPlainTextEdit

from tokenglass.insight.vocabulary import Token, described, joined_text, parse_ids
from tokenglass.model.access import ModelAccess
from tokenglass.text.pieces import piece_label, piece_text
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.vocabulary.followed import Followed
from tokenglass.ui.panels.vocabulary.listing import Column, Line, Listing
from tokenglass.ui.panels.vocabulary.pages import Page, Question
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import column, label, styled
from tokenglass.ui.widgets.wording import counted

EXAMPLE = "Hello, world! 👋"
_COLUMNS = (Column("ID", 60, number=True), Column("bytes", mono=True), Column("as text", mono=True))


class DecodePage(Page[tuple[Token, ...]]):
    heading: QLabel

    def __init__(self, workspace: Workspace) -> None:
        sentence = "The model writes IDs. Each stands for a few bytes, and the bytes are joined and read as text."
        super().__init__(workspace, "IDs to text", sentence)
        self.field = self.line_field("IDs to turn into text", "Type IDs, with spaces or commas between them")
        self.heading, self.source = label(look="heading", wrap=True), label(look="small", wrap=True)
        self.text = styled(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "reading")
        self.text.setAccessibleName("The text of these IDs")
        self.listing = Listing(self.theme, "Each ID’s bytes and text", _COLUMNS)
        self.note = label(look="small", wrap=True)
        results = column(column(self.heading, self.source, spacing=0), self.text, self.listing, self.note)
        results.setStretchFactor(self.listing, 1)
        self.arrange([self.field], results)
        self.theme.changed.connect(self._restyle)
        self._restyle()

    def question(self, followed: Followed | None) -> Question[tuple[Token, ...]]:
        if typed := self.field.text():
            return Question(typed, lambda access: parse_ids(access.model.tokenizer, typed), about=typed)
        ids = tuple(token.id for token in followed.word) if followed else ()

        def work(access: ModelAccess) -> tuple[Token, ...]:
            return described(access.model.tokenizer, ids or access.model.tokenizer.encode(EXAMPLE))

        if followed:
            return Question(ids, work, f"From the chat: the word around {followed.name}.", followed.focus.reply.model)
        return Question(ids, work, "An example.")

    def present(self, answer: tuple[Token, ...]) -> None:
        self.heading.setText(f"The text of {counted(len(answer), 'ID')}")
        self.source.setText(self.origin)
        self.source.setVisible(bool(self.origin))
        self.text.setPlainText(joined_text(answer))
        self.listing.show_lines(
            [Line((str(token.id), token.piece.hex(" ").upper(), piece_label(token.piece))) for token in answer]
        )
        partial = any(piece_text(token.piece).encode() != token.piece for token in answer)
        self.note.setText(
            "· is a space." + partial * " A byte written like \\xF0 is part of a character that takes several tokens."
        )

    def table(self, answer: tuple[Token, ...]) -> Table:
        yield "id", "bytes", "token"
        for token in answer:
            yield token.id, f"0x{token.piece.hex().upper()}", piece_text(token.piece)

    def _restyle(self) -> None:
        px, fill = self.theme.px, self.theme.colour("raised").name()
        self.text.setStyleSheet(
            f"QPlainTextEdit {{ background: {fill}; border-radius: {px(6)}px; padding: {px(4)}px }}"
        )
        self.text.setFixedHeight(px(76))
