"""Opens a model's graph on the CPU: on the native operators where they can run it, and otherwise as it is stored."""

from collections.abc import Callable
from pathlib import Path

from tokenglass.engine.graphs.converted import ConvertedGraph
from tokenglass.engine.graphs.native import open_native
from tokenglass.engine.graphs.protocol import Dialect, Graph
from tokenglass.engine.kernels.choice import AUTO, STOCK, Kernels, KernelsUnavailableError
from tokenglass.engine.kernels.library import Library, installed_library
from tokenglass.engine.runtime import open_session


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
