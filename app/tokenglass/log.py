"""The log in the data folder. It holds no chat text.

An exception's message can quote what was typed or generated, so only its type and the lines that raised it are kept.
"""

import contextlib
import logging
import traceback
from collections.abc import Iterator
from logging.handlers import RotatingFileHandler
from pathlib import Path

from tokenglass.errors import logger
from tokenglass.folders import data_folder

MAX_BYTES, OLDER_FILES = 256 * 1024, 2
_FRAMES, _CAUSES = 40, 5


def log_file() -> Path:
    return data_folder() / "logs" / "tokenglass.log"


@contextlib.contextmanager
def open_log() -> Iterator[None]:
    handler = _Handler(log_file(), maxBytes=MAX_BYTES, backupCount=OLDER_FILES, encoding="utf-8", delay=True)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        with contextlib.suppress(OSError):
            handler.close()


def last_lines(count: int) -> list[str]:
    try:
        return log_file().read_text(encoding="utf-8", errors="replace").splitlines()[-count:]
    except OSError:
        return []


def trace(error: BaseException) -> str:
    """Where `error` and its causes were raised, without their messages or this computer's folders."""
    lines: list[str] = []
    for _ in range(_CAUSES):
        code = f" (errno {error.errno})" if isinstance(error, OSError) and isinstance(error.errno, int) else ""
        lines.append(f"{'caused by ' if lines else ''}{type(error).__name__}{code}")
        for frame, line in list(traceback.walk_tb(error.__traceback__))[-_FRAMES:]:
            lines.append(f"  {frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}")
        if not (cause := error.__cause__ or error.__context__):
            break
        error = cause
    return "\n".join(lines)


class _Handler(RotatingFileHandler):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{logging.Formatter().formatTime(record)} {record.levelname} {record.getMessage()}"
        error = record.exc_info and record.exc_info[1]
        return f"{line} {trace(error)}" if error else line

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            Path(self.baseFilename).parent.mkdir(parents=True, exist_ok=True)
        super().emit(record)

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk or a locked file costs the entry, and nothing else."""
