"""Saves a reply's replay, and gives the shell command that runs it."""

import hashlib
import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from tokenglass.atomic import write_private
from tokenglass.chat.reply import Reply
from tokenglass.errors import TokenglassError
from tokenglass.folders import data_folder
from tokenglass.storage.replay_file import replay_json


def save_replay(reply: Reply) -> str:
    """Write the reply's file, and return the shell command that replays it. Raises `TokenglassError`."""
    text = replay_json(reply)
    # Named by its content, so that a command copied earlier still gives what it gave.
    path = data_folder() / "replays" / f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.json"
    try:
        write_private(path, text)
    except OSError as error:
        raise TokenglassError(f"The replay could not be saved in {path.parent}: {error.strerror or error}.") from error
    home = data_folder() if os.environ.get("TOKENGLASS_HOME") else None
    return shell_command([*_program(), "run", "--replay", str(path)], home, windows=sys.platform == "win32")


def shell_command(words: Sequence[str], home: Path | None, *, windows: bool) -> str:
    """For PowerShell or a POSIX shell. A terminal knows nothing of the window's `home`, where the model is."""
    if not windows:
        return shlex.join([*(["env", f"TOKENGLASS_HOME={home}"] if home else []), *words])

    def quoted(word: str) -> str:
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"  # PowerShell takes curly quotes for straight ones.

    command = " ".join(word if re.fullmatch("[a-z-]+", word) else quoted(word) for word in words)
    return (f"$env:TOKENGLASS_HOME = {quoted(str(home))}; " if home else "") + f"& {command}"


def _program() -> list[str]:
    """By its full path, since an app that was started with a click is seldom on a terminal's PATH."""
    if script := shutil.which("tokenglass", path=sysconfig.get_path("scripts")):
        return [str(Path(script).absolute())]
    python = Path(sys.executable)
    if python.stem.lower() in ("tokenglass", "tokenglassw"):  # An installer's launcher.
        return [str(python.with_stem("tokenglass"))]
    return [str(python.with_name(python.name.replace("pythonw", "python"))), "-m", "tokenglass"]
