"""Where the user's data and the app's own files are."""

import os
from functools import cache
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    """The one folder for chats, settings and models."""
    if home := os.environ.get("TOKENGLASS_HOME"):
        return Path(home).expanduser().absolute()
    return platformdirs.user_data_path("tokenglass", appauthor=False)


def bundled(path: str) -> Path:
    """A file under resources/ or models/: inside the package in a wheel, at the top of a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "_bundled"
    return (in_wheel if in_wheel.is_dir() else package.parent.parent) / path


@cache
def resource_text(path: str) -> str:
    """The text of a file under resources/."""
    return bundled(f"resources/{path}").read_text(encoding="utf-8")
