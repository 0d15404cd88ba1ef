"""What the window must show and save. The numbers come from second copies of the models, which only ever read."""

import functools
import json

import numpy as np

from tokenglass.engine.interrupt import Interrupt
from tokenglass.insight.attention import attention_row, read_architecture
from tokenglass.model.loading import load_model
from tokenglass.progress import unreported
from tokenglass.storage.archive import Archive
from tokenglass.storage.export import export_text
from tokenglass.ui.state.query import ModelQuery

CLOSE = {"atol": 1e-3, "rtol": 1e-3}


class Truth:
    def __init__(self, user):
        self.user = user
        models = [load_model(choice, unreported) for choice in user.choices]
        self._models = {model.info.name: model for model in models}
        self._logits = functools.lru_cache(64)(self._read)
        self._checked, self._row = set(), None
        user.on_reloading, user.on_closing = self.same, self.saved

    def always(self):
        """What holds between any two events. A panel may lag, but only under the title of the token that it shows."""
        user, window = self.user, self.user.window
        chat, focus = user.session.conversation, user.app.selection.focus
        assert chat.id not in user.deleted
        assert user.app.box.toPlainText() == chat.draft
        assert chat.draft[:12] in ("", chat.id)
        assert set(window.pane.transcript.cards) == set(chat.path()[-len(window.pane.transcript.cards) :])
        assert focus is None or (focus.node in chat.path() and focus.reply is focus.node.reply)
        if window.attention.isVisible() and window.attention.scene:
            self._check_attention(window.attention.scene)
        for panel, check in (
            (window.next_token, self._check_odds),
            (window.token_ids, self._check_ids),
            (window.template, self._check_template),
        ):
            if focus and panel.isVisible() and not panel._pending.isActive():
                check(panel, focus)

    def at_rest(self):
        """What comes true once the reply has ended or paused, and the panels have their answers."""
        user, window, session = self.user, self.user.window, self.user.session
        assert user.app.host.state == "ready"
        assert session.run is None or (session.pace.paused and session.run.waiting and not session.run.decided)
        assert not [query for query in session.findChildren(ModelQuery) if query.pending]
        assert set(user.listed()) == self._kept().keys()
        cards = window.pane.transcript.cards
        assert list(session.conversation.path()[-1:]) == [node for node in cards if not node.shown]
        for node, card in cards.items():
            if user.app.workspace.preferences.token_view or not node.reply:  # Markdown would hide some letters.
                assert _letters(card.text.toPlainText()) == _letters(node.text)
        focus = user.app.selection.focus
        if focus is None:
            assert not (window.next_token.chart.isVisible() or window.attention.views.isVisible())
            assert not window.layers.outcome.isVisible()
            return
        self._check_pipeline(focus)
        own = focus.reply.model.name == user.app.host.model.info.name
        if window.attention.isVisible():
            scene = window.attention.scene
            assert _may_lack(window.attention, focus, own) if scene is None else own and _is_about(scene.subject, focus)
        if window.layers.isVisible():
            self._check_layers(window.layers, focus, own)
        if window.embeddings.isVisible():
            answer, token = window.embeddings.page.answer, focus.reply.context(focus.position + 1)[-1]
            assert (answer and answer.terms[0].tokens[0].id) == (token if own else None)

    def replies(self):
        """Each message is in the chat that it was typed in, and each new reply has the logits of its own context."""
        for chat in self.user.chats.values():
            for node in chat.nodes():
                reply = node.reply
                if (state := (node.id, len(node.text), reply and len(reply.ids))) in self._checked:
                    continue
                self._checked.add(state)
                if reply is None:
                    assert node.text.startswith(chat.id)
                    continue
                assert node.parent.text in reply.prompt.text and reply.prompt.raw == chat.raw
                assert node.text == "".join(record.text for record in reply.records)
                assert reply.ids == [record.chosen.id for record in reply.records]
                for position in {len(reply.prompt.ids), reply.length - 1} if reply.ids else ():
                    record = reply.record_at(position)
                    self._check_logits([record.chosen, *record.odds.top], reply, position)

    def saved(self):
        """After the window has closed."""
        self.replies()
        with Archive() as archive:
            saved = {chat.id: _contents(archive.load(chat.id)) for chat in archive.search()}
            assert archive.notice is None
        kept = self._kept()
        assert saved.keys() == kept.keys()
        for chat_id, chat in kept.items():
            assert saved[chat_id] == _contents(chat)
        self.user.chats = kept

    def same(self, shown, read_back):
        assert _contents(read_back) == _contents(shown)

    def _kept(self):
        chats = self.user.chats.items()
        return {key: chat for key, chat in chats if key not in self.user.deleted and (chat.root.children or chat.draft)}

    def _read(self, name, ids):
        return self._models[name].decoder.prefill(ids, Interrupt())

    def _after(self, reply, position):
        return self._logits(reply.model.name, tuple(reply.context(position)))

    def _check_logits(self, candidates, reply, position):
        expected = self._after(reply, position)[[candidate.id for candidate in candidates]]
        np.testing.assert_allclose([candidate.logit for candidate in candidates], expected, **CLOSE)

    def _check_odds(self, panel, focus):
        if panel.chart.isVisible():
            bars = [bar for bar in self.user.app.bars() if bar.candidate]
            self._check_logits([bar.candidate for bar in bars], focus.reply, focus.position)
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
            model = self._models[scene.subject.made_by.name]
            model.decoder.prefill(scene.subject.ids[: scene.query + 1], Interrupt())
            architecture = read_architecture(model.decoder, model.folder)
            expected = attention_row(model.decoder, architecture, scene.query, Interrupt())
            np.testing.assert_allclose(scene.row.table, expected.table, **CLOSE)

    def _check_layers(self, panel, focus, own):
        if panel.step is None:
            assert _may_lack(panel, focus, own)
            return
        seen, logits = panel.step.traced.predictions, self._after(focus.reply, focus.position)
        assert own and (focus.why == "paused" or seen.followed == focus.reply.id_at(focus.position))
        odds = np.exp(logits - logits.max())
        np.testing.assert_allclose(seen.p[-1], odds[seen.followed] / odds.sum(), rtol=1e-2)

    def _check_pipeline(self, focus):
        *_, logit, _, _, text = (stage.value for stage in self.user.window.pipeline.buttons)
        record = focus.reply.record_at(focus.position)
        assert text.split()[0] == ("?" if focus.why == "paused" else str(focus.reply.id_at(focus.position)))
        assert record is None or logit == f"{record.chosen.logit:.2f}"


def _is_about(subject, focus):
    context = focus.reply.context(focus.position + 1)
    return subject.position == focus.position and list(subject.ids[: len(context)]) == context


def _may_lack(panel, focus, own):
    return not own or focus.position == 0 or panel.empty.text().startswith(("The model must read", "This will be"))


def _letters(text):
    return "".join(filter(str.isalnum, text))


def _contents(chat):
    return json.loads("".join(export_text(chat, markdown=False)))
