"""Notices that a model's files were overwritten while it is loaded."""

import contextlib
import signal
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tokenglass.errors import DamagedModelError


class WeightsFiles:
    """A graph's file, those that are named after it and any `others`, which ONNX Runtime maps into memory.

    Reading a mapped file that was cut short ends the process, and one that was rewritten gives wrong numbers. A file
    that was deleted, or renamed over, stays mapped as it was. Windows allows none of this.
    """

    def __init__(self, graph_file: Path, others: Iterable[Path] = ()) -> None:
        paths = {*others, *(path for path in graph_file.parent.iterdir() if path.name.startswith(graph_file.name))}
        self._stamps = {path: stamp for path in paths if (stamp := _stamp(path))}
        self._leasable: set[Path] = set()
        for path in self._stamps if sys.platform == "linux" else ():
            # Another user's file cannot be leased, nor can one on most network drives.
            with contextlib.suppress(OSError), _leased(path):
                self._leasable.add(path)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Refuses files that were overwritten. On Linux, a program that is about to write one waits until this ends."""
        with contextlib.ExitStack() as leases:
            for path, then in self._stamps.items():
                being_written = False
                try:
                    if path in self._leasable:
                        leases.enter_context(_leased(path))
                except OSError as error:
                    being_written = isinstance(error, BlockingIOError)
                if (now := _stamp(path)) and now[0] == then[0] and (being_written or now != then):
                    raise DamagedModelError(
                        f"{path} was overwritten while the model was in use. Start Tokenglass again to load it anew."
                    )
            yield


@contextlib.contextmanager
def _leased(path: Path) -> Iterator[None]:
    """Raises `BlockingIOError` if a program has the file open for writing, or is waiting to."""
    with path.open("rb", buffering=0) as file:
        if sys.platform == "linux":
            import fcntl

            # A writer is announced with SIGIO, which would end the process. SIGURG is ignored.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        yield


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
