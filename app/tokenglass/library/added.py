"""The folders, and ONNX or GGUF files, that the user has added. Each has a file of its own, so writers never clash."""

import contextlib
import json
import os
from pathlib import Path

from tokenglass.errors import InputError, TokenglassError
from tokenglass.files import read_json_object
from tokenglass.folders import data_folder
from tokenglass.library.source import digest


def folders() -> list[Path]:
    found = []
    for note in (data_folder() / "added").glob("*.json"):
        with contextlib.suppress(InputError, KeyError, TypeError, ValueError):
            folder = Path(read_json_object(note)["folder"])
            if folder.is_absolute() and b"\0" not in os.fsencode(folder):
                found.append(folder)
    return sorted(found)


def remember(folder: Path) -> None:
    if folder in folders():  # Writing its note again on a full disk would empty it.
        return
    note = _note(folder)
    try:
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps({"folder": str(folder)}), encoding="utf-8")
    except OSError as error:
        raise TokenglassError(f"{folder} could not be added to the list in {note.parent}: {error.strerror}.") from error


def forget(folder: Path) -> None:
    _note(folder).unlink(missing_ok=True)


def _note(folder: Path) -> Path:
    return data_folder() / "added" / f"{digest(str(folder))}.json"
