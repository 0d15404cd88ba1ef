"""The panels of Generation, Inside and Words show the numbers of the token in focus."""

import numpy as np

from tests.short_tokenizer import SIZE
from tests.ui.random_use.truth.oracle import assert_close
from tokenglass.engine.interrupt import Interrupt
from tokenglass.insight.attention import attention_row, read_architecture
from tokenglass.insight.lens_fitting import stored_lens


class Panels:
    def __init__(self, user, oracle):
        self.user, self._oracle = user, oracle
        self._row = None

    def always(self):
        """A panel may lag, but only under the title of the token that it shows."""
        window, focus = self.user.window, self.user.app.selection.focus
        if window.attention.isVisible() and window.attention.scene:
            self._check_attention(window.attention.scene)
        if window.picture.isVisible() and (shot := window.picture.shot):
            subject = shot.subject
            expected = self._oracle.logits(subject.made_by, subject.changes, subject.ids[: subject.position])
            assert_close(shot.step.logits, expected)
        for panel, check in (
            (window.next_token, self._check_odds),
            (window.token_ids, self._check_ids),
            (window.template, self._check_template),
        ):
            if focus and panel.isVisible() and not panel._pending.isActive():
                check(panel, focus)

    def at_rest(self):
        user, window, focus = self.user, self.user.window, self.user.app.selection.focus
        if focus is None:
            assert not window.next_token.chart.isVisible()
            # The picture's example sentence goes along into a panel that is opened from it.
            assert not window.attention.views.isVisible() or window.attention.bar.box.text()
            assert not window.layers.outcome.isVisible() or window.layers.bar.box.text()
            return
        self._check_pipeline(focus)
        own = focus.reply.model.name == user.app.host.model.info.name
        if window.attention.isVisible() and not window.attention.bar.box.text():
            scene = window.attention.scene
            assert _may_lack(window.attention, focus, own) if scene is None else own and _is_about(scene.subject, focus)
            assert scene is None or scene.subject.changes == focus.changes
        if window.layers.isVisible() and not window.layers.bar.box.text():
            self._check_layers(window.layers, focus, own)
        if window.picture.isVisible():
            self._check_picture(window.picture, focus, own)
        if window.embeddings.isVisible():
            answer, token = window.embeddings.page.answer, focus.reply.context(focus.position + 1)[-1]
            assert (answer and answer.terms[0].tokens[0].id) == (token if own else None)

    def _check_odds(self, panel, focus):
        if panel.chart.isVisible():
            bars = [bar for bar in self.user.app.bars() if bar.candidate]
            logits = self._oracle.logits_at(focus.reply, focus.position)
            assert_close([bar.candidate.logit for bar in bars], logits[[bar.candidate.id for bar in bars]])
            chosen = [] if focus.why == "paused" else [focus.reply.id_at(focus.position)]
            assert [bar.candidate.id for bar in bars if bar.chosen] == chosen
        else:
            assert focus.reply.record_at(focus.position) is None

    def _check_ids(self, panel, focus):
        reply = focus.reply
        assert [chip.id for chip in panel.field.chips if chip.section != "typing"] == reply.context(reply.length)
        assert panel.field.marked == (focus.position if focus.why in ("selected", "least certain") else None)

    def _check_template(self, panel, focus):
        reply = focus.reply
        end = reply.records[-1].chosen.piece.decode() if reply.ending and reply.ending.reason == "eos" else ""
        assert panel.text.content == reply.prompt.text + focus.node.text + end

    def _check_attention(self, scene):
        if scene.row is not self._row:
            self._row = scene.row
            model = self._oracle.model(scene.subject.made_by, scene.subject.changes)
            model.decoder.prefill(scene.subject.ids[: scene.query + 1], Interrupt())
            architecture = read_architecture(model.decoder, model.folder)
            assert_close(scene.row.table, attention_row(model.decoder, architecture, scene.query, Interrupt()).table)

    def _check_layers(self, panel, focus, own):
        if panel.step is None:
            assert _may_lack(panel, focus, own)
            return
        seen = panel.step.traced.predictions
        assert own and (focus.why == "paused" or seen.followed == focus.reply.id_at(focus.position))
        log_p = self._oracle.log_p(focus.reply, focus.position)[seen.followed]
        np.testing.assert_allclose(seen.p[-1], np.exp(log_p), rtol=1e-2, atol=1e-30)
        if panel.lens_bar.isVisible() and not panel.lens_bar.plain and panel.lens.state != "cancelled":
            if panel.lens.state == "fitting" and (self.user.session.run or panel.step.vocabulary > SIZE):
                return  # The fit waits for the reply, or is a real model's, which takes too long to wait for.
            assert panel.step.reading == "fitted"
            assert_close(panel.lens.lens.sharpness, stored_lens(self._oracle.model(focus.reply.model)).sharpness)

    def _check_picture(self, panel, focus, own):
        """It shows a change to the model at once, also on a token that was chosen before."""
        if panel.shot is None:
            assert _may_lack(panel, focus, own)
        else:
            session, subject = self.user.session, panel.shot.subject
            live = session.changes and not (session.run or session.conversation.temporary)
            assert own and _is_about(subject, focus)
            assert subject.changes == (session.changes if live else focus.changes)

    def _check_pipeline(self, focus):
        *_, vector, logit, _, _, text = (stage.value for stage in self.user.window.pipeline.buttons)
        record = focus.reply.record_at(focus.position)
        assert text.split()[0] == ("?" if focus.why == "paused" else str(focus.reply.id_at(focus.position)))
        assert record is None or float(logit.replace("−", "-")) == round(record.chosen.logit, 2)
        if vector.startswith("["):
            decoder = self._oracle.model(focus.reply.model, focus.changes).decoder
            state = decoder.read_states(focus.reply.context(focus.position), Interrupt())[-1, -1]
            np.testing.assert_allclose(float(vector[1:].split(",")[0].replace("−", "-")), state[0], atol=0.011)


def _is_about(subject, focus):
    context = focus.reply.context(focus.position + 1)
    return subject.position == focus.position and list(subject.ids[: len(context)]) == context


def _may_lack(panel, focus, own):
    return not own or focus.position == 0 or panel.empty.text().startswith(("The model must read", "This will be"))
