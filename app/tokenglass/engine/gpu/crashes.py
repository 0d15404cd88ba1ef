"""Notices, at the next launch, that the process ended while a GPU's driver was starting.

A marker file exists while the driver works, and its process holds a lock beside it. The system frees that lock
however the process ends, so a marker with a free lock is a crash, and one with a held lock is another Tokenglass.
A kill looks the same as a crash. So one crash keeps only one launch off the GPU, and two in a row keep all off.
"""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from filelock import FileLock

from tokenglass.engine.gpu.notes import notes_folder, read_note, remove_note, write_note

_RECORD = "crash.json"


@dataclass(frozen=True)
class Crash:
    """An earlier process's end inside a driver.

    `device` is a name, or the search for one. `told` is whether a launch has kept off the GPU for it and said so.
    """

    device: str
    doing: str
    count: int = 1
    told: bool = False

    def __str__(self) -> str:
        if self.count == 1:
            return f"Last time, Tokenglass ended while {self.doing}, so its driver may have crashed."
        return f"Tokenglass ended {self.count} times in a row while {self.doing}, so its driver probably crashes."


@contextlib.contextmanager
def watching(device: str, doing: str) -> Iterator[None]:
    """`doing` completes "Tokenglass ended while". Coming through alive, even with an error, clears the device."""
    marker = notes_folder() / f"{uuid.uuid4().hex}.starting"
    lock = _lock(marker)
    with contextlib.suppress(OSError):  # A data folder that cannot be written must not cost the GPU.
        marker.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        write_note(marker, {"device": device, "doing": doing})
    try:
        yield
    finally:
        _discard(marker, lock)
        if (crash := _recorded()) and crash.device == device:
            forget()


class CrashHistory:
    """The crashes of earlier launches, as one launch sees them: one that it has reported stands until it ends."""

    def __init__(self) -> None:
        self._told_in: set[Path] = set()

    def standing(self) -> Crash | None:
        """The crash that keeps this launch's Auto off the GPU, if there is one."""
        crash = _collect()
        if crash and (not crash.told or crash.count > 1 or notes_folder() in self._told_in):
            return crash
        return None

    def mark_told(self, crash: Crash) -> None:
        self._told_in.add(notes_folder())
        if not crash.told:
            write_note(notes_folder() / _RECORD, asdict(replace(crash, told=True)))


def forget() -> None:
    remove_note(notes_folder() / _RECORD)


def _collect() -> Crash | None:
    crash = before = _recorded()
    for marker in notes_folder().glob("*.starting"):
        lock = _lock(marker)
        try:
            lock.acquire()
        except OSError:  # A timeout is one too: the marker's process is alive.
            continue
        if note := read_note(marker):
            device = str(note.get("device"))
            # Processes that were killed together count once.
            count = before.count + 1 if before and before.device == device else 1
            crash = Crash(device, str(note.get("doing")), count)
            write_note(notes_folder() / _RECORD, asdict(crash))
        _discard(marker, lock)
    return crash


def _recorded() -> Crash | None:
    note = read_note(notes_folder() / _RECORD)
    try:
        return Crash(str(note["device"]), str(note["doing"]), int(note["count"]), bool(note["told"]))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _lock(marker: Path) -> FileLock:
    return FileLock(marker.with_suffix(".lock"), timeout=0)


def _discard(marker: Path, lock: FileLock) -> None:
    remove_note(marker)
    lock.release()
    remove_note(marker.with_suffix(".lock"))
