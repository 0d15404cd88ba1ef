"""At rest, each panel of Why explains the selected token by the model that chose it, or has a reason not to."""

from dataclasses import replace

import numpy as np

from tests.ui.random_use.truth.oracle import assert_close
from tokenglass.chat.attribution import whole_words
from tokenglass.chat.resampling import ANSWERS, ask_again
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling
from tokenglass.insight.alternatives import CANDIDATES
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import UNCHANGED


class Why:
    def __init__(self, user, oracle):
        self.user, self._oracle = user, oracle

    def at_rest(self):
        user, window = self.user, self.user.window
        for panel, check in (
            (window.sources, self._check_sources),
            (window.contributions, self._check_contributions),
            (window.alternatives, self._check_alternatives),
            (window.ask_again, self._check_answers),
        ):
            if panel.isVisible():
                assert not panel.query.failed, panel.query.status
                if panel.results.isVisible():
                    check(panel, panel.subject())
                else:
                    assert self._may_lack(panel, panel.subject())
        for odds in (window.contributions.odds, window.steer.odds):
            if odds.isVisible() and odds.chart.shifts:
                focus, shift = user.app.selection.selected, odds.chart.shifts[0]
                sides = [
                    self._oracle.log_p(focus.reply, focus.position, one) for one in (UNCHANGED, user.session.changes)
                ]
                assert_close(np.log([shift.before, shift.after]), np.array(sides)[:, focus.reply.id_at(focus.position)])
        if window.steer.isVisible() and (steering := user.session.changes.steering):
            assert (window.steer.layer.value(), window.steer.strength.value() / 10) == (
                steering.layer,
                steering.strength,
            ) or window.steer.status.text()

    def _may_lack(self, panel, focus):
        if not focus or focus.reply.model.name != self.user.app.host.model.info.name:
            return True
        if panel is self.user.window.contributions:
            return focus.position == 0
        return focus.position < len(focus.reply.prompt.ids) or self.user.session.run or panel.query.stopped

    def _check_sources(self, panel, focus):
        reply = focus.reply
        positions = whole_words(reply, range(focus.position, focus.position + focus.length))
        changes = reply.changes_at(positions.start)
        log_p = sum(self._oracle.log_p(reply, position, changes)[reply.id_at(position)] for position in positions)
        assert_close(panel.findings.log_p, log_p)

    def _check_contributions(self, panel, focus):
        logits, record = self._oracle.logits_at(focus.reply, focus.position), focus.reply.record_at(focus.position)
        rivals = [logits[one.id] for one in record.odds.top if one.id != record.chosen.id] if record else []
        against = [logits.mean(), *rivals][panel.rival.currentIndex()]
        assert_close(panel.found.logit, logits[focus.reply.id_at(focus.position)] - against)

    def _check_alternatives(self, panel, focus):
        log_p = self._oracle.log_p(focus.reply, focus.position)
        firsts = {entry.key[0]: entry.share for entry in panel.tree.entries if not entry.indented}
        assert_close(np.log(list(firsts.values())), log_p[list(firsts)])
        assert panel.query.stopped or (focus.reply.id_at(focus.position) in firsts and len(firsts) >= CANDIDATES)

    def _check_answers(self, panel, focus):
        answers, reply, sampling = panel.query.latest, focus.reply, self.user.asked_again_with
        if not answers or panel.query.stopped:
            return
        sampling = replace(sampling, temperature=sampling.temperature or Sampling().temperature)
        access = ModelAccess(self._oracle.model(reply.model, focus.changes), Interrupt())
        seeds, constraints = [answer.seed for answer in answers], reply.options.constraints
        *_, starts = ask_again(access, reply.prompt, sampling, seeds, 2, constraints=constraints)
        # Rounding can tip a draw, and a late closing tag turns an answer's start into reasoning.
        agreeing = sum(answer.text.startswith(start.text) for answer, start in zip(answers, starts, strict=True))
        assert len(answers) == ANSWERS < 2 * agreeing
