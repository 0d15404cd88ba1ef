"""Going among the chats, and deleting, pinning, copying and searching them."""

from tests.ui.driver import PATIENCE
from tests.ui.random_use.actions.chatting import choice
from tokenglass.library import lens_file
from tokenglass.storage.archive import Archive


def new_chat(user):
    user.menu("New raw completion" if user.maybe(0.2) else "New chat")


def switch_chat(user):
    if listed := user.listed():
        user.window.sidebar.list.open_requested.emit(user.random.choice(listed))


def delete_chat(user):
    if user.maybe(0.5):
        user.menu("Delete chat")
    elif listed := user.listed():
        user.window.sidebar.list.delete_requested.emit([user.random.choice(listed)])


def undo_chat(user):
    user.menu("Undo delete")


def delete_message(user):
    if card := user.card_with("more"):
        user.attached.pop(user.chat.id, None)
        user.random.choice((card.delete, card.delete_branch)).trigger()


def undo_message(user):
    user.menu("Undo deleting a message")


def pin(user):
    if row := _row(user):
        user.window.sidebar.commands.toggle_pins([row])
        user.pins[row.id] = not row.pinned


def duplicate(user):
    """The copy is read from the disk, since another chat may be opened before it is on show."""
    if not (row := _row(user)):
        return
    commands, original = user.window.sidebar.commands, user.chats[row.id]
    texts = {node.id: node.text for node in original.nodes()}
    with user.qtbot.waitSignal(commands.duplicated, timeout=PATIENCE) as signal:
        commands.duplicate(row.id)
    with Archive() as archive:
        copy = user.chats.setdefault(*signal.args, archive.load(*signal.args))
    copied = {node.id: node.text for node in copy.nodes()}
    assert all(copied[key].startswith(text) for key, text in texts.items())  # A running reply may have grown.
    user.inherited[copy.id] = user.marks(original)


def find(user):
    finder = user.app.pane.finder
    if finder.isVisible() and user.maybe(0.6):
        user.menu(user.random.choice(("Find next", "Find previous")))
    else:
        user.menu("Find…")
        finder.box.setText(user.random.choice(("story", "three", "why")))


def reopen(user):
    assert user.close() == set()
    user.closed.emit()
    for model in user.choices:  # So that their lenses are fitted again.
        lens_file.location(model.folder).unlink(missing_ok=True)
    user.launch(choice(user))


def _row(user):
    """Of a chat that is in the list, and is not about to leave it."""
    ids = [chat_id for chat_id in user.listed() if chat_id in user.kept()]
    return user.window.sidebar.list.chat(user.random.choice(ids)) if ids else None


WEIGHTS = {
    new_chat: 2,
    switch_chat: 5,
    delete_chat: 2,
    undo_chat: 1,
    delete_message: 3,
    undo_message: 2,
    pin: 1,
    duplicate: 0.7,
    find: 2,
    reopen: 0.3,
}
