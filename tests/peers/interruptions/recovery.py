"""What must hold after any work was cut short."""

from tests.storage.samples import query
from tests.ui.driver import Driver
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.ui.application import make_window, start_qt


def check_recovery(qtbot, work):
    """The window opens, finishes the model's installation if it must, and replies. All that was saved is there."""
    start_qt()
    app = Driver(qtbot, make_window(ModelChoice(resolve(work.model), device="cpu", threads=1)))
    problems = []
    app.workspace.problem.connect(problems.append)
    try:
        app.window.show()
        app.until(lambda: app.host.state != "loading")
        work.check()
        installed_already = app.host.state == "ready"
        app.host.install()
        app.until(lambda: app.host.state not in ("installing", "loading"))
        assert (app.host.state, app.host.problem) == ("ready", "")
        app.window.new_chat(raw=False)
        app.configure(max_tokens=2)
        assert app.ask("Hi").reply.ids
        work.try_again(app)
        assert (problems, app.notice) == ([], "")
    finally:
        app.window.close()
        app.window.deleteLater()
    work.check()
    assert query(work.home / "chats.db", "PRAGMA integrity_check") == [("ok",)]
    assert installed_already or not list(work.home.glob("unfinished/*/*"))
