"""The distribution at the token in focus, under the sliders' settings. Logits that are gone are computed again."""

from dataclasses import dataclass
from typing import Literal

from PySide6.QtCore import QObject, Signal

from tokenglass.chat.conversation import Node
from tokenglass.chat.reply import Reply
from tokenglass.engine.decoder import Logits
from tokenglass.engine.records import Candidate, Odds, candidate, summarise
from tokenglass.engine.sampler import NO_LIMITS, Distribution, Limits, distribute
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import Changes
from tokenglass.model.loaded import other_author
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.selection import Focus, Selection
from tokenglass.ui.state.session import Session

_KEPT_LOGITS = 16

Key = tuple[Reply, int, Changes]


@dataclass(frozen=True)
class Explanation:
    """The distribution at the token in focus.

    `origin` says what the figures are.

    "saved": the token's record. "reshaped": the step's own logits under other settings. "recomputed": logits from a
    later pass that differ from the record's, as they can on the stock graph. `lack` says why the whole distribution
    is not at hand, if it was asked for.
    """

    focus: Focus
    odds: Odds | None
    chosen: Candidate | None
    origin: Literal["saved", "reshaped", "recomputed"] = "saved"
    lack: str = ""


class OddsSource(QObject):
    """Supplies the distribution at the token in focus.

    Nothing is computed until a panel calls `explain`, so a hidden panel costs nothing.
    """

    changed = Signal()

    def __init__(self, session: Session, selection: Selection) -> None:
        super().__init__()
        self._session, self._selection, self._host = session, selection, session.host
        self._logits: dict[Key, Logits] = {}
        self._touched: Focus | None = None
        self._query = ModelQuery[Logits](session)
        self._limits = ModelQuery[Limits](session)
        for query in (self._query, self._limits):
            query.changed.connect(self.changed)
        session.advanced.connect(self._collect)
        session.opened.connect(self._forget)
        session.host.leaving.connect(self._forget)
        selection.changed.connect(self.changed)
        selection.sampling_changed.connect(self.changed)

    def want(self) -> None:
        """The user is at work on the token in focus. Merely opening an old chat must not make the model reread it."""
        self._touched = self._selection.focus
        self.changed.emit()

    def explain(self) -> Explanation | None:
        focus = self._selection.focus
        if focus is None:
            return None
        record = focus.reply.record_at(focus.position)
        odds, chosen = (record.odds, record.chosen) if record else (None, None)
        lack = self._request(focus)
        logits = self._find(focus)
        if logits is None:
            return Explanation(focus, odds, chosen, lack=lack)
        distribution = None if odds and odds.sampling == self._selection.sampling else self.distribution()
        if distribution is None or self._host.model is None:
            return Explanation(focus, odds, chosen)
        exact = focus.why == "paused" or bool(odds and all(logits[c.id] == c.logit for c in odds.top))
        if focus.position < focus.reply.length:
            chosen = candidate(distribution, focus.reply.id_at(focus.position), focus.reply.piece_at(focus.position))
        summary = summarise(distribution, self._host.model.tokenizer.piece)
        return Explanation(focus, summary, chosen, "reshaped" if exact else "recomputed")

    def distribution(self) -> Distribution | None:
        """Over the whole vocabulary, from the sampler that draws the replies."""
        focus = self._selection.focus
        if focus is None or (logits := self._find(focus)) is None:
            return None
        if (limits := self._limits_at(focus)) is None:
            return None
        return distribute(logits, self._selection.sampling, focus.reply.context(focus.position), limits)

    def _limits_at(self, focus: Focus) -> Limits | None:
        """What the reply's constraints asked of this step. None until the model's thread has worked that out."""
        reply, index = focus.reply, focus.position - len(focus.reply.prompt.ids)
        if index < 0 or not (constraints := reply.options.constraints):
            return NO_LIMITS
        prompt, given = reply.prompt, reply.ids[:index]
        return self._limits.get(
            (reply, index), lambda access: access.model.constrainer(constraints, prompt, given).limits()
        )

    def _find(self, focus: Focus) -> Logits | None:
        if self._host.model is None or other_author(focus.reply.model, self._host.model):
            return None
        run = self._session.running(focus.node)
        live = run.logits.get(focus.position) if run else None
        return self._logits.get((focus.reply, focus.position, focus.changes)) if live is None else live

    def _collect(self, node: Node) -> None:
        if node.reply and node.reply.ending and (run := self._session.running(node)):
            for position, logits in run.logits.items():
                if (
                    position < node.reply.length
                ):  # The odds of a last pause may be those of a change that chose nothing.
                    self._keep((node.reply, position, node.reply.changes_at(position)), logits)

    def _keep(self, key: Key, logits: Logits) -> None:
        self._logits[key] = logits
        if len(self._logits) > _KEPT_LOGITS:
            del self._logits[next(iter(self._logits))]

    def _forget(self) -> None:
        self._logits.clear()
        self._touched = None

    def _request(self, focus: Focus) -> str:
        """Fetch this step's logits if they are wanted. While they are not here, say why."""
        if self._find(focus) is not None or (focus.why != "selected" and focus != self._touched):
            self._query.cancel()
            return other_author(focus.reply.model, self._host.model)
        if focus.position == 0:
            return "Nothing comes before the first token, so the model has no odds for it."
        key, ids = (focus.reply, focus.position, focus.changes), focus.reply.context(focus.position)

        def recompute(access: ModelAccess) -> Logits:
            return access.under(focus.changes).holding(ids).logits_after(len(ids), access.interrupt)

        if (logits := self._query.get(key, recompute, made_by=focus.reply.model)) is not None:
            self._keep(key, logits)
        return self._query.status
