"""A GGUF file's header: its metadata, and where each tensor lies. No number in it is believed until it is checked."""

import contextlib
import math
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tokenglass.errors import DamagedModelError, InputError

MAGIC = b"GGUF"
# In a large file, a count can fit and still be absurd. Gemma 3's header, with 262,144 tokens, has about 6 MiB.
MAX_HEADER_BYTES = 128 * 2**20
MAX_STRINGS = 2**21
"""In memory a short string takes six times the room that it has in the file."""
_MAX_ENTRIES = 2**16
_MAX_DIMENSIONS = 4

_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_FLOAT32, _STRING, _ARRAY = 6, 8, 9
_LENGTH = struct.Struct("<Q")
# The bytes of an entry whose name is empty.
_SMALLEST_KEY, _SMALLEST_TENSOR = 13, 24


@dataclass(frozen=True)
class StoredTensor:
    """A tensor's `size` bytes, from `start` in `path`. `type` is a name such as Q4_K, and `shape` is NumPy's."""

    path: Path
    type: str
    shape: tuple[int, ...]
    start: int
    size: int


@dataclass(frozen=True)
class Header:
    """A value in `metadata` is a number, a string, a list of strings or a NumPy array."""

    metadata: dict[str, Any]
    tensors: dict[str, StoredTensor]


def read_header(path: Path) -> Header:
    with _reading(path) as reader:
        tensor_count, key_count = reader.counts()
        metadata = reader.unique(reader.pairs(key_count), "key")
        entries = reader.unique((reader.tensor_entry() for _ in range(tensor_count)), "tensor")
    alignment = metadata.get("general.alignment", 32)
    if type(alignment) is not int or alignment < 1 or alignment.bit_count() != 1:
        raise damaged(path, "general.alignment is not a power of two")
    data_start = reader.position + -reader.position % alignment
    tensors = {}
    for name, (shape, code, offset) in entries.items():
        kind, size = _type_and_size(path, name, shape, code)
        if offset % alignment:
            raise damaged(path, f"tensor {shown(name)} does not start at a multiple of {alignment}")
        if data_start + offset + size > reader.size:
            raise damaged(path, f"it has {reader.size:,} bytes, and tensor {shown(name)} ends beyond them")
        tensors[name] = StoredTensor(path, kind, shape, data_start + offset, size)
    # Tensors that shared their bytes would let a small file claim a model of any size.
    for (name, tensor), (_, following) in pairwise(sorted(tensors.items(), key=lambda item: item[1].start)):
        if tensor.start + tensor.size > following.start:
            raise damaged(path, f"tensor {shown(name)} overlaps another")
    return Header(metadata, tensors)


def skim(path: Path) -> dict[str, Any]:
    """The metadata before the tokenizer's, which says what the file is and takes no time to read."""
    with _reading(path) as reader:
        keys = takewhile(lambda key: not key.startswith("tokenizer."), reader.keys(reader.counts()[1]))
        return {key: reader.value(key) for key in keys}


def damaged(path: Path, cause: str) -> DamagedModelError:
    return DamagedModelError(f"The GGUF file {path} is damaged or incomplete: {cause}. Download it again.")


def shown(value: object) -> str:
    """Something from the file, quoted, and short enough for a message."""
    text = repr(value.tolist() if isinstance(value, np.ndarray) and value.size < 100 else value)
    return text if len(text) <= 80 else f"{text[:79]}…"


def _type_and_size(path: Path, name: str, shape: tuple[int, ...], code: int) -> tuple[str, int]:
    # Imported here, because it takes time that a launch does not need.
    from gguf import GGML_QUANT_SIZES, GGMLQuantizationType

    try:
        kind = GGMLQuantizationType(code)
    except ValueError:
        raise unknown_type(path, name, f"number {code}") from None
    block, block_bytes = GGML_QUANT_SIZES[kind]
    if not shape or 0 in shape or shape[-1] % block:
        raise damaged(path, f"tensor {shown(name)} has the shape {list(shape)}, which {kind.name} cannot have")
    return kind.name, math.prod(shape) // block * block_bytes


def unknown_type(path: Path, tensor: str, kind: str) -> InputError:
    return InputError(
        f"In {path}, tensor {shown(tensor)} is of type {kind}, which Tokenglass cannot read. "
        "Use a copy of the model in another type, such as Q8_0 or Q4_K_M."
    )


@contextlib.contextmanager
def _reading(path: Path) -> Iterator["_Reader"]:
    try:
        with path.open("rb") as file:
            yield _Reader(path, file)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


class _Reader:
    """Reads a header from its start, and refuses to ask for more bytes than are left."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path, self._file = path, file
        self.size, self.position = os.fstat(file.fileno()).st_size, 0
        self._end = min(self.size, MAX_HEADER_BYTES)
        self._strings_read = 0

    def counts(self) -> tuple[int, int]:
        """How many tensors and keys there are."""
        if self._take(len(MAGIC), "its first bytes") != MAGIC:
            raise InputError(f"{self._path} does not begin as a GGUF file does. Download it again.")
        version = self._number("I", "its version")
        if version in (2 << 24, 3 << 24):
            raise InputError(f"{self._path} is a GGUF file for big-endian computers. Use the usual, little-endian one.")
        if version not in (2, 3):
            raise InputError(f"{self._path} is in version {version} of GGUF, and Tokenglass reads versions 2 and 3.")
        return self._count(_SMALLEST_TENSOR, "tensors"), self._count(_SMALLEST_KEY, "keys")

    def keys(self, count: int) -> Iterator[str]:
        """The caller reads each key's value before it asks for the next."""
        return (self._strings(1, "a key")[0] for _ in range(count))

    def pairs(self, count: int) -> Iterator[tuple[str, Any]]:
        return ((key, self.value(key)) for key in self.keys(count))

    def value(self, key: str) -> Any:
        what = shown(key)
        code = self._number("I", what)
        if code == _STRING:
            return self._strings(1, what)[0]
        if code != _ARRAY:
            number = self._number(self._format(code, what), what)
            # The shortest decimal for these 32 bits is what the author wrote: 0.6, not 0.6000000238.
            return float(str(np.float32(number))) if code == _FLOAT32 else number
        code, count = self._number("I", what), self._number("Q", what)
        if code == _STRING:
            return self._strings(count, what)
        item = np.dtype(f"<{self._format(code, what)}")
        return np.frombuffer(self._take(count * item.itemsize, what), item)

    def tensor_entry(self) -> tuple[str, tuple[tuple[int, ...], int, int]]:
        """A name, with the shape, the type's number and the offset."""
        name = self._strings(1, "a tensor's name")[0]
        what = f"tensor {shown(name)}"
        dimensions = self._number("I", what)
        if dimensions > _MAX_DIMENSIONS:
            raise damaged(self._path, f"{what} has {dimensions:,} dimensions")
        shape = tuple(reversed([self._number("Q", what) for _ in range(dimensions)]))
        return name, (shape, self._number("I", what), self._number("Q", what))

    def unique(self, pairs: Iterator[tuple[str, Any]], noun: str) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in pairs:
            if name in found:
                raise damaged(self._path, f"it has the {noun} {shown(name)} twice")
            found[name] = value
        return found

    def _strings(self, count: int, what: str) -> list[str]:
        """A vocabulary and its merges are some 400,000 strings, so this loop calls as little as it can."""
        self._claim(count * _LENGTH.size, what)
        self._strings_read += count
        if self._strings_read > MAX_STRINGS:
            raise damaged(self._path, f"{what} would give its header more than {MAX_STRINGS:,} strings")
        read, unpack, spare, strings = self._file.read, _LENGTH.unpack, self._end - self.position, []
        try:
            for _ in range(count):
                (length,) = unpack(read(8))
                spare -= length
                if spare < 0:
                    break
                strings.append(read(length).decode(errors="replace"))
        except struct.error:
            raise damaged(self._path, "it became shorter while it was read") from None
        self._claim(self._end - spare - self.position, what)
        return strings

    def _count(self, smallest: int, noun: str) -> int:
        count: int = self._number("Q", f"its count of {noun}")
        if count > _MAX_ENTRIES or count * smallest > self.size - self.position:
            raise damaged(self._path, f"it claims {count:,} {noun}")
        return count

    def _format(self, code: int, what: str) -> str:
        if code not in _NUMBERS:
            raise damaged(self._path, f"{what} has a value of type {code}, which is no number or string")
        return _NUMBERS[code]

    def _number(self, form: str, what: str) -> Any:
        return struct.unpack(f"<{form}", self._take(struct.calcsize(f"<{form}"), what))[0]

    def _take(self, size: int, what: str) -> bytes:
        self._claim(size, what)
        if len(data := self._file.read(size)) < size:
            raise damaged(self._path, "it became shorter while it was read")
        return data

    def _claim(self, size: int, what: str) -> None:
        self.position += size
        if self.position > self.size:
            raise damaged(self._path, f"it has {self.size:,} bytes, and {what} ends beyond them")
        if self.position > self._end:
            raise damaged(self._path, f"{what} would make its header longer than {MAX_HEADER_BYTES >> 20} MiB")
