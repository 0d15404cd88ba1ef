"""Remembers how each model did on each GPU, so that the trial runs once."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path

from tokenglass import __version__
from tokenglass.engine.gpu.backend import Adapter
from tokenglass.engine.gpu.notes import notes_folder, read_note, write_note
from tokenglass.engine.kernels.library import available_kernels


@dataclass(frozen=True)
class Verdict:
    """How a model did in its trial on a GPU.

    `fault` says why the GPU cannot be used, and `doubt` why its numbers are not close enough for Auto.
    The speeds are in tokens a second. `longest_pass` is the most tokens that it reads correctly at once; 0 is any.
    """

    fault: str = ""
    doubt: str = ""
    speed: float = 0
    cpu_speed: float = 0
    longest_pass: int = 0

    @property
    def objection(self) -> str:
        """Why Auto keeps to the CPU, or nothing."""
        if self.fault or self.doubt or self.speed > self.cpu_speed:
            return self.fault or self.doubt
        return f"In a short trial it made {self.speed:,.1f} tokens a second, and the CPU {self.cpu_speed:,.1f}."


def recall(graph: Path, adapter: Adapter) -> Verdict | None:
    note = read_note(_path(graph, adapter))
    try:
        speeds = float(note["speed"]), float(note["cpu_speed"])
        return Verdict(str(note["fault"]), str(note["doubt"]), *speeds, int(note["longest_pass"]))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def remember(graph: Path, adapter: Adapter, verdict: Verdict) -> None:
    write_note(_path(graph, adapter), {"model": str(graph), "device": adapter.title, **asdict(verdict)})


def _path(graph: Path, adapter: Adapter) -> Path:
    """A model that is converted again, another GPU, or a new version of any of the software gets a new trial."""
    status = graph.stat()
    facts = str(graph.absolute()), status.st_size, status.st_mtime_ns, adapter, __version__, available_kernels()
    return notes_folder() / f"{hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]}.json"
