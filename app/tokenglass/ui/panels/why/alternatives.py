"""The Alternatives panel: how the reply would go on after each leading candidate for the selected token."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtWidgets import QWidget

from tokenglass.insight.alternatives import CANDIDATES, Continuation, alternatives
from tokenglass.model.access import ModelAccess
from tokenglass.text.tokenizer import Tokenizer
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.why.panel import WhyPanel
from tokenglass.ui.panels.why.ranking import Entry, Ranking
from tokenglass.ui.state.query import LongQuery
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import column
from tokenglass.ui.widgets.wording import percent, quoted

_HOW = (
    "After its first token each takes the likeliest, and an indented one takes a close runner-up on the way. "
    "A figure is the chance of the token at which it parts."
)


class AlternativesPanel(WhyPanel):
    invitation = "Click a word of a reply.\n\nYou will see where each of the other candidates would have led."

    def __init__(self, workspace: Workspace) -> None:
        self.query = LongQuery[tuple[Continuation, ...]](workspace.session)
        super().__init__(workspace, "Alternatives", "Where each candidate would have led.", self.query)
        self.tree = Ranking(workspace.theme, "Ways to go on")
        self.arrange(
            column(self.tree),
            f"Click one to make it a branch. {_HOW}",
        )
        self.tree.picked.connect(workspace.selection.overrule)

    def explain(self, focus: Focus) -> None:
        reply, model = focus.reply, self.workspace.host.model
        if focus.position < len(reply.prompt.ids):
            self.refuse("The model was given this word, and did not choose it. Click a word of a reply.")
            return
        found = self.query.follow((reply, focus.position), partial(_grow, focus), made_by=reply.model)
        if not (found and model):
            self.show_nothing()
            return
        firsts, own = [one.tokens[0].id for one in found], reply.id_at(focus.position)
        in_order = sorted(found, key=lambda one: firsts.index(one.tokens[0].id))
        self.tree.show_entries([_entry(model.tokenizer, model.end_tokens, one, own) for one in in_order])
        whose = "the changed model" if focus.changes else "the reply"
        verdict = f"In the place of {quoted(reply.piece_at(focus.position))}, {whose} could have gone on like this."
        self.show_result(verdict, len(found), max(2 * CANDIDATES, len(found) + 1), "Following the candidates")

    def chart(self) -> list[QWidget]:
        return [self.tree]

    def table(self) -> Table:
        yield "continuation", "parts_at", "p_model", "runner_up"
        for entry in self.tree.entries:
            yield entry.text, entry.detail, entry.share, int(entry.indented)

    def note(self) -> str:
        return _HOW


def _grow(focus: Focus, access: ModelAccess) -> Iterator[tuple[Continuation, ...]]:
    reply, found = focus.reply, tuple[Continuation, ...]()
    for one in alternatives(
        access.under(focus.changes), reply.context(focus.position), also=reply.id_at(focus.position)
    ):
        yield (found := (*found, one))


def _entry(tokenizer: Tokenizer, ends: frozenset[int], one: Continuation, own: int) -> Entry:
    ids, fork = tuple(token.id for token in one.tokens), one.tokens[one.shared]
    shown = b"".join(tokenizer.pieces(token for token in ids if token not in ends))
    text = shown.decode(errors="replace") + (" (the reply ends)" if ids[-1] in ends else "…")
    detail = "the end token" if fork.id in ends else quoted(tokenizer.piece(fork.id))
    detail += ", which was chosen" * (not one.shared and fork.id == own)
    return Entry(ids, text, percent(fork.p), fork.p, "model", detail, indented=bool(one.shared))
