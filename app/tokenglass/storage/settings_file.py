"""settings.json in the data folder. This module keeps the file safe; preferences.py knows what it means."""

import io
import json
import threading
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from tokenglass.atomic import write_private
from tokenglass.errors import InputError, TokenglassError
from tokenglass.files import MAX_BYTES, parse_json, read_limited, read_stream, unicode_text
from tokenglass.folders import data_folder
from tokenglass.validation import Fault, convert

VERSION = 1

# A write reads the file first, and another thread must not come between the two.
_lock = threading.Lock()


def settings_path() -> Path:
    return data_folder() / "settings.json"


def read_settings() -> tuple[dict[str, Any], str | None]:
    """The saved values, and a message if there are none because the file cannot be used."""
    path = settings_path()
    try:
        with _lock:
            return _read(path)
    except TokenglassError as error:
        return {}, f"{error} The default settings are in use."
    except OSError as error:
        return {}, f"{path} could not be read: {error.strerror or error}. The default settings are in use."


def write_settings(values: Mapping[str, Any]) -> None:
    """Keys of the file that are not in `values` stay, since another release may have written them."""
    path = settings_path()
    try:
        with _lock:
            saved, _ = _read(path)
            write_private(path, json.dumps({"version": VERSION, **saved, **values}, indent=2) + "\n")
    except OSError as error:
        raise TokenglassError(f"The settings could not be saved in {path}: {error.strerror or error}.") from error


def _read(path: Path) -> tuple[dict[str, Any], str | None]:
    try:
        with path.open("rb") as file:
            data = read_limited(file, path.name, MAX_BYTES)
        # We write ASCII, so only a file that was edited by hand makes a launch wait for chardet.
        text = unicode_text(data, path.name) if data.isascii() else read_stream(io.BytesIO(data), path.name)
        values = parse_json(text, path.name)
    except (FileNotFoundError, NotADirectoryError):
        return {}, None
    except InputError as error:
        return {}, _set_aside(path, str(error))
    try:
        values = convert(values, dict)
        version = convert(values.pop("version", None) or VERSION, int)
    except Fault:
        return {}, _set_aside(path, f"{path.name} does not hold settings.")
    if version > VERSION:
        raise TokenglassError(
            f"{path} is from a newer version of Tokenglass, so it is left as it is. Update Tokenglass to use it."
        )
    return values, None


def _set_aside(path: Path, fault: str) -> str:
    names = (path.with_name(f"{path.stem}.damaged-{number}{path.suffix}") for number in count(1))
    kept = next(name for name in names if not name.exists())
    path.rename(kept)
    return f"{fault} It was kept as {kept}, and the default settings are in use."
