"""The window on a projector: 1280x800, at every zoom. These hold with any font."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton

from tokenglass.ui.shell.fitting import show_within_screen

SCREEN = (1280, 800)


def zoom(app, factor):
    app.workspace.theme.choose("light", factor)
    app.settle()


def test_every_page_of_every_view_fits_at_every_zoom(app):
    app.configure(max_tokens=2)
    app.ask("Hi")
    window = app.window
    for factor in (1.1, 1.3, 1.5, 2):  # The largest with the sidebar, with four panels, with roomy menus, and of all.
        zoom(app, factor)
        window.sampler.more.setChecked(True)
        for index in range(window.views.count()):
            window.views.show_view(index)
            app.settle()
            pages = [pill for dock in window.views.docks[4:] for pill in dock.findChildren(QPushButton)]
            for pill in (pill for pill in pages if pill.isCheckable() and pill.isVisible()):
                app.click(pill)
            assert window.size().toTuple() == SCREEN, (factor, window.views.tabText(index))
        assert window.views.width() >= window.views.sizeHint().width()


def test_the_sidebar_and_two_panels_give_way_to_a_large_zoom_and_come_back(app):
    window = app.window
    parts = window.sidebar, window.next_token, window.sampler, window.template, window.token_ids
    zoom(app, 2)
    assert [part.isVisible() for part in parts] == [False, True, True, False, False]
    app.click(next(stage for stage in window.pipeline.buttons if stage.stage.name == "Template"))
    app.click(app.pane.header.sidebar)
    assert [part.isVisible() for part in parts] == [True, False, False, True, True]
    assert window.size().toTuple() == SCREEN
    app.click(app.pane.header.sidebar)
    zoom(app, 1)
    assert all(part.isVisible() for part in parts)


def test_tabs_whose_names_would_be_cut_fold_into_a_menu(app):
    app.window.show_view("Layers")
    layers = app.window.layers
    zoom(app, 2)
    app.window.views.set_width(500)
    app.settle()
    assert layers.tabs.folded.isVisible() and not any(pill.isVisible() for pill in layers.tabs.pills.values())
    menu = layers.tabs.folded.menu()
    menu.aboutToShow.emit()
    menu.actions()[3].trigger()
    assert layers.view == "Movement" and layers.tabs.folded.text().startswith("Movement")
    zoom(app, 1)
    assert not layers.tabs.folded.isVisible() and layers.tabs.pills["Movement"].isVisible()


def test_any_panel_is_widened_for_a_projector_and_narrowed_again(app):
    window, keys = app.window, Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
    usual = window.next_token.width()
    app.press(Qt.Key.Key_J, keys)
    assert window.next_token.width() > 900 and not window.sidebar.isVisible()
    window.show_view("Attention")
    app.settle()
    app.press(Qt.Key.Key_J, keys)
    assert window.attention.width() == usual and window.sidebar.isVisible()


def test_in_a_narrow_chat_the_context_loses_its_word_before_its_figures(app):
    cost = app.pane.composer.cost
    app.until(lambda: app.workspace.draft.history)
    figures = f"{app.workspace.draft.history} / 8,192"
    assert cost.shown_text() == f"context {figures}"
    cost.resize(cost.fontMetrics().horizontalAdvance(figures) + 4, cost.height())
    assert cost.shown_text() == figures


def test_a_window_too_large_for_the_screen_opens_maximised(app):
    app.window.hide()
    app.window.resize(app.window.screen().availableSize())
    show_within_screen(app.window)
    assert app.window.isMaximized()
