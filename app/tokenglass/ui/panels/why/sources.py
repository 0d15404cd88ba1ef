"""The Sources panel: which earlier parts of the chat the selected words rest on."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QWidget

from tokenglass.chat.attribution import Phrase, whole_words
from tokenglass.chat.conversation import Node
from tokenglass.insight.sources import MATTERS, Finding, Findings, Group, Scorer, pieces_of, search
from tokenglass.model.access import ModelAccess
from tokenglass.model.loaded import other_author
from tokenglass.text.sentences import words
from tokenglass.ui.panels.figure.origin import Origin, of_focus
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.why.panel import WhyPanel
from tokenglass.ui.panels.why.ranking import Entry, Ranking
from tokenglass.ui.panels.why.verdict import verdict
from tokenglass.ui.state.marks import Tint
from tokenglass.ui.state.query import LongQuery
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, label, row
from tokenglass.ui.widgets.legend import Swatches
from tokenglass.ui.widgets.wording import counted, excerpt, percent, with_sign

_FAINTEST = 0.1  # Nats. Rounding alone moves a quantised model about as far.


class SourcesPanel(WhyPanel):
    invitation = (
        "Click a word of a reply, or drag over a phrase.\n\n"
        "Each earlier sentence is then left out in turn, to find the ones that it rests on."
    )

    def __init__(self, workspace: Workspace) -> None:
        self.query = LongQuery[Findings](workspace.session)
        super().__init__(workspace, "Sources", "What the selected words rest on.", self.query)
        self.findings: Findings | None = None
        self._phrase: Phrase | None = None
        self._picked: Group | None = None
        self._refining: tuple[Group, Findings] | None = None
        self.odds = label(look="small", wrap=True)
        self.ranking = Ranking(workspace.theme, "Earlier parts, by their effect")
        self.refine = button("Look closer", self._refine, "pill")
        self.refine.setToolTip("Leave out its sentences or words one at a time")
        self.without = button("Regenerate without it", self._regenerate, "pill")
        self.without.setToolTip("Pick a part below, and see what the model says when it is missing")
        self._legend = Swatches(workspace.theme, {"supports": "+ made it likelier", "opposes": "− less likely"})
        self.arrange(
            column(self.odds, row(self.refine, self.without, STRETCH, spacing=4), self.ranking, self._legend),
            "A figure is the fall in log-probability without that part. Where two parts say the same, either can go, "
            "so neither shows. A source can be wrong too.",
        )
        self.ranking.picked.connect(self._pick)
        workspace.selection.dragged.connect(self._take_drag)
        workspace.host.leaving.connect(self._forget)

    def explain_focus(self) -> None:
        """Show the panel, for whichever token the other panels explain."""
        selection = self.workspace.selection
        if selection.focus and not selection.selected:
            selection.move(0)
        self.workspace.panel_wanted.emit(self.windowTitle())

    def explain(self, focus: Focus) -> None:
        reply, model = focus.reply, self.workspace.host.model
        if focus.position < len(reply.prompt.ids):
            self.refuse("The model was given this word, and did not choose it. Click a word of a reply.")
            return
        if model is None or other_author(reply.model, model):
            self.refuse(other_author(reply.model, model) or "The model is not loaded, so this cannot be computed.")
            return
        positions = whole_words(reply, range(focus.position, focus.position + focus.length))
        phrase = self._phrase
        if not (phrase and phrase.reply is reply and phrase.positions == positions):
            self._forget()
            self._phrase = phrase = Phrase(focus.node, positions, model.tokenizer)
        refining = self._refining
        steps = partial(_search, phrase, refining)
        latest = self.query.follow((phrase, refining), steps, made_by=reply.model)
        self.findings = found = latest or (refining[1] if refining else None)
        if found:
            self._show_findings(phrase, found)
        else:
            self.show_nothing()
        self._paint(phrase, found)

    def chart(self) -> list[QWidget]:
        return [self.odds, self.ranking, self._legend]

    def table(self) -> Table:
        yield "text", "where", "effect", "log_p_without"
        if (phrase := self._phrase) and (found := self.findings):
            for one in found.ranked:
                yield _text(one.group), phrase.origin(one.group[0]), one.effect, found.log_p - one.effect

    def origin(self) -> Origin:
        """A selected token is explained together with the rest of its word."""
        if not (phrase := self._phrase):
            return {}
        return of_focus(Focus(phrase.node, phrase.reply, phrase.positions.start, "selected", len(phrase.positions)))

    def refuse(self, reason: str) -> None:
        self._forget()
        super().refuse(reason)

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self.workspace.marks.paint("sources", {})

    def _forget(self) -> None:
        self.findings = self._phrase = self._picked = self._refining = None
        self.workspace.marks.paint("sources", {})

    def _show_findings(self, phrase: Phrase, found: Findings) -> None:
        top = max([MATTERS, *(abs(one.effect) for one in found.found)])
        self.ranking.show_entries([_entry(phrase, found, one, top) for one in found.ranked], self._picked)
        picked = next((one.group for one in found.found if one.group == self._picked), None)
        self.refine.setEnabled(bool(picked and len(_finer(picked)) > 1 and not self.query.pending))
        self.without.setEnabled(picked is not None)
        whose = "changed model" if phrase.reply.changes_at(phrase.positions.start) else "model"
        notes = [f"With everything in place, the {whose} gave it {percent(max(math.exp(found.log_p), 1e-30))}."]
        if dropped := phrase.reply.prompt.dropped:
            notes.append(f"The oldest {counted(dropped, 'message')} had left the context, and played no part.")
        self.odds.setText(" ".join(notes))
        settled = not (self.query.pending or self.query.stopped or self.query.failed)
        sentence = verdict(phrase, found) if settled else f"What does {excerpt(phrase.text)} rest on?"
        self.show_result(sentence, found.done, found.planned, f"Left out {found.done} of {found.planned}")

    def _paint(self, phrase: Phrase, found: Findings | None) -> None:
        tints: dict[Node, list[Tint]] = defaultdict(list)
        findings = [one for one in found.found if abs(one.effect) >= _FAINTEST] if found else []
        top = max([2 * MATTERS, *(abs(one.effect) for one in findings)])
        for finding in findings:
            colour = self.theme.colour(_colour(finding))
            colour.setAlphaF(0.03 + 0.42 * abs(finding.effect) / top)
            for node, span in filter(None, map(phrase.place, finding.group)):
                tints[node].append((*span, colour))
        start = len(phrase.claim.texts[-1])  # A selected token is explained together with the rest of its word.
        tints[phrase.node].append((start, start + len(phrase.text), self.theme.colour("highlight")))
        self.workspace.marks.paint("sources", dict(tints))

    def _take_drag(self, node: Node, start: int, end: int) -> None:
        if self.isVisible() and node.reply:
            self.workspace.selection.select_phrase(node, start, end)

    def _pick(self, group: Group) -> None:
        self._picked = group
        if self._phrase and (place := next(filter(None, map(self._phrase.place, group)), None)):
            self.workspace.marks.wanted.emit(*place)
        self.invalidate()

    def _refine(self) -> None:
        if self._picked and self.findings:
            self._refining = _finer(self._picked), self.findings
            self.invalidate()

    def _regenerate(self) -> None:
        session = self.workspace.session
        if self._phrase and self._picked:
            changes = self._phrase.reply.changes_at(self._phrase.positions.start)  # Only the prompt may differ.
            session.start(self._phrase.plan_without(session.conversation, self._picked), changes)


def _search(phrase: Phrase, refining: tuple[Group, Findings] | None, access: ModelAccess) -> Iterator[Findings]:
    scorer = Scorer(access.under(phrase.reply.changes_at(phrase.positions.start)), phrase.claim)
    return search(scorer, *refining) if refining else search(scorer, phrase.parts)


def _finer(group: Group) -> Group:
    return group if len(group) > 1 else pieces_of(group[0], words)


def _text(group: Group) -> str:
    return " ".join(part.text.strip() for part in group)


def _colour(finding: Finding) -> str:
    return "supports" if round(finding.effect, 2) >= 0 else "opposes"


def _entry(phrase: Phrase, found: Findings, finding: Finding, top: float) -> Entry:
    group, effect = finding.group, finding.effect
    origin = phrase.origin(group[0]) + (f", {len(group):,} parts" if len(group) > 1 else "")
    detail = f"{origin} · {percent(max(math.exp(found.log_p - effect), 1e-30))} without"
    return Entry(group, _text(group), with_sign(effect), abs(effect) / top, _colour(finding), detail)
