"""The Ask again panel: several whole answers to a reply's prompt, and where they agree."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QFrame, QWidget

from tokenglass.chat.plans import branch
from tokenglass.chat.provenance import FORCED, SETTINGS
from tokenglass.chat.resampling import ANSWERS, LONGEST, Answer, ask_again, shared_start, word_support
from tokenglass.engine.sampler import Sampling, new_seed
from tokenglass.model.access import ModelAccess
from tokenglass.ui.panels.figure.origin import WRITTEN, Origin
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.why.panel import WhyPanel
from tokenglass.ui.richtext.view import MessageText
from tokenglass.ui.state.query import LongQuery
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, label, row, styled
from tokenglass.ui.widgets.legend import Swatches
from tokenglass.ui.widgets.wording import excerpt, sampling_text

Question = tuple[Focus, Sampling, tuple[int, ...]]
"""A reply's first token, the settings and the seeds."""


class AskAgainPanel(WhyPanel):
    invitation = "Send a message.\n\nThe model can then answer it several more times, to show what it is sure of."

    def __init__(self, workspace: Workspace) -> None:
        self.query = LongQuery[tuple[Answer, ...]](workspace.session)
        super().__init__(workspace, "Ask again", "Several answers, and where they part.", self.query)
        self._asked: Question | None = None
        self.ask = button(f"Ask {ANSWERS} more times", self._ask, "primary")
        self.settings = label(look="small", wrap=True)
        self._legend = Swatches(workspace.theme, {"sampled": "a word that most of the answers lack"})
        self.cards: list[AnswerCard] = []
        self._list = column()
        self.arrange(
            column(self.settings, self._legend, self._list, row(self.ask, STRETCH), STRETCH),
            "Answers that part show where the model is guessing. Answers that agree can still all be wrong.",
        )
        workspace.session.settings_changed.connect(self.invalidate)

    def subject(self) -> Focus | None:
        node = self.workspace.selection.node
        return Focus(node, node.reply, len(node.reply.prompt.ids), "selected") if node and node.reply else None

    def explain(self, focus: Focus) -> None:
        if self._asked and self._asked[0] != focus:
            self._asked = None
            self.query.cancel()
        asked = self._asked
        answers = (asked and self.query.follow(asked, partial(_sample, asked), made_by=focus.reply.model)) or ()
        if asked and not answers:
            self.show_nothing()
            return
        sampling = asked[1] if asked else self._sampling()
        changed = ", by the changed model" * bool(focus.changes)
        self.settings.setText(
            f"Drawn with {sampling_text(sampling)}{changed}, up to {LONGEST} tokens each. Any reasoning is left out."
        )
        self._legend.setVisible(len(answers) > 1)
        self.ask.setVisible(not self.query.pending)
        self._show_answers(answers)
        done = [answer.text for answer in answers if answer.reason]
        cut = any(answer.reason not in (None, "eos") for answer in answers)
        self.show_result(_verdict(done, cut=cut), len(done), ANSWERS, f"Writing answer {len(done) + 1} of {ANSWERS}")
        self.save.setEnabled(bool(answers) and not self.query.pending)

    def chart(self) -> list[QWidget]:
        return [*self.cards, self._legend]

    def table(self) -> Table:
        yield "seed", "answer", "reason"
        yield from ((answer.seed, answer.text, answer.reason) for answer in self.query.latest or ())

    def origin(self) -> Origin:
        """These answers have the reply's prompt and model, and settings of their own."""
        seeds = ", ".join(str(answer.seed) for answer in self.query.latest or ())
        return {**super().origin(), WRITTEN: "", FORCED: "", SETTINGS: self.settings.text(), "Seeds": seeds}

    def _sampling(self) -> Sampling:
        """Greedy answers would all be the same."""
        sampling = self.workspace.session.conversation.settings.sampling
        return sampling if sampling.temperature else replace(sampling, temperature=Sampling().temperature)

    def _ask(self) -> None:
        if focus := self.subject():
            self._asked = focus, self._sampling(), tuple(new_seed() for _ in range(ANSWERS))
            self.invalidate()

    def _show_answers(self, answers: tuple[Answer, ...]) -> None:
        counts, done = Counter(answer.text for answer in answers), [one.text for one in answers if one.reason]
        support = dict(zip(done, word_support(done), strict=True))
        distinct = list({answer.text: answer for answer in answers}.values())
        while len(self.cards) < len(distinct):
            self.cards.append(AnswerCard(self.workspace))
            self.cards[-1].keep.clicked.connect(partial(self._keep, self.cards[-1]))
            self._list.addWidget(self.cards[-1])
        for index, card in enumerate(self.cards):
            card.setVisible(index < len(distinct))
            for answer in distinct[index : index + 1]:
                rare = [span for span, count in support.get(answer.text, ()) if 2 * count <= len(done)]
                card.show_answer(answer, f"{counts[answer.text]} of {len(answers)}", rare)

    def _keep(self, card: "AnswerCard") -> None:
        if self._asked:
            (focus, sampling, _), session = self._asked, self.workspace.session
            session.start(branch(session.conversation, focus.node, 0, sampling=sampling, seed=card.seed), focus.changes)


class AnswerCard(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "option")
        self._theme, self.seed = workspace.theme, 0
        self.text, self.count = MessageText(workspace.theme.text_style()), label(look="small")
        self.text.setAccessibleName("An answer")
        self.keep = button("Make it a branch", lambda: None, "pill")
        self.setLayout(column(self.text, row(self.count, STRETCH, self.keep), spacing=2, margins=(10, 6, 6, 6)))
        workspace.theme.changed.connect(lambda: self.text.set_style(self._theme.text_style()))

    def show_answer(self, answer: Answer, count: str, rare: list[tuple[int, int]]) -> None:
        colour, self.seed = self._theme.colour("sampled"), answer.seed
        colour.setAlphaF(0.22)
        self.text.set_plain(answer.text + "…" * (answer.reason == "length"), [(*span, colour) for span in rare])
        self.count.setText(count)


def _sample(question: Question, access: ModelAccess) -> Iterator[tuple[Answer, ...]]:
    focus, sampling, seeds = question
    reply = focus.reply
    return ask_again(access.under(focus.changes), reply.prompt, sampling, seeds, constraints=reply.options.constraints)


def _verdict(texts: list[str], *, cut: bool) -> str:
    if len(texts) < 2:
        return "Would the model say the same again?"
    if len(set(texts)) == 1:
        return f"All {len(texts)} answers are the same{', as far as they were written' * cut}."
    if start := shared_start(texts).strip():
        return f"All {len(texts)} answers start with {excerpt(start, 80)}, and then they part."
    return f"The {len(texts)} answers part at their first word."
