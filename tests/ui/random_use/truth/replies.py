"""Each reply is made from its own branch, settings and documents, by the model that the user had at the time."""

import json
import re
from itertools import groupby
from weakref import WeakSet

from tests.ui.random_use.truth.oracle import assert_close
from tokenglass.chat.context import allowance
from tokenglass.chat.summary import take_notes
from tokenglass.engine.interrupt import Interrupt
from tokenglass.model.changes import UNCHANGED
from tokenglass.progress import unreported
from tokenglass.text.reasoning import CLOSING


def marks_in(text):
    return set(re.findall(r"\b[0-9a-f]{12}\b", text))


class Replies:
    """Follows each run, the user's or a request's, from when it is asked for until it ends."""

    def __init__(self, user, oracle):
        self.user, self._oracle = user, oracle
        self._settings, self._changes, self._notes = {}, {}, {}
        self._begun, self._borrowing = set(), WeakSet()
        user.launched.connect(self._watch)

    def _watch(self):
        session = self.user.session
        session.run_changed.connect(self._note_runs)
        session.model_changed.connect(self._note_changes)
        session.service.started.connect(self._check_prompt)
        session.service.finished.connect(self._check_tokens)

    def _note_runs(self):
        user = self.user
        if (run := user.session.run) and run not in self._settings:
            self._settings[run] = run.conversation.settings
            self._changes[run] = set(user.borrowed_changes or [user.session.changes])
            if user.borrowed_changes:
                self._borrowing.add(run)

    def _note_changes(self):
        if run := self.user.session.run:
            self._changes[run].add(self.user.session.changes)

    def _check_prompt(self, run):
        chat, node, prompt = run.conversation, run.node, run.node.reply.prompt
        assert node in set(chat.nodes()) or run not in self._settings
        assert prompt.raw == chat.raw
        earlier = [one.reply for one in node.parent.children if one.reply and one is not node]
        continued = node.id in self._begun
        self._begun.add(node.id)
        if continued or run in self._borrowing or any(one.prompt is prompt for one in earlier):
            return  # It has the prompt of an earlier reply, or what is left of that.
        if run not in self._settings:
            return
        settings, model = self._settings[run], self._oracle.model(node.reply.model)
        assert node.reply.options.constraints == settings.constraints
        assert node.parent.text in prompt.text or node.parent.reply
        assert marks_in(prompt.text) <= self.user.marks(chat)
        if not chat.raw:
            assert prompt.opens_reasoning == (model.template.can_think and settings.think is not False)
            self._check_documents(node, model, settings)

    def _check_documents(self, node, model, settings):
        prompt = node.reply.prompt
        reading, files = prompt.reading, {file.name: file for one in node.lineage() for file in one.attachments}
        for file in node.parent.attachments:
            assert file.text in prompt.text or file.name in reading.files or reading.notes
        assert all(passage.text in files[passage.file].text for passage in (*reading.whole, *reading.excerpts))
        assert all(passage.text in prompt.text for passage in reading.passages)
        if reading.notes:  # Later replies reuse them, so they must be the real model's.
            if (key := (model.info, reading.files)) not in self._notes:
                summarised, room = [files[name] for name in reading.files], allowance(model, settings)
                self._notes[key] = take_notes(model, summarised, room, Interrupt(), unreported).notes
            assert reading.notes == self._notes[key]

    def _check_tokens(self, run):
        own = self._settings.pop(run, None)
        allowed = self._changes.pop(run, {UNCHANGED})  # A request is always answered by the real model.
        if not run.node:
            return
        reply, given = run.node.reply, len(run.node.reply.prompt.ids)
        assert reply.ending or not own  # A switch of models cuts a request off.
        assert run.node.text == "".join(record.text for record in reply.records)
        assert reply.ids == [record.chosen.id for record in reply.records]
        assert {reply.changes_at(position) for position in range(given + reply.inherited, reply.length)} <= allowed
        for changes, stretch in groupby(range(given, reply.length), reply.changes_at):
            positions = list(stretch)
            for position, logits in zip(positions, self._oracle.following(reply, positions, changes), strict=True):
                candidates = [(record := reply.record_at(position)).chosen, *record.odds.top]
                assert_close([one.logit for one in candidates], logits[[one.id for one in candidates]])
        _check_constraints(run.node)


def _check_constraints(node):
    reply, constraints = node.reply, node.reply.options.constraints
    new = "".join(record.text for record in reply.records[reply.inherited :])
    assert not [string for string in constraints.stop if string in new]
    if constraints.schema and reply.ending.reason == "eos" and not reply.forced():
        answer = json.loads(node.text.partition(CLOSING)[2] if reply.reasoning(node.text) else node.text)
        assert answer in json.loads(constraints.schema).get("enum", ()) or all(one in (True, False) for one in answer)
