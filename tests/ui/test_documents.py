"""Documents in the window: attaching, looking at their text, searching and summarising."""

import subprocess
import sys

import pytest
from PySide6.QtCore import Qt

from tests.document_files import HANDBOOK, PICTURE, SAMPLES, handbook_opening, pdf, published_embedding_model
from tests.mock_hub import MockHub
from tokenglass.ui.pane.attachment_dialog import AttachmentDialog
from tokenglass.ui.pane.attachments import AttachmentButton


@pytest.fixture
def composer(app):
    app.configure(max_tokens=1)
    return app.pane.composer


def attached(app, path):
    files = app.pane.composer.files
    files.attach([path])
    app.until(lambda: files.rows and (app.workspace.draft.tokens.files or app.workspace.draft.tokens.long))
    return list(files.rows.values())[-1]


def opened(app, button):
    app.click(button)
    return app.window.findChildren(AttachmentDialog)[-1]


def test_bad_files_are_named_the_good_one_stays_and_a_send_waits_for_the_reading(app, composer, tmp_path):
    (tmp_path / "scan.pdf").write_bytes(pdf([PICTURE]))
    (tmp_path / "locked.pdf").write_bytes(pdf(["Secret"], encrypted=True))
    composer.attach([tmp_path / "scan.pdf", SAMPLES / "attach_cp1250.csv", tmp_path / "locked.pdf"])
    app.send("When is it due?")
    app.until(lambda: not composer.files.reading)
    assert "scan.pdf is scanned" in app.notice and "locked.pdf is encrypted" in app.notice
    assert (app.box.text(), len(composer.files.rows), app.path) == ("When is it due?", 1, [])

    composer.attach([SAMPLES / "attach_invoice.pdf"])
    app.send("When is it due?")
    app.until(lambda: app.path)
    assert "due on Friday" in app.finish().reply.prompt.text
    assert not composer.files.isVisible() and not composer.documents.isVisible()


def test_a_click_shows_the_text_and_a_wrong_guess_can_be_changed(app, composer, tmp_path):
    (tmp_path / "greek.txt").write_text("Όχι", "cp1253")
    row = attached(app, tmp_path / "greek.txt")
    dialog = opened(app, row.name)
    assert dialog.text.text() != "Όχι"
    assert dialog.encoding.currentText() in row.doubt.text()
    dialog.encoding.setCurrentIndex(index := dialog.encoding.findText("Windows-1253 (Greek)"))
    dialog.encoding.activated.emit(index)
    app.until(lambda: dialog.text.text() == "Όχι")
    assert [file.text for file in app.session.conversation.draft_attachments] == ["Όχι"]


def test_the_window_can_be_told_to_read_more(app, composer, tmp_path):
    text = HANDBOOK.read_text(encoding="utf-8")
    (tmp_path / "notes.pdf").write_bytes(pdf([text[start : start + 4000] for start in (0, 4000, 8000)]))
    row = attached(app, tmp_path / "notes.pdf")
    dialog = opened(app, row.name)
    assert (row.name.text(), dialog.sheet.maximum()) == ("notes.pdf · 3 pages", 3)
    assert "too long" in dialog.about.text()
    app.qtbot.keyClick(dialog.limit.box, Qt.Key.Key_Down)
    app.until(lambda: "reads all" in dialog.about.text())
    assert row.name.text().endswith("tokens")


def test_the_embedding_model_is_offered_once_and_then_finds_a_paraphrase(app, composer, launch, tmp_path):
    attached(app, handbook_opening(tmp_path))
    app.until(composer.documents.offer.isVisible)
    app.click(composer.documents.decline)
    app.window.close()

    app = launch()
    files, documents = app.pane.composer.files, app.host.documents
    app.until(lambda: documents.lacks_model)
    assert not app.pane.composer.documents.isVisible()
    with MockHub(published_embedding_model()):
        app.click(opened(app, next(iter(files.rows.values())).name).by_meaning)
        app.until(lambda: documents.progress and documents.progress.activity == "index")
    app.until(lambda: not app.pane.composer.documents.isVisible())
    app.send("How heavy can my suitcase be?")
    app.until(lambda: app.path)
    assert "32 kilograms" in app.path[-1].reply.prompt.reading.read[0].passage.text


def test_a_reply_lists_its_passages_on_demand_and_a_sent_file_still_opens(app, composer):
    attached(app, HANDBOOK)
    node = app.ask("Who is the ombudsman?")
    passages = app.card(node).passages
    assert (passages.toggle.text(), passages.rows) == ("handbook.txt, 1 of 39 passages read", [])
    app.click(passages.toggle)
    app.click(passages.rows[0].title)
    assert passages.rows[0].text.isVisible() and "Marit Eide" in passages.rows[0].text.text()
    assert node.parent.brief.startswith("handbook.txt (18,")
    dialog = opened(app, app.card(node.parent).findChild(AttachmentButton))
    assert dialog.text.text().startswith("The Skarvik") and dialog.summarise.isVisible()


def test_a_launch_imports_no_library_for_documents(int8_folder):
    program = """if True:
        import sys
        from tests.benchmarks.window import opened, start_qt
        from tokenglass.library.source import resolve
        from tokenglass.model.loading import ModelChoice

        start_qt()
        opened(ModelChoice(resolve(sys.argv[1]))).close()
        print(sorted({"chardet", "justhtml", "mammoth", "pypdfium2"} & set(sys.modules)))
    """
    launched = subprocess.run([sys.executable, "-c", program, int8_folder], capture_output=True, text=True)
    assert launched.stdout == "[]\n", launched.stderr


def test_a_summary_shows_its_progress_and_stop_leaves_the_draft(app, composer):
    app.click(attached(app, HANDBOOK).summarise)
    app.until(lambda: composer.documents.status.text() == "Summarising part 1 of 3…")
    app.click(composer.action)
    app.finish()
    assert (app.path, app.box.text(), len(composer.files.rows)) == ([], "Summarise handbook.txt", 1)
