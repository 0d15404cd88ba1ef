from tests.tiny_export import write_export

QUESTION = "Here is a question that takes a while to type. " * 8 + "Why is the sky blue?"


def test_a_draft_is_read_while_it_is_typed_and_the_reply_is_the_same(app):
    decoder = app.host.model.decoder
    unprepared = app.ask(QUESTION).reply
    app.window.new_chat(raw=False)
    app.configure(seed=1, max_tokens=12, system="")
    app.ask("Something else")
    app.window.new_chat(raw=False)
    app.configure(seed=1, max_tokens=12)

    app.box.setPlainText(QUESTION)
    app.until(lambda: tuple(decoder.ids) == unprepared.prompt.ids)
    prepared = app.ask(QUESTION).reply
    assert unprepared.begun.reused == 0 and prepared.begun.reused == len(prepared.prompt.ids) - 1
    assert prepared.records == unprepared.records


def test_typing_during_a_reply_leaves_its_cache_alone(app):
    app.session.set_pace(paused=True)
    app.send("Count to ten.")
    app.until(lambda: app.session.run and app.session.run.waiting)
    app.box.setPlainText(QUESTION)
    app.qtbot.wait(800)
    assert tuple(app.host.model.decoder.ids) == app.path[-1].reply.prompt.ids


def test_an_export_with_no_cache_is_not_read_ahead(launch, tmp_path):
    app = launch(write_export(tmp_path / "export", cache="none"), threads=1)
    app.box.setPlainText(QUESTION)
    app.qtbot.wait(800)
    app.settle()
    assert app.host.model.decoder.ids == []
