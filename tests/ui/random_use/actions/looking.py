"""Using the panels: selecting tokens, overruling them, asking why, and changing the model."""

from PySide6.QtCore import Qt

from tests.ui.random_use.actions.chatting import send
from tests.ui.random_use.user import TEXTS, usable


def select(user):
    way, field = user.random.randrange(5), user.window.token_ids.field
    if way == 0:
        user.menu(user.random.choice(("Next least certain", "Previous", "Next", "Deselect", "Why this token?")))
    elif way == 1 and field.isVisible():
        field.clicked.emit(user.random.randrange(len(field.chips)))
    elif (card := user.card_with("text")) and card.node.text:
        start = user.random.randrange(length := len(card.node.text))
        if way == 2:
            card.text.dragged.emit(start, user.random.randint(start + 1, length))
        else:
            card.text.clicked.emit(start)


def branch(user):
    panel = user.window.next_token
    if not (panel.chart.isVisible() and panel.own_text.isEnabled() and user.app.bars()):
        user.window.show_view("Generation")
    elif user.maybe(0.6):
        panel.chart.picked.emit(user.random.choice([bar.candidate.id for bar in user.app.bars() if bar.candidate]))
    else:
        panel.own_text.setText(user.random.choice(TEXTS[:4]))
        user.qtbot.keyClick(panel.own_text, Qt.Key.Key_Return)


def slide(user):
    slider = user.random.choice(list(user.window.sampler.sliders.values()))
    if slider.isVisible():
        slider.setValue(user.random.choice((0, user.random.randint(0, slider.maximum()))))


def token_view(user):
    user.menu("Token view on or off")


def switch_view(user):
    window = user.window
    window.show_view(user.random.choice(("Generation", *(dock.windowTitle() for dock in window.views.docks[4:]))))
    if user.maybe(0.4):
        window.attention.tabs.choose(user.random.randrange(4))
        user.random.choice((window.attention.choosing, window.attention.reading)).click()
        user.random.choice(list(window.layers.tabs.pills.values())[:4]).click()
        window.embeddings.open(user.random.choice(window.embeddings.pages[:2]))


def sources(user):
    panel = _show(user, user.window.sources)
    if user.maybe(0.6):
        _pick_row(user, panel.ranking)
    if focus := user.app.selection.selected:
        _with_changes_of(user, focus.reply, panel.refine, panel.without, panel.cancel)


def contributions(user):
    panel = _show(user, user.window.contributions)
    if panel.found and usable(panel.grid):
        panel.grid.picked.emit(user.random.choice(panel.found.ranked()))
        if user.maybe(0.3):
            panel.rival.setCurrentIndex(user.random.randrange(panel.rival.count()))
    user.press(panel.switch, panel.switch, panel.regenerate, panel.regenerate, panel.attention)


def alternatives(user):
    panel = _show(user, user.window.alternatives)
    if not user.press(panel.cancel) and user.maybe(0.5):
        _pick_row(user, panel.tree)


def ask_again(user):
    panel = _show(user, user.window.ask_again)
    if usable(panel.ask) and user.maybe(0.6):
        user.asked_again_with = user.chat.settings.sampling
        panel.ask.click()
    elif node := user.app.selection.node:
        _with_changes_of(user, node.reply, panel.cancel, *(card.keep for card in panel.cards))


def steer(user):
    panel = _show(user, user.window.steer)
    if user.maybe(0.3):
        slider = user.random.choice((panel.layer, panel.strength))
        slider.setValue(user.random.randint(slider.minimum(), slider.maximum()))
    elif user.maybe(0.5) or not user.press(panel.regenerate):
        user.press(*panel.presets.values())


def reset_model(user):
    user.press(user.app.pane.banner.reset)


def picture(user):
    panel = _show(user, user.window.picture)
    if usable(canvas := panel.canvas):
        canvas.pick(user.random.choice(canvas.boards[canvas.current].parts).name)
        details = panel.details
        if user.maybe(0.3) or not user.press(details.switch, details.switch, details.enter, details.open):
            user.press(*panel.tabs.pills.values(), details.vocabulary)


def lens(user):
    bar = _show(user, user.window.layers).lens_bar
    user.press(bar.action, *bar.choice.pills.values())


def _show(user, panel):
    """Most times the panel is given a token to explain, and the time to do so."""
    user.window.show_view(panel.windowTitle())
    if not user.app.selection.selected and user.maybe(0.8):
        user.menu("Next least certain")
        if not user.app.selection.selected:  # There is no reply yet.
            send(user)
            user.rest()
            user.menu("Next least certain")
    if user.maybe(0.6):
        user.rest()
    else:
        user.qtbot.wait(user.random.choice((1, 20)))
    return panel


def _pick_row(user, ranking):
    if usable(ranking) and ranking.entries:
        ranking.picked.emit(user.random.choice(ranking.entries).key)


def _with_changes_of(user, reply, *buttons):
    """Some of these buttons start a reply by the model that wrote an earlier one, whatever the banner says."""
    user.borrowed_changes = {reply.changes_at(position) for position in range(reply.length + 1)}
    user.press(*buttons)
    user.borrowed_changes = None


WEIGHTS = {
    select: 10,
    branch: 6,
    slide: 4,
    token_view: 1,
    switch_view: 5,
    sources: 4,
    contributions: 4,
    alternatives: 3,
    ask_again: 3,
    steer: 3,
    reset_model: 2,
    picture: 4,
    lens: 2,
}
