"""Writing messages, pacing replies, and choosing how and by which model they are made."""

from PySide6.QtCore import Qt

from tests.ui.random_use.user import usable
from tokenglass.ui.comparison.dialog import CompareDialog
from tokenglass.ui.pane.constraints_dialog import ConstraintsDialog

SCHEMAS = ("", "", '{"enum": ["red", "green"]}', '{"type": "array", "items": {"type": "boolean"}, "maxItems": 2}')
STOPS = ("", "", "th\nin", "e")
_DOCUMENT = "\n\n".join(f"{thing} story " * 40 for thing in ("short", "long", "other"))


def send(user):
    """Also during a reply, which the message then waits for."""
    if usable(user.app.box):
        if not user.app.box.toPlainText():
            type_text(user)
        user.qtbot.keyClick(user.app.box, Qt.Key.Key_Return)


def type_text(user):
    if usable(user.app.box):
        user.app.box.setPlainText(user.text() if user.maybe(0.9) else "")


def attach(user):
    """A file that is read whole, one that is searched, or one that is refused."""
    if usable(user.app.box):
        name, text = user.random.choice((("short", "A few words."), ("long", _DOCUMENT), ("long", _DOCUMENT), ("", "")))
        path = user.files / f"{user.chat.id}-{name}.txt"
        if not path.exists():
            path.write_text(text and f"{user.chat.id} {text}")
        user.app.pane.composer.attach([path])
        if text:
            user.attached[user.chat.id].add(path.name)


def detach(user):
    if user.press(*(row.remove for row in user.app.pane.composer.files.rows.values())):
        user.attached.pop(user.chat.id, None)


def summarise(user):
    """Enter is pressed while the file is still being read, or else its own button."""
    attach(user)
    if user.maybe(0.5):
        user.rest()
    rows = user.app.pane.composer.files.rows.values()
    if not user.press(*(row.summarise for row in rows)) and usable(user.app.box):
        user.app.box.setPlainText(f"Summarise {user.chat.id}")
        send(user)


def stop(user):
    user.menu("Stop, or deselect")


def pause(user):
    """A pause lasts into the next replies, so most steps and pauses are soon undone."""
    if user.session.pace.paused or user.maybe(0.3):
        user.menu("Pause or resume")


def step(user):
    user.menu("Step one token")


def slow(user):
    user.menu("Slow motion on or off")


def edit(user):
    if card := user.card_with("edit"):
        card.edit.click()
        card.box.setPlainText(user.text())
        user.qtbot.keyClick(card.box, Qt.Key.Key_Return)


def regenerate(user):
    if user.maybe(0.3):
        user.menu("Regenerate")
    elif card := user.card_with("answer"):
        card.answer.click()
    elif card := user.card_with("regenerate"):
        user.random.choice((card.regenerate.click, card.menu.actions()[0].trigger))()


def go_on(user):
    if card := user.card_with("extend"):
        card.extend.click()
    else:
        user.menu("Continue")


def switch_branch(user):
    side = user.random.choice(("previous", "next"))
    if card := user.card_with(side):
        getattr(card, side).click()


def limit(user):
    user.app.configure(max_tokens=user.random.choice((1, 5, 12, 30)), seed=user.random.randrange(1000))


def think(user):
    user.press(user.app.pane.composer.think)


def constrain(user):
    user.menu("Schema and stop strings…")
    dialog = next(filter(usable, user.app.pane.findChildren(ConstraintsDialog)))
    dialog.schema.setPlainText(user.random.choice(SCHEMAS))
    dialog.stop.setPlainText(user.random.choice(STOPS))
    with user.qtbot.waitSignal(dialog.accepted, timeout=60_000):
        dialog.apply.click()


def switch_model(user):
    _pick_model(user, user.app.pane.header.models)


def regenerate_with(user):
    if user.maybe(0.5):
        for dialog in user.window.findChildren(CompareDialog):  # The last time opened it.
            dialog.reject()
    if (card := user.card_with("regenerate")) and card.node.reply:
        _pick_model(user, card.others)


def choice(user):
    return user.random.choices(user.choices, (7, 2, 1))[0]


def _pick_model(user, menu):
    library, title = user.app.workspace.library, choice(user).source.title
    if not library.contents:
        library.refresh()
        user.until(lambda: library.contents)
    else:
        menu.aboutToShow.emit()
        next(action for action in menu.models if action.text().startswith(title)).trigger()


WEIGHTS = {
    send: 12,
    type_text: 4,
    attach: 2,
    detach: 1,
    summarise: 1.5,
    stop: 3,
    pause: 8,
    step: 3,
    slow: 2,
    edit: 3,
    regenerate: 4,
    go_on: 4,
    switch_branch: 3,
    limit: 2,
    think: 2,
    constrain: 1.5,
    switch_model: 2,
    regenerate_with: 1.5,
}
