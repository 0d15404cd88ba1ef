"""Notices that a model's files were overwritten while it is loaded."""

from pathlib import Path

from tokenglass.errors import DamagedModelError


class WeightsFiles:
    """The files beside a graph, which ONNX Runtime maps into memory.

    Reading a mapped file that was cut short ends the process, and one that was rewritten gives wrong numbers. A file
    that was deleted, or renamed over, stays mapped as it was. Windows allows none of this.
    """

    def __init__(self, graph_file: Path) -> None:
        self._stamps = {
            path: _stamp(path) for path in graph_file.parent.iterdir() if path.name.startswith(graph_file.name)
        }

    def check(self) -> None:
        for path, then in self._stamps.items():
            if then and (now := _stamp(path)) and now[0] == then[0] and now != then:
                raise DamagedModelError(
                    f"{path} was overwritten while the model was in use. Start Tokenglass again to load it anew."
                )


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
