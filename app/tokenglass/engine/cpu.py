"""Opens a model's graph on the CPU: on the native operators where they can run it, and otherwise as it is stored."""

from collections.abc import Callable
from pathlib import Path

from tokenglass.engine.graphs.converted import ConvertedGraph
from tokenglass.engine.graphs.native import NativeGraph, open_native
from tokenglass.engine.graphs.protocol import Dialect, Graph
from tokenglass.engine.kernels.choice import AUTO, STOCK, Kernels, KernelsUnavailableError
from tokenglass.engine.kernels.library import Library, installed_library
from tokenglass.engine.runtime import open_session
from tokenglass.library.room import check_memory


def open_cpu_graph(
    path: Path,
    context: int,
    *,
    threads: int | None,
    dialect: Dialect,
    kernels: str = AUTO,
    library: Callable[[], Library] = installed_library,
) -> tuple[Graph, Kernels]:
    if dialect is not ConvertedGraph:
        reason = "The native operators are for models that Tokenglass converted."
    elif kernels == STOCK:
        reason = "The stock graph was asked for."
    else:
        try:
            loaded = library()
            return open_native(path, context, threads, loaded), loaded.kernels
        except KernelsUnavailableError as error:
            reason = str(error)
    return dialect(open_session(path, threads=threads), context), Kernels(reason=reason)


def open_hooked_on_cpu(path: Path, plain: Graph, threads: int | None) -> Graph:
    """The graph `plain` again, with hook points. Only the native operators can share its weights."""
    if isinstance(plain, NativeGraph):
        return plain.with_hook_points(path, threads)
    from tokenglass.engine.graphs.hook_points import with_hook_points  # Launch does not wait for onnx.

    weights = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))
    check_memory("A changed copy of this model", weights, now=True)
    return ConvertedGraph(open_session(path, threads=threads, rewritten=with_hook_points(path.read_bytes())), 1)
