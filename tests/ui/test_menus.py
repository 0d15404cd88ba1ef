from tests.ui.test_history import trigger
from tests.ui.test_keeping import choose_file


def test_the_menus_export_a_web_page_and_open_a_lesson_file(app, tmp_path):
    app.configure(max_tokens=2)
    node = app.ask("Hi")
    trigger(app, "Export as a web page…")
    choose_file(app, tmp_path / "chat")
    app.until(lambda: "chat.html" in app.notice)
    assert node.reply.model.label in (tmp_path / "chat.html").read_text(encoding="utf-8")

    (tmp_path / "faulty.toml").write_text("\n\nnot TOML", encoding="utf-8")
    trigger(app, "Open a lesson file…")
    choose_file(app, tmp_path / "faulty.toml")
    app.until(lambda: "faulty.toml" in app.notice)
    assert "line 3" in app.notice
