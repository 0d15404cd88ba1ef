"""Exchanging the window's model for another."""

import gc
import os
import shutil
import threading
import weakref
from dataclasses import replace

import pytest

from tests.ui.vocabulary.pages import settled
from tokenglass.library import fit, store
from tokenglass.library.source import resolve
from tokenglass.progress import unreported
from tokenglass.storage.preferences import last_model


def switch(app, folder=None, **changes):
    source = resolve(str(folder)) if folder else app.host.choice.source
    app.host.switch(replace(app.host.choice, source=source, **changes))
    app.until(lambda: app.host.state != "loading")


def show(app, panel):
    app.window.show_view(panel.windowTitle())
    app.settle()
    return panel


def test_the_old_model_is_freed_at_once_after_every_panel_and_the_tour_have_used_it(app, converted):
    window = app.window
    node = app.ask("Hi")
    app.selection.select(node, node.reply.length - 2)
    app.until(lambda: show(app, window.attention).scene)
    app.until(lambda: show(app, window.layers).step)
    for panel in (window.embeddings, window.tokenizer):
        for page in show(app, panel).pages:
            panel.open(page)
            app.until(lambda panel=panel: settled(panel))
    before_tour = weakref.ref(app.host.model)
    window.tour.start()
    app.until(lambda: app.session.run is None)
    model = app.host.model
    parts = [weakref.ref(model.decoder.graph), weakref.ref(model.tokenizer), before_tour]
    del model
    gc.disable()  # The collector may not come by for a long time, and the weights should not wait for it.
    try:
        switch(app, converted["second"])
        assert [part() for part in parts] == [None] * 3
    finally:
        gc.enable()
    assert (window.tour.panels, app.path[-1], app.host.model.info.title) == (None, node, "second")


def test_a_running_reply_is_stopped_and_kept_and_each_reply_names_its_model(app, converted):
    app.session.set_pace(slow=True)
    old = app.start_long_reply(1)
    app.box.setPlainText("A draft")
    switch(app, converted["second"])
    assert (old.reply.ending.reason, app.box.toPlainText()) == ("stopped", "A draft")
    assert app.pane.header.status.text() == "second · 8-bit · CPU"
    app.until(lambda: b"".join(app.workspace.draft.tokens.pieces) == b"A draft")

    app.session.set_pace(slow=False)
    app.configure(max_tokens=2)
    new = app.ask("And now?")
    assert app.card(old).figures.text().startswith("first · 8-bit · CPU")
    assert app.card(new).figures.text().startswith("second · 8-bit · CPU")


def test_another_models_reply_shows_its_saved_candidates_and_nothing_is_computed_for_it(app, converted):
    window = app.window
    node = app.ask("Hi")
    app.selection.select(node, node.reply.length - 1)
    app.until(lambda: show(app, window.layers).step)
    show(app, window.next_token)
    saved = [(bar.name, bar.p_model, bar.p_sampled) for bar in app.bars()]
    switch(app, converted["second"])

    reason = "This reply is from first (8-bit), which is not loaded."
    advice = f"{reason} To look inside, load the model that wrote it, or regenerate it."
    app.selection.set_sampling(replace(app.selection.sampling, temperature=1.5))
    app.settle()
    assert [(bar.name, bar.p_model, bar.p_sampled) for bar in app.bars()] == saved
    assert window.next_token.note.text() == f"Saved candidates. {advice}"
    assert not (app.selection.can_overrule() or app.card(node).extend.isVisible())
    app.until(lambda: (show(app, window.layers).step, window.layers.empty.text()) == (None, advice))
    assert (show(app, window.attention).scene, window.attention.empty.text()) == (None, advice)
    assert show(app, window.embeddings).page.message.text() == advice
    app.session.branch(node, 1, (5,), None)
    assert (app.finish(), app.notice.startswith(reason)) == (node, True)
    assert app.host.model.decoder.ids == app.host.model.decoder.scratch.ids == []

    switch(app, converted["first"])
    app.until(lambda: show(app, window.layers).step)
    assert app.selection.can_overrule() and app.card(node).extend.isVisible()


def test_another_precision_does_not_recompute_a_reply_either(launch, checkpoints):
    for precision in ("int8", "fp32"):
        store.install(resolve(str(checkpoints / "first")), precision, unreported)
    app = launch(checkpoints / "first", threads=1)
    app.configure(max_tokens=2)
    app.ask("Hi")
    switch(app, precision="fp32", device="cpu")
    assert "from first (8-bit), which is not loaded" in app.window.next_token.note.text()
    app.window.close()
    assert last_model() == {"model": str(checkpoints / "first"), "precision": "fp32", "device": "cpu"}


def test_a_retrained_folder_takes_the_loaded_copys_place_and_is_another_model(launch, checkpoints, tmp_path):
    own = shutil.copytree(checkpoints / "first", tmp_path / "own")
    store.install(resolve(str(own)), "int8", unreported)
    app = launch(own, threads=1)
    app.configure(max_tokens=2)
    made_by, old = app.ask("Hi").reply.model, app.host.model.folder
    shutil.copytree(checkpoints / "second", own, dirs_exist_ok=True)
    app.host.installs.start(replace(app.host.choice, source=resolve(str(own))))
    app.until(lambda: app.host.state == "ready" and app.host.model.folder != old)
    assert (app.host.model.info.name, old.exists()) == (made_by.name, False)
    assert "before its weights were replaced" in app.window.next_token.note.text()
    assert not app.selection.can_overrule()


def test_removing_the_loaded_copy_of_a_folder_that_has_changed_unloads_it(launch, checkpoints, tmp_path):
    own = shutil.copytree(checkpoints / "first", tmp_path / "own")
    store.install(resolve(str(own)), "int8", unreported)
    app = launch(own, threads=1)
    library = app.workspace.library
    os.utime(own / "model.safetensors", (1, 1))
    library.refresh()
    app.until(lambda: library.contents)
    library.remove(next(listing for listing in library.contents.listings if listing.name == str(own)), None)
    app.until(lambda: not store.installed() and app.host.state != "loading")
    assert app.host.model is None


def test_a_hidden_panel_does_not_come_back_with_the_old_models_answer(app, converted):
    window = app.window
    show(app, window.layers).show_text("The cat sat")
    app.until(lambda: window.layers.step)
    page = show(app, window.embeddings).page
    app.until(lambda: page.answer)
    show(app, window.next_token)
    switch(app, converted["second"])
    window.show_view("Layers")
    window.layers.refresh()
    assert (window.layers.step, page.answer) == (None, None)
    app.until(lambda: window.layers.step)


@pytest.mark.parametrize("room_for_both", [True, False])
def test_a_model_that_fails_leaves_the_loaded_one_and_the_chat(app, converted, tmp_path, monkeypatch, room_for_both):
    monkeypatch.setattr(fit, "fits_beside", lambda _: room_for_both)
    broken = shutil.copytree(converted["second"], tmp_path / "broken")
    os.truncate(broken / "model.onnx.data", 1000)
    node, before = app.ask("Hi"), weakref.ref(app.host.model)
    switch(app, broken)
    assert "Nothing was changed" in app.notice and "model.onnx.data has 1,000 bytes" in app.notice
    assert (app.host.model.info.title, app.path[-1]) == ("first", node)
    assert before() is (app.host.model if room_for_both else None)
    assert app.ask("Again").reply.model == node.reply.model
    app.window.close()
    assert last_model()["model"] == str(converted["first"])


def test_a_model_with_no_template_opens_in_raw_completion_mode(app, converted):
    app.box.setPlainText("Once upon")
    switch(app, converted["plain"])
    assert "plain has no chat template" in app.pane.welcome.about.text()
    app.session.send()
    assert app.finish().reply.prompt.text == "Once upon"
    app.window.new_chat(raw=False)
    assert app.session.conversation.raw

    switch(app, converted["first"])
    assert not app.ask("Hi").reply.prompt.raw
    chat = app.session.conversation
    switch(app, converted["plain"])
    assert (app.session.conversation.raw, app.path, len(chat.path())) == (True, [], 2)


def test_raw_text_sent_while_a_model_with_a_template_loads_leaves_its_chat_raw(launch, converted):
    app, replied = launch(converted["plain"], threads=1), threading.Event()
    app.configure(max_tokens=2)
    app.host.switch(replace(app.host.choice, source=resolve(str(converted["first"]))))
    app.send("Once upon")
    app.host.worker.submit(replied.set)
    assert replied.wait(60)  # The window hears of the new model only now.
    assert (app.finish().reply.prompt.raw, app.session.conversation.raw) == (True, True)


def test_a_device_that_cannot_start_at_launch_gives_the_cpu_and_the_reason(launch, converted):
    app = launch(converted["first"], threads=1, device="cuda:7")
    header = app.pane.header
    assert (header.status.text(), header.note.isVisible()) == ("first · 8-bit · CPU", True)
    assert "cuda" in header.note.text().lower() and "--device" not in header.note.text()
    switch(app, device="cuda:7")
    assert "Nothing was changed" in app.notice
    assert app.host.choice.device == "cpu"
