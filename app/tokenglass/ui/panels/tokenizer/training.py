"""The page that trains a small tokenizer on the user's own text."""

from PySide6.QtWidgets import QLabel

from tokenglass.chat.provenance import MODEL, SETTINGS
from tokenglass.insight.training import LISTED_PAIRS, MAX_MERGES, Training, train
from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.figure.origin import Origin
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.tokenizer.stepper import Stepper
from tokenglass.ui.panels.tokenizer.tiles import Tile, TileField
from tokenglass.ui.panels.vocabulary.followed import Followed
from tokenglass.ui.panels.vocabulary.listing import Column, Line, Listing
from tokenglass.ui.panels.vocabulary.pages import Page, Question
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import column, label
from tokenglass.ui.widgets.wording import counted, quoted

EXAMPLE = "The cat sat on the mat. The other cat sat on the hat, and that was the end of the matter."
_COLUMNS = (Column("commonest pairs", mono=True), Column(""), Column("times", 56, number=True))


class TrainingPage(Page[Training]):
    heading: QLabel

    def __init__(self, workspace: Workspace) -> None:
        sentence = "Where the rules come from: find the commonest pair of neighbours, make it one token, and repeat."
        super().__init__(workspace, "Train", sentence)
        self.field = self.text_field("A text to learn from", "Type or paste a few sentences of your own", 3)
        self.heading, self.caption = label(look="heading", wrap=True), label(wrap=True)
        self.stepper = Stepper(self.theme)
        self.tiles = TileField(self.theme, "The text, cut into the tokens learned so far")
        self.pairs = Listing(self.theme, "The commonest pairs", _COLUMNS)
        self.note = label(look="small", wrap=True)
        results = column(self.heading, self.stepper, self.caption, self.pairs, self.tiles, self.note, spacing=6)
        results.setStretchFactor(self.pairs, 1)
        results.setStretchFactor(self.tiles, 1)
        self.arrange([self.field], results)
        self.stepper.moved.connect(self._show_step)
        self.theme.changed.connect(self._fit)
        self._fit()

    def question(self, followed: Followed | None) -> Question[Training]:
        typed = self.field.text()
        text = typed or EXAMPLE
        return Question(
            text, lambda access: train(text, access.interrupt.check), "" if typed else "An example text. ", about=text
        )

    def present(self, answer: Training) -> None:
        self.note.setText(f"{self.origin}The model’s own tokenizer is not changed. · is a space.")
        self.stepper.reset(len(answer.states) - 1, 0)

    def table(self, answer: Training) -> Table:
        yield "merges_made", "tokens", "vocabulary", "left", "right", "count", "merged_next"
        for step, state in enumerate(answer.states):
            for place, (pair, times) in enumerate(state.pairs):
                yield (
                    step,
                    state.tokens,
                    state.vocabulary,
                    *pair,
                    times,
                    int(not place and state is not answer.states[-1]),
                )

    def legend(self) -> dict[str, str]:
        return {"highlight": "the token that the last merge made"}

    def figure_origin(self) -> Origin:
        made = counted(self.stepper.step, "merge")
        return {**super().figure_origin(), MODEL: "", SETTINGS: f"{made}, learned from this text alone, with no model"}

    def _show_step(self) -> None:
        if not (training := self.answer):
            return
        step = self.stepper.step
        state, last = training.states[step], step == len(training.states) - 1
        made = "".join(training.states[step - 1].pairs[0][0]) if step else None
        self.heading.setText(f"The text is {counted(state.tokens, 'token')}, from a vocabulary of {state.vocabulary:,}")
        done = f"{quoted(made.encode())} is now one token." if made else "Every character starts as a token."
        if not last:
            pair, times = state.pairs[0]
            coming = f"Next: {' + '.join(quoted(part.encode()) for part in pair)}, seen {times:,} times."
        else:
            coming = "No pair occurs twice, so it ends." if training.exhausted else f"It stops at {MAX_MERGES} merges."
        self.caption.setText(f"{done} {coming}")
        words = {
            word: [
                Tile(piece_label(piece.encode()), look="new" if piece == made else "plain", joined=place > 0)
                for place, piece in enumerate(pieces)
            ]
            for word, pieces in state.pieces.items()
        }
        self.tiles.show_tiles([tile for word in training.words for tile in words[word]])
        lines: list[Line] = []
        for pair, times in state.pairs:
            name = " + ".join(piece_label(part.encode()) for part in pair)
            # One scale for every step, so that the counts are seen to fall.
            share = times / training.states[0].pairs[0][1]
            lines.append(Line((name, "", f"{times:,}"), share, marked=not (lines or last)))
        self.pairs.show_lines(lines)

    def _fit(self) -> None:
        self.pairs.setMaximumHeight(self.pairs.height_for(LISTED_PAIRS))
