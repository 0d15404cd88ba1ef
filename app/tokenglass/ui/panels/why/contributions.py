"""The Contributions panel: what each part of the model added to the selected token, and a switch for each."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QWidget

from tokenglass.chat.plans import branch
from tokenglass.engine.records import Candidate
from tokenglass.insight.attention import leaders
from tokenglass.insight.contributions import Contributions, contributions
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import Component
from tokenglass.ui.panels.figure.origin import Origin
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.why.before_after import BeforeAfter
from tokenglass.ui.panels.why.component_grid import ComponentGrid
from tokenglass.ui.panels.why.panel import WhyPanel
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, frame, label, row
from tokenglass.ui.widgets.legend import Swatches
from tokenglass.ui.widgets.wording import percent, quoted, signed, with_sign

_LOOKED_AT = 3


class ContributionsPanel(WhyPanel):
    invitation = (
        "Click a word in the chat.\n\n"
        "You will see what each head and each feed-forward part added to its score, and can switch any of them off."
    )
    head_wanted = Signal(int, int)

    def __init__(self, workspace: Workspace) -> None:
        self.query = ModelQuery[Contributions](workspace.session)
        super().__init__(workspace, "Contributions", "What each part of the model added to this token.", self.query)
        self.found: Contributions | None = None
        self.picked: Component | None = None
        self._focus: Focus | None = None
        self._rivals: list[Candidate | None] = []
        self.rival = QComboBox()
        self.rival.setAccessibleName("The token to compare with")
        self.rival.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.grid, self.total = ComponentGrid(workspace.theme), label(look="small", wrap=True)
        self.name, self.looks = label(look="heading", wrap=True), label(look="small", wrap=True)
        self.switch = button("Switch off", self._switch, "pill")
        self.attention = button("Open its attention", self._open_attention, "pill")
        self.regenerate = button("Regenerate from here", self._regenerate, "pill")
        self.regenerate.setToolTip("Write a new branch with the changed model, from this token on")
        self.odds = BeforeAfter(workspace)
        compared = row(label("Its lead over", "small"), self.rival)
        compared.setStretch(1, 1)
        self._legend = Swatches(workspace.theme, {"supports": "+ added", "opposes": "− took away"})
        actions = row(self.switch, self.attention, self.regenerate, STRETCH, spacing=4)
        results = column(
            compared,
            self.grid,
            self._legend,
            self.total,
            frame(row(), "rule"),
            self.name,
            self.looks,
            actions,
            self.odds,
            spacing=6,
        )
        results.setStretchFactor(self.grid, 100)
        results.addStretch(1)
        self.arrange(
            results, "A share is not a cause: the rest of the model often makes up for a part that is switched off."
        )
        self.grid.picked.connect(self.pick)
        for signal in (self.rival.currentIndexChanged, self.odds.changed):
            signal.connect(self.invalidate)

    def pick(self, component: Component) -> None:
        self.refresh()  # Taking up a new token forgets the pick, so that must come first.
        self.picked = component
        self.invalidate()

    def explain(self, focus: Focus) -> None:
        if not focus.position:
            self.refuse("Nothing comes before the first token, so the model has no score for it.")
            return
        if focus != self._focus:
            self._focus, self.picked = focus, None
            self._list_rivals(focus)
        rival = self._rivals[self.rival.currentIndex()]
        work = partial(_compute, focus, rival)
        key = focus.reply, focus.position, focus.changes, rival
        self.found = found = self.query.get(key, work, made_by=focus.reply.model)
        if found is None:
            self.save.setEnabled(False)
            if not (self.query.pending and self.picked):  # Only the rival is another, so the page stays.
                self.show_nothing()
            return
        leader, token = found.ranked()[0], quoted(focus.reply.piece_at(focus.position))
        self.picked = picked = self.picked or leader
        self.grid.show_shares(found, picked, self.workspace.session.changes.off)
        self.total.setText(_sum(found))
        self._show_picked(focus, found, picked)
        self.odds.refresh(focus)
        versus = quoted(rival.piece) if rival else "the average token"
        standing = f"{signed(abs(found.logit))} {'above' if found.logit >= 0 else 'below'} {versus}"
        whose = " in the changed model" if focus.changes else ""
        self.show_result(f"{token} scored {standing}{whose}. {leader.name.capitalize()} added the most.")

    def chart(self) -> list[QWidget]:
        return [self.grid, self._legend, self.total, self.name, self.looks, self.odds]

    def table(self) -> Table:
        yield "part", "layer", "head", "share"
        if found := self.found:
            yield "embedding", None, None, found.embedding
            for layer, heads in enumerate(found.heads.tolist()):
                yield from (("head", layer, head, share) for head, share in enumerate(heads))
                yield "feed-forward", layer, None, float(found.feed_forward[layer])
            yield "steering", None, None, found.steering
            yield "biases", None, None, found.biases

    def note(self) -> str:
        scale = f"The strongest colour is {signed(self.grid.top)} logits or more."
        return f"{scale} A cross marks a part that is switched off. {super().note()}"

    def origin(self) -> Origin:
        """The crosses and the bars follow the model as it is now, which need not be the one that chose the token."""
        now = self.workspace.session.changes
        since = self._focus is not None and now != self._focus.changes
        return {
            **super().origin(),
            "Changed since": f"{now}. Only the crosses and the bars show this." if since and now else "",
        }

    def _list_rivals(self, focus: Focus) -> None:
        record = focus.reply.record_at(focus.position)
        others = [one for one in record.odds.top if one.id != record.chosen.id] if record else []
        self._rivals = [None, *others]
        with QSignalBlocker(self.rival):
            self.rival.clear()
            self.rival.addItems(
                ["the average token", *(f"{quoted(one.piece)}  {percent(one.p_model)}" for one in others)]
            )

    def _show_picked(self, focus: Focus, found: Contributions, picked: Component) -> None:
        changes = self.workspace.session.changes
        self.name.setText(f"{picked.name.capitalize()}: {with_sign(found.share(picked))}")
        self.switch.setText("Switch on again" if picked in changes.off else "Switch off")
        self.attention.setVisible(isinstance(picked.part, int))
        self.regenerate.setVisible(changes != focus.changes and self.workspace.selection.can_overrule())
        if isinstance(picked.part, int):
            weights = found.attention[picked.layer, picked.part]
            keys = (
                f"{quoted(focus.reply.piece_at(key))} {percent(float(weights[key]))}"
                for key in leaders(weights, _LOOKED_AT)
            )
            self.looks.setText(f"Its attention went to {', '.join(keys)}.")
        else:
            self.looks.setText(
                "It reworks one position’s state, and looks at no other."
                if picked.part
                else "Its heads and its feed-forward part."
            )

    def _switch(self) -> None:
        session = self.workspace.session
        if self.picked:
            session.change_model(session.changes.toggled(self.picked))

    def _open_attention(self) -> None:
        if self.picked and isinstance(self.picked.part, int):
            self.head_wanted.emit(self.picked.layer, self.picked.part)
            self.workspace.panel_wanted.emit("Attention")

    def _regenerate(self) -> None:
        if focus := self._focus:
            session, keep = self.workspace.session, focus.position - len(focus.reply.prompt.ids)
            sampling, seed = self.workspace.selection.sampling, focus.reply.options.seed
            session.start(branch(session.conversation, focus.node, keep, sampling=sampling, seed=seed))


def _compute(focus: Focus, rival: Candidate | None, access: ModelAccess) -> Contributions:
    reply, position = focus.reply, focus.position
    return contributions(
        access.under(focus.changes), reply.context(position), reply.id_at(position), rival.id if rival else None
    )


def _sum(found: Contributions) -> str:
    """The last term takes up what rounding to two places leaves, so that the line adds up as it is written."""
    terms = {"embedding": found.embedding, "heads": found.heads.sum(), "feed-forward": found.feed_forward.sum()}
    shown = {name: round(float(share), 2) for name, share in (terms | {"steering": found.steering}).items()}
    shown["biases and rounding"] = round(found.logit, 2) - sum(shown.values())
    listed = (f"{name}\xa0{with_sign(share)}" for name, share in shown.items() if found.steering or name != "steering")
    return f"In all: {', '.join(listed)} =\xa0{with_sign(found.logit)}"
