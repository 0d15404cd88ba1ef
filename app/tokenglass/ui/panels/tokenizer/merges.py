"""The page that replays how the model's tokenizer builds a word."""

from PySide6.QtWidgets import QLabel, QScrollArea

from tokenglass.insight.merges import MergeTrace, trace_merges
from tokenglass.model.access import ModelAccess
from tokenglass.text.pieces import piece_text
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.tokenizer.ladder import Ladder
from tokenglass.ui.panels.tokenizer.stepper import Stepper
from tokenglass.ui.panels.tokenizer.tiles import LEGEND
from tokenglass.ui.panels.vocabulary.followed import Followed
from tokenglass.ui.panels.vocabulary.pages import Page, Question
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import column, label, styled
from tokenglass.ui.widgets.wording import counted, quoted

EXAMPLE = "Multidisciplinary"
_MAX_PIECES = 100
_MAX_CHARACTERS = 10_000  # Enough to know that a paste is too long, without encoding it all.


class MergesPage(Page[MergeTrace]):
    heading: QLabel

    def __init__(self, workspace: Workspace) -> None:
        sentence = (
            "The tokenizer starts from single letters or bytes, and joins them by rules that it learned from text."
        )
        super().__init__(workspace, "Merges", sentence)
        self.field = self.line_field("A word to build", "Type a word, or select a token in the chat")
        self.heading, self.source = label(look="heading", wrap=True), label(look="small", wrap=True)
        self.stepper, self.caption = Stepper(self.theme), label(wrap=True)
        self.ladder = Ladder(self.theme)
        self.note = label(look="small", wrap=True)
        self._scroll = styled(QScrollArea(widgetResizable=True), "bare")
        self._scroll.setAccessibleName("The merges, from the first to the last")
        self._scroll.setWidget(self.ladder)
        self._scroll.viewport().setAutoFillBackground(False)
        self.ladder.setAutoFillBackground(False)
        self._opening_step: int | None = None
        self._chat_ids: tuple[int, ...] = ()
        results = column(column(self.heading, self.source, spacing=0), self.stepper, self.caption, spacing=6)
        results.addWidget(self._scroll, 1)
        results.addWidget(self.note)
        self.arrange([self.field], results)
        self.stepper.moved.connect(self._show_step)
        self.ladder.picked.connect(self.stepper.slider.setValue)

    def replay_word(self, word: str, step: int | None) -> None:
        self._opening_step = step
        self.field.setText(word)
        self.model_query.cancel()  # The same word again starts afresh.

    def question(self, followed: Followed | None) -> Question[MergeTrace]:
        typed, model = self.field.text(), self.host.model
        following = None if typed else followed
        text = typed or (following.text if following else EXAMPLE)
        origin = "" if typed else f"From the chat: the word around {followed.name}." if followed else "An example."
        same_model = following and model and following.focus.reply.model.name == model.info.name
        own = self._chat_ids = tuple(token.id for token in following.word) if following and same_model else ()

        def work(access: ModelAccess) -> MergeTrace:
            tokenizer = access.model.tokenizer
            ids = following.encoded(access.model) if following else tokenizer.encode(text[:_MAX_CHARACTERS])
            return trace_merges(tokenizer, ids, _MAX_PIECES)

        return Question((text, own), work, origin, about=text)

    def present(self, answer: MergeTrace) -> None:
        assert self.host.model
        tokenizer, last = self.host.model.tokenizer, len(answer.merges)
        word = b"".join(answer.start)
        self.heading.setText(f"{quoted(word)} is {counted(len(answer.ids), 'token')}")
        remarks = [self.origin, tokenizer.warning(self.field.text())]
        if self._chat_ids and self._chat_ids != answer.ids:
            remarks.append(f"There it is {counted(len(self._chat_ids), 'token')}, cut in another way.")
        self.source.setText(" ".join(filter(None, remarks)))
        self.source.setVisible(any(remarks))
        legend = f" {LEGEND}" if not word.isascii() or b"\n" in word else " · is a space." * (b" " in word)
        self.note.setText(
            f"A rank is a rule’s place among the {answer.rules:,} that were learned, counted from 0. "
            f"The lowest rank that fits goes first.{legend}"
        )
        self.ladder.show_replay(answer, special=answer.ids[0] in tokenizer.controls.values())
        step, self._opening_step = self._opening_step, None
        self.stepper.reset(last, last if step is None else step)

    def table(self, answer: MergeTrace) -> Table:
        yield "step", "rank", "merged", "pieces", *(f"piece_{n + 1}" for n in range(len(answer.start)))
        for step, (merge, pieces) in enumerate(zip((None, *answer.merges), answer.steps(), strict=True)):
            made = (merge.rank, piece_text(merge.piece)) if merge else (None, None)
            yield step, *made, len(pieces), *map(piece_text, pieces)

    def legend(self) -> dict[str, str]:
        return {"highlight": "the piece that a merge made"}

    def _show_step(self) -> None:
        if self.answer and self.host.model:
            step = self.stepper.step
            self.ladder.show_step(step)
            self.caption.setText(_caption(self.answer, step, self.host.model.tokenizer.is_added(self.answer.ids[0])))
            self._scroll.ensureVisible(self._scroll.horizontalScrollBar().value(), self.ladder.row_top(step), 0, 80)


def _caption(answer: MergeTrace, step: int, added: bool) -> str:
    if not answer.merges:
        return "A special token is never built from parts." if added else "There is nothing to merge here."
    if not step:
        return f"It starts as {counted(len(answer.start), 'piece')}. Press Play, or step with the arrows."
    merge = answer.merges[step - 1]
    if merge.rank is None:
        return f"No rule builds {quoted(merge.piece)}, but the vocabulary has it whole."
    return (
        f"Rank {merge.rank:,} joins {' and '.join(map(quoted, merge.parts))}.{' Done.' * (step == len(answer.merges))}"
    )
