"""Opens a model's graph on a device: the one that was named, or Auto's choice. docs/devices.md gives the rules."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from tokenglass.engine.cpu import open_cpu_graph, open_hooked_on_cpu
from tokenglass.engine.decoder import Decoder
from tokenglass.engine.devices import SOFTWARE, SYSTEM_GPUS, Gpus
from tokenglass.engine.gpu import crashes
from tokenglass.engine.gpu.backend import Gpu
from tokenglass.engine.graphs.converted import ConvertedGraph
from tokenglass.engine.graphs.protocol import Dialect
from tokenglass.engine.kernels.choice import AUTO, NATIVE, STOCK
from tokenglass.engine.kernels.library import Library, installed_library
from tokenglass.engine.placement import DeviceError, Placement
from tokenglass.engine.runtime import check_device, split_device
from tokenglass.engine.weights_files import WeightsFiles
from tokenglass.errors import InputError
from tokenglass.progress import Report, unreported

if TYPE_CHECKING:
    from tokenglass.engine.gpu.loading import GpuLoader


def open_decoder(
    path: Path,
    context: int,
    device: str = "auto",
    threads: int | None = None,
    dialect: Dialect = ConvertedGraph,
    report: Report = unreported,
    gpus: Gpus = SYSTEM_GPUS,
    kernels: str = AUTO,
    library: Callable[[], Library] = installed_library,
    weights: Iterable[Path] = (),
) -> Decoder:
    """A named GPU that cannot be used raises `DeviceError`. Auto takes the CPU then, and notes why.

    The CPU uses the native operators where it can, unless `kernels` is "stock". The decoder's `kernels` says which run.
    `weights` are any files of the graph's that are not named after it.
    """
    check_device(device)
    if kernels not in (AUTO, NATIVE, STOCK):
        raise InputError(f"There are no kernels named {kernels!r}. This version has {NATIVE} and {STOCK}.")

    files = WeightsFiles(path, weights)

    def loader() -> "GpuLoader":
        # Imported here, because onnx takes time and memory that the CPU does not need.
        from tokenglass.engine.gpu.loading import GpuLoader

        return GpuLoader(path, context, threads, dialect, report, gpus.run_trial)

    if device not in ("auto", "cpu"):
        try:
            return _watching(_on_named_gpu(loader, gpus, device), files)
        except DeviceError as error:
            raise DeviceError(f"The device {device} cannot be used. {error}") from error
    looks = device == "auto" and os.environ.get("TOKENGLASS_AUTO") != "cpu"
    choice = _on_best_gpu(loader, gpus) if looks else ""
    if isinstance(choice, Decoder):
        return _watching(choice, files)
    graph, used = open_cpu_graph(path, context, threads=threads, dialect=dialect, kernels=kernels, library=library)
    open_hooked = cache(partial(open_hooked_on_cpu, path, graph, threads))
    return Decoder(graph, Placement(note=choice), used, open_hooked, files=files)


def _watching(decoder: Decoder, files: WeightsFiles) -> Decoder:
    """A GPU's session also reads some weights from their files, such as the embeddings."""
    decoder.files = files
    return decoder


def _on_named_gpu(loader: Callable[[], "GpuLoader"], gpus: Gpus, device: str) -> Decoder:
    crash = gpus.crashes.standing()
    if crash and not crash.told:
        gpus.crashes.mark_told(crash)
        raise DeviceError(f"{crash} Choose it again to try once more.")
    kind, index = split_device(device)
    backend = next((backend for backend in gpus.backends if backend.kind == kind), None)
    if backend is None:
        raise DeviceError("No GPU was found.")
    found = backend.adapters()
    if index >= len(found):
        raise DeviceError(f"This computer has only {', '.join(adapter.name for adapter in found)}.")
    if found[index].refusal:
        raise DeviceError(found[index].refusal)
    decoder = loader().load(Gpu(backend, found[index]), insist=True)
    crashes.forget()
    return decoder


def _on_best_gpu(loader: Callable[[], "GpuLoader"], gpus: Gpus) -> Decoder | str:
    """A decoder, or why there is none. A computer with no GPU needs no reason."""
    backends = [backend for backend in gpus.backends if not backend.absence()]
    if backends and (crash := gpus.crashes.standing()):
        gpus.crashes.mark_told(crash)
        retry = "The next launch tries the GPU again." if crash.count == 1 else "Choose the GPU by name to try again."
        return f"Running on the CPU. {crash} {retry}"
    reasons = []
    for backend in backends:
        title = backend.title
        try:
            adapter = min(backend.adapters(), key=lambda adapter: bool(adapter.refusal))
            title = adapter.title
            if adapter.refusal or adapter.software:
                raise DeviceError(adapter.refusal or SOFTWARE)
            decoder = loader().load(Gpu(backend, adapter), insist=False)
        except DeviceError as error:
            reasons.append(f"{title} is not used. {error}")
        else:
            # CUDA's failure is worth knowing even when WebGPU serves.
            note = " ".join([*reasons, decoder.placement.note]).strip()
            return Decoder(decoder.graph, replace(decoder.placement, note=note), open_hooked=decoder.open_hooked)
    return " ".join(["Running on the CPU.", *reasons]) if reasons else ""
