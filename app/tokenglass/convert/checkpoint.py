"""Reads a safetensors checkpoint, sharded or not, one tensor at a time."""

from pathlib import Path
from typing import Any, Protocol

import ml_dtypes  # noqa: F401 - importing it teaches NumPy bfloat16
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from tokenglass.errors import DamagedModelError, InputError
from tokenglass.files import read_json_object

SINGLE_FILE = "model.safetensors"
INDEX_FILE = "model.safetensors.index.json"


def weight_files(folder: Path) -> list[str]:
    """The names of the checkpoint's safetensors files. Of a sharded one, only the index needs to be there."""
    if not (folder / INDEX_FILE).exists():
        return [SINGLE_FILE]
    weight_map = read_json_object(folder / INDEX_FILE).get("weight_map")
    if not isinstance(weight_map, dict):
        raise InputError(f"{INDEX_FILE} has no weight_map.")
    for name in weight_map.values():
        if not isinstance(name, str) or Path(name).name != name or not name.endswith(".safetensors"):
            raise InputError(f"{INDEX_FILE} names {name!r}, which is not a safetensors file in the model's folder.")
    return sorted(set(weight_map.values()))


class Weights(Protocol):
    """A model's tensors, by the names that transformers gives them."""

    def __contains__(self, name: str) -> bool: ...

    def read(self, name: str, shape: tuple[int, ...]) -> NDArray[Any]: ...


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self._files: dict[str, Path] = {}
        for name in weight_files(folder):
            with _open(folder / name) as file:
                self._files |= dict.fromkeys(file.keys(), folder / name)

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def read(self, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
        """The tensor in its stored type, so that a large one need not be widened all at once."""
        if name not in self._files:
            raise InputError(f"The checkpoint has no tensor {name}, so it does not match its config.json.")
        with _open(self._files[name]) as file:
            stored = file.get_slice(name)
            if stored.get_dtype() not in ("BF16", "F16", "F32"):
                raise InputError(f"Tensor {name} is {stored.get_dtype()}. Use a checkpoint in bf16, fp16 or fp32.")
            if tuple(stored.get_shape()) != shape:
                raise InputError(f"Tensor {name} has shape {stored.get_shape()}; config.json implies {list(shape)}.")
            tensor: NDArray[Any] = file.get_tensor(name)
            return tensor


def _open(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"{path.parent} has no {path.name}. Tokenglass converts models stored as safetensors.")
    try:
        # A mapped file would keep every page that was read in this process's memory.
        return safe_open(path, framework="numpy", backend="pread")
    except SafetensorError as error:
        raise DamagedModelError(f"{path} is damaged or incomplete ({error}). Download it again.") from error
