import errno

from tokenglass import log
from tokenglass.errors import explain, logger


def _fail(text):
    try:
        {}[text]
    except KeyError as error:
        raise OSError(errno.ENOSPC, text, text) from error


def test_an_exception_is_logged_by_type_and_place_but_never_by_message():
    typed = "my " + "secret"
    with log.open_log():
        try:
            _fail(typed)
        except OSError as error:
            assert typed in explain(error)
    text = log.log_file().read_text(encoding="utf-8")
    assert f"OSError (errno {errno.ENOSPC})" in text and "caused by KeyError" in text and "in _fail" in text
    assert "secret" not in text


def test_the_log_rotates_and_keeps_the_newest_entries():
    with log.open_log():
        for number in range(300):
            logger.info("%d %s", number, "x" * 4000)
    files = sorted(log.log_file().parent.iterdir())
    assert [file.name for file in files] == ["tokenglass.log", "tokenglass.log.1", "tokenglass.log.2"]
    assert all(file.stat().st_size <= 256 * 1024 for file in files)
    assert " INFO 299 x" in log.last_lines(1)[0]


def test_a_log_that_cannot_be_written_is_silent(home, capsys):
    home.write_text("a file, where the data folder should be")
    with log.open_log():
        logger.info("Started.")
    assert (log.last_lines(5), capsys.readouterr().err) == ([], "")
