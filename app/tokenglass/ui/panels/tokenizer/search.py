"""The page that searches the vocabulary."""

from PySide6.QtWidgets import QLabel

from tokenglass.insight.vocabulary import Matches, abridged, around, search
from tokenglass.text.pieces import piece_label, piece_text
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.vocabulary.followed import Followed
from tokenglass.ui.panels.vocabulary.listing import Column, Line, Listing
from tokenglass.ui.panels.vocabulary.pages import Page, Question
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import column, label
from tokenglass.ui.widgets.wording import counted

EXAMPLE = "light"
_COLUMNS = (Column("ID", 60, number=True), Column("token", mono=True), Column("bytes", mono=True))


class SearchPage(Page[Matches]):
    heading: QLabel

    def __init__(self, workspace: Workspace) -> None:
        sentence = "The vocabulary is the fixed list of all the tokens that this model can read and write."
        super().__init__(workspace, "Vocabulary", sentence)
        self.field = self.line_field("Search the vocabulary", "Search by text or ID")
        self.heading, self.source = label(look="heading", wrap=True), label(look="small", wrap=True)
        self.listing = Listing(self.theme, "Tokens of the vocabulary", _COLUMNS)
        note = label("· is a space. With and without one, a word is two different tokens.", "small", wrap=True)
        results = column(column(self.heading, self.source, spacing=0), self.listing, note)
        results.setStretchFactor(self.listing, 1)
        self.arrange([self.field], results)
        self._marked: int | None = None

    def question(self, followed: Followed | None) -> Question[Matches]:
        typed = self.field.text()
        if followed and not typed:
            token = self._marked = followed.token.id
            origin = f"From the chat: {followed.name}, among the IDs next to it."
            return Question(
                token, lambda access: around(access.model.tokenizer, token), origin, followed.focus.reply.model
            )
        self._marked = None
        query = typed or EXAMPLE
        return Question(
            query, lambda access: search(access.model.tokenizer, query), "" if typed else "An example.", about=query
        )

    def present(self, answer: Matches) -> None:
        query, listed = self.field.text() or EXAMPLE, len(answer.tokens)
        remark = f"The closest {listed} are listed." if listed < answer.total else ""
        if self._marked is not None:
            self.heading.setText(f"The vocabulary has {counted(answer.size, 'token')}")
        elif answer.total:
            verb = "matches" if answer.total == 1 else "match"
            self.heading.setText(f"{answer.total:,} of {answer.size:,} tokens {verb} «{abridged(query)}»")
        else:
            self.heading.setText(f"No token contains «{abridged(query)}»")
            remark = "The model reads such text as several tokens. Type it under Merges to see which."
        self.source.setText(f"{self.origin} {remark}".strip())
        self.source.setVisible(bool(self.source.text()))
        marked = query.strip().removeprefix("#") if self._marked is None else str(self._marked)
        lines = []
        for token in answer.tokens:
            content = "a special token" if token.special else token.piece.hex(" ").upper()
            lines.append(Line((str(token.id), piece_label(token.piece), content), marked=str(token.id) == marked))
        self.listing.show_lines(lines)
        self.listing.setHeaderHidden(not lines)

    def table(self, answer: Matches) -> Table:
        yield "id", "token", "bytes", "special"
        for token in answer.tokens:
            yield token.id, piece_text(token.piece), f"0x{token.piece.hex().upper()}", int(token.special)
