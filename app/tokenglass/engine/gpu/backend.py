"""What the rest of the engine needs of a kind of GPU. A test supplies a GPU by implementing `Backend`."""

import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tokenglass.engine import runtime
from tokenglass.engine.gpu import crashes
from tokenglass.engine.placement import DeviceError


@dataclass(frozen=True)
class Adapter:
    """One GPU, as its driver lists it.

    `name` is what `--device` takes. `versions` changes when the software that drives it does. `refusal` says why
    it can never be used in this way, if so.
    """

    name: str
    title: str
    versions: str
    software: bool = False
    refusal: str = ""


class Backend(ABC):
    """One way to reach GPUs, such as CUDA: it finds them, opens sessions on them and copies arrays to them."""

    kind: str
    """The part of a device's name before the colon."""
    title: str
    half_attention = False
    """Whether attention and the cache must be fp16."""
    first_capacity = 512
    """A GPU cannot reserve memory without taking it, so a cache starts with this many rows and doubles."""

    def __init__(self) -> None:
        self._searching = threading.Lock()
        self._found: list[Adapter] | str | None = None

    @abstractmethod
    def absence(self) -> str:
        """Why this computer or installation has no such device, or nothing if it may. It loads no driver."""

    @abstractmethod
    def search(self) -> list[Adapter]:
        """Ask the driver. At least one adapter, or `DeviceError` with the reason."""

    @abstractmethod
    def open_session(self, device: str, graph: Path | bytes, options: Any) -> Any:
        """`options` come from `runtime.session_options`."""

    @abstractmethod
    def to_device(self, device: str, session: Any, array: NDArray[Any]) -> Any:
        """A copy of `array` in the memory of the device, on which `session` runs."""

    def heavy_nodes_on_cpu(self, session: Any) -> list[str]:
        """The matrix and attention operators that have no kernel on the device."""
        return runtime.heavy_nodes_on_cpu(session)

    def adapters(self) -> list[Adapter]:
        """As `search`, but the driver is asked only once."""
        if reason := self.absence():
            raise DeviceError(reason)
        with self._searching:
            if self._found is None:
                with crashes.watching(f"{self.kind} search", f"it looked for a GPU through {self.title}"):
                    try:
                        self._found = self.search()
                    except DeviceError as error:
                        self._found = str(error)
        if isinstance(self._found, str):
            raise DeviceError(self._found)
        return self._found

    def device_name(self, index: int) -> str:
        return f"{self.kind}:{index}" if index else self.kind


@dataclass(frozen=True)
class Gpu:
    """An adapter together with the backend that reaches it."""

    backend: Backend
    adapter: Adapter

    def open_session(self, graph: Path | bytes, options: Any) -> Any:
        return self.backend.open_session(self.adapter.name, graph, options)

    def open_small_session(self, graph: bytes) -> Any:
        """For a graph with no weights. It starts no threads."""
        return self.open_session(graph, runtime.session_options(threads=1))

    def to_device(self, session: Any, array: NDArray[Any]) -> Any:
        return self.backend.to_device(self.adapter.name, session, array)
