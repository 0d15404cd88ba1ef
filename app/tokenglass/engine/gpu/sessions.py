"""Opens a converted model's session on a GPU, rewritten as that GPU needs."""

import contextlib
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from filelock import FileLock

from tokenglass.engine.gpu.backend import Gpu
from tokenglass.engine.gpu.rewrites import has_row_products, use_block_products, use_half_attention
from tokenglass.engine.graphs.hook_points import add_hook_points
from tokenglass.engine.placement import DeviceTakenError
from tokenglass.engine.runtime import session_options
from tokenglass.folders import data_folder


def open_converted(path: Path, gpu: Gpu, threads: int | None, *, hooked: bool = False) -> Any:
    model = onnx.load(path, load_external_data=False)
    if hooked:
        add_hook_points(model.graph)
    if gpu.backend.half_attention:
        use_half_attention(model.graph)
    if not has_row_products(model.graph):
        return gpu.open_session(model.SerializeToString(), session_options(threads, path.parent))
    folder = data_folder() / "gpu-weights"
    try:
        with _temporary_file(folder) as weights:
            use_block_products(model.graph, path.parent, weights)
            return gpu.open_session(model.SerializeToString(), session_options(threads, folder))
    except OSError as error:
        raise DeviceTakenError(
            f"An 8-bit model needs room for a copy in {folder} while it loads on a GPU: {error.strerror}."
        ) from error


@contextlib.contextmanager
def _temporary_file(folder: Path) -> Iterator[Path]:
    """In the data folder, since the system's own may be in memory. It also removes what a crashed load left."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        _remove_weights(folder)
        try:
            yield folder / f"{uuid.uuid4().hex}.data"
        finally:
            _remove_weights(folder)


def _remove_weights(folder: Path) -> None:
    for file in folder.glob("*.data"):
        with contextlib.suppress(OSError):  # Windows keeps a file that a session still maps.
            file.unlink()
