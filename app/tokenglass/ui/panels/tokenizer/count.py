"""The page that cuts a text into tokens and counts them."""

from PySide6.QtWidgets import QLabel

from tokenglass.insight.vocabulary import Count, count, described
from tokenglass.text.pieces import piece_text
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.tokenizer.tiles import LEGEND, TileField, token_tile
from tokenglass.ui.panels.vocabulary.followed import Followed
from tokenglass.ui.panels.vocabulary.pages import Page, Question
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import column, frame, label, row

EXAMPLE = "Common words are one token. Rarer ones, like antidisestablishmentarianism, take several."
_SHOWN = 2000


class CountPage(Page[Count]):
    def __init__(self, workspace: Workspace) -> None:
        sentence = (
            "A model reads neither letters nor words, but tokens: pieces of text that each have a number, the ID."
        )
        super().__init__(workspace, "Count", sentence)
        self.field = self.text_field("A text to count", "Type or paste any text", 4)
        self.figures: dict[str, tuple[QLabel, QLabel]] = {
            noun: (label(look="display"), label(look="small")) for noun in ("character", "word", "token")
        }
        cards = [frame(column(*pair, spacing=0, margins=(12, 6, 12, 8)), "notice") for pair in self.figures.values()]
        self.summary, self.note = label(look="small", wrap=True), label(LEGEND, "small", wrap=True)
        self.tiles = TileField(self.theme, "The text’s tokens and their IDs")
        results = column(row(*cards), self.summary, self.tiles, self.note)
        results.setStretchFactor(self.tiles, 1)
        self.arrange([self.field], results)

    def question(self, followed: Followed | None) -> Question[Count]:
        typed = self.field.text()
        if followed and not typed:
            word, origin = followed.text, f"From the chat: the word around {followed.name}."
            return Question(
                followed.word,
                lambda access: Count(len(word), len(word.split()), (*followed.encoded(access.model),)),
                origin,
                about=word,
            )
        text = typed or EXAMPLE
        return Question(
            text, lambda access: count(access.model.tokenizer, text), "" if typed else "An example.", about=text
        )

    def present(self, answer: Count) -> None:
        assert self.host.model
        tokenizer, tokens = self.host.model.tokenizer, len(answer.ids)
        for noun, number in zip(self.figures, (answer.characters, answer.words, tokens), strict=True):
            figure, name = self.figures[noun]
            figure.setText(f"{number:,}")
            name.setText(noun if number == 1 else f"{noun}s")
        remarks = [self.origin, tokenizer.warning(self.field.text())]
        if tokens > 1 and answer.words > 1:
            per_token, per_word = answer.characters / tokens, tokens / answer.words
            remarks.append(f"That is {per_token:.1f} characters a token, and {per_word:.1f} tokens a word.")
        if tokens > _SHOWN:
            remarks.append(f"The first {_SHOWN:,} are shown; a saved CSV has them all.")
        self.summary.setText(" ".join(filter(None, remarks)))
        self.summary.setVisible(any(remarks))
        self.tiles.show_tiles([token_tile(token) for token in described(tokenizer, answer.ids[:_SHOWN])])

    def table(self, answer: Count) -> Table:
        assert self.host.model
        texts = {token: piece_text(self.host.model.tokenizer.piece(token)) for token in set(answer.ids)}
        yield "position", "token", "id"
        for position, token in enumerate(answer.ids):
            yield position, texts[token], token
