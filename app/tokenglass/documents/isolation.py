"""Runs a parser in a process of its own, so that its crash, hang or hunger for memory ends only that process."""

import contextlib
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import psutil

from tokenglass.documents.document import Document
from tokenglass.errors import InputError, TokenglassError
from tokenglass.progress import Progress, Report, size_text

_POLL_SECONDS = 0.05
# The child is isolated from the current folder, and is given this process's own search path.
_PROGRAM = "import sys; sys.path[:] = sys.argv[2:]; from tokenglass.documents.parsers.child import main; main()"


@dataclass(frozen=True)
class Limits:
    """What a parser may take: `seconds` by the clock, and resident `memory` in bytes."""

    seconds: float = 60
    memory: int = 2**30


def parse(kind: str, data: bytes, name: str, report: Report, limits: Limits | None = None) -> Document:
    """`kind` is pdf, docx or html, which is given in UTF-8."""
    limits = limits or Limits()
    job = json.dumps({"kind": kind, "name": name, "seconds": limits.seconds})
    # -B must come first: that is how the installed app's launcher knows to act as Python.
    command = [sys.executable, "-B", "-I", "-c", _PROGRAM, job, *map(str, sys.path)]
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise TokenglassError(f"{name} was not read, since its reader could not start: {error.strerror}.") from error
    with child, ThreadPoolExecutor(1, "tokenglass-parser") as pool:
        exchange, deadline = pool.submit(child.communicate, data), time.monotonic() + limits.seconds
        try:
            while not wait([exchange], _POLL_SECONDS).done:
                report(Progress("parse"))
                if time.monotonic() > deadline:
                    raise _given_up(name, f"took more than {limits.seconds:g} s")
                if _resident(child.pid) > limits.memory:
                    raise _given_up(name, f"took more than {size_text(limits.memory)} of memory")
        finally:
            child.kill()
    if child.returncode:
        raise _given_up(name, "crashed the reader")
    found = json.loads(exchange.result()[0])
    if "refusal" in found:
        raise InputError(found["refusal"])
    return Document(name, found["text"], tuple(found["page_starts"]), note=found["note"])


def _given_up(name: str, cause: str) -> InputError:
    return InputError(f"Reading {name} {cause}. It may be damaged, or too large. Save a new copy, or split it.")


def _resident(process_id: int) -> int:
    """On Windows, a virtual environment's Python only starts the real one."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(process_id)
        family = [process, *(process.children() if sys.platform == "win32" else ())]
        return sum(member.memory_info().rss for member in family)
    return 0
