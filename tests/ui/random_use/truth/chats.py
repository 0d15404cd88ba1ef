"""The chat pane and the list show what the user did, and the disk holds the same."""

import json

from tests.ui.random_use.truth.replies import marks_in
from tokenglass.storage.archive import Archive
from tokenglass.storage.export import export_text
from tokenglass.ui.state.query import ModelQuery


class Chats:
    def __init__(self, user):
        self.user, self._checked = user, set()
        user.reloaded.connect(_check_same)
        user.closed.connect(self.saved)

    def always(self):
        user, pane, chat, focus = self.user, self.user.app.pane, self.user.chat, self.user.app.selection.focus
        assert chat.id not in user.deleted
        if not (chat.root.children or chat.draft or chat.draft_attachments):
            user.pins.pop(chat.id, None)  # A blank chat is not kept, nor is its pin once that has been written.
        assert user.app.box.toPlainText() == chat.draft
        assert set(pane.composer.files.rows) == set(chat.draft_attachments)
        assert marks_in(_own_words(chat.draft, chat.draft_attachments)) <= user.marks(chat)
        assert set(pane.transcript.cards) == set(chat.path()[-len(pane.transcript.cards) :]) or chat.temporary
        assert focus is None or (focus.node in chat.path() and focus.reply is focus.node.reply)
        assert focus is None or focus.changes == focus.reply.changes_at(focus.position)
        assert pane.banner.isVisible() == bool(changes := user.session.changes)
        assert not changes or str(changes) in pane.banner.text.text()

    def at_rest(self):
        user, session, pane = self.user, self.user.session, self.user.app.pane
        assert user.app.host.state == "ready" and user.app.host.model.info.title in pane.header.status.text()
        assert session.run is None or (session.pace.paused and session.run.waiting and not session.run.decided)
        assert session.run or not session.waiting.chats
        assert not [query for query in session.findChildren(ModelQuery) if query.pending]
        kept = user.kept()
        assert set(user.listed()) == kept.keys()
        assert all(user.window.sidebar.list.chat(key).pinned == pin for key, pin in user.pins.items() if key in kept)
        for key, names in user.attached.items():
            chat = user.chats[key]
            files = [*chat.draft_attachments, *(file for node in chat.nodes() for file in node.attachments)]
            assert key in user.deleted or names <= {file.name for file in files}
        cards = pane.transcript.cards
        assert list(user.chat.path()[-1:]) == [node for node in cards if not node.shown]
        for node, card in cards.items():
            if not node.reply or user.app.workspace.preferences.token_view:  # Markdown would hide some letters.
                assert _letters(card.text.toPlainText()) == _letters(node.text)
            assert not node.reply or not node.reply.changes or "hanged model" in card.notes.text()
        self._check_thinking(pane.composer.think)
        if pane.finder.isVisible():
            self._check_matches(pane.finder.matches, pane.finder.box.text())

    def saved(self):
        """After the window has closed. A chat that it never opened was checked when an earlier one closed."""
        user, kept = self.user, self.user.kept()
        with Archive() as archive:
            assert {chat.id for chat in archive.search()} == kept.keys()
            for chat in set(kept.values()) - self._checked:
                _check_same(chat, archive.load(chat.id))
                for node in (node for node in chat.nodes() if not node.reply):
                    assert marks_in(_own_words(node.text, node.attachments)) <= user.marks(chat)
            assert archive.notice is None
        user.chats, self._checked = kept, set(kept.values())

    def _check_thinking(self, switch):
        chat, template = self.user.chat, self.user.app.host.model.template
        assert switch.isHidden() == (chat.raw or not (template and template.can_think))
        assert switch.isHidden() or switch.isChecked() == (chat.settings.think is not False)

    def _check_matches(self, matches, word):
        nodes = set(self.user.chat.nodes())
        assert {match.node for match in matches} <= nodes
        found = [match for match in matches if match.attachment is None]
        assert all(match.node.text[match.start : match.end].lower() == word for match in found)
        assert {match.node for match in found} >= {one for one in nodes if not one.reply and f" {word}" in one.text}


def _own_words(text, files):
    return " ".join([text, *(file.name for file in files)])


def _letters(text):
    return "".join(filter(str.isalnum, text))


def _check_same(shown, read_back):
    assert _contents(read_back) == _contents(shown)
    assert (read_back.draft, read_back.draft_attachments) == (shown.draft, shown.draft_attachments)


def _contents(chat):
    return json.loads("".join(export_text(chat, markdown=False)))
