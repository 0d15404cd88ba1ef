"""Small JSON files in the data folder that remember how the GPUs behaved. Losing one costs only a new trial."""

import contextlib
import json
from pathlib import Path
from typing import Any

from tokenglass.atomic import write_private
from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.folders import data_folder


def notes_folder() -> Path:
    return data_folder() / "devices"


def read_note(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged."""
    try:
        return read_json_object(path)
    except InputError:
        return {}


def write_note(path: Path, note: dict[str, Any]) -> None:
    """Whole or not at all, and on the disk, since a driver may stop the whole computer. A failure is no error."""
    with contextlib.suppress(OSError):
        write_private(path, json.dumps(note, indent=1))


def remove_note(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
