"""A disk that is full for a while."""

import contextlib
import os
import resource
import signal
from pathlib import Path

DISK = os.environ.get("TOKENGLASS_TEST_DISK")
WORDS = ("disk is full", "No space left", "of disk space", "File too large")
"""How the app may name it."""


@contextlib.contextmanager
def full_disk(process):
    """Gives a function that frees the space early."""
    free = _fill(Path(DISK, "ballast"), process) if DISK else _limit_files(process)
    try:
        yield free
    finally:
        free()


def _fill(ballast, process):
    process.send_signal(signal.SIGSTOP)  # Filling takes longer than the work.
    with contextlib.suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))
    process.send_signal(signal.SIGCONT)
    return lambda: ballast.unlink(missing_ok=True)


def _limit_files(process):
    def limit(size):
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(0)
    return lambda: limit(resource.RLIM_INFINITY)
