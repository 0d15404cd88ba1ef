"""Reading a GGUF header: what it holds, and that no damage to it gets further than a message."""

import contextlib
import struct
import tracemalloc

import gguf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tiny_gguf import FAMILIES, write_gguf
from tokenglass.errors import DamagedModelError, InputError
from tokenglass.library import store
from tokenglass.library.gguf.header import MAX_HEADER_BYTES, read_header
from tokenglass.library.source import resolve

EDGES = [0, 1, 2, 3, 8, 9, 13, 31, 255, 2**16, 2**24, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**63, 2**64 - 1]


@pytest.fixture
def path(tmp_path):
    return write_gguf(tmp_path / "tiny.gguf", kind="Q8_0", layers=1)


def overwrite(path, position, data):
    with path.open("r+b") as file:
        file.seek(position)
        file.write(data)


def after(path, name):
    return path.read_bytes().index(struct.pack("<Q", len(name)) + name.encode()) + 8 + len(name)


def test_it_holds_what_the_gguf_package_reads(path):
    header, reference = read_header(path), gguf.GGUFReader(path)
    fields = {key: field.contents() for key, field in reference.fields.items() if not key.startswith("GGUF.")}
    assert header.metadata.keys() == fields.keys()
    for key, value in header.metadata.items():
        assert (value.tolist() if isinstance(value, np.ndarray) else value) == pytest.approx(fields[key])
    assert {name: (t.type, t.shape, t.start, t.size) for name, t in header.tensors.items()} == {
        t.name: (t.tensor_type.name, tuple(t.shape[::-1]), t.data_offset, t.n_bytes) for t in reference.tensors
    }


@pytest.mark.parametrize(
    ("name", "offset", "form", "value", "message"),
    [
        (None, 0, "4s", b"<!DO", "does not begin as a GGUF file does"),
        (None, 4, "I", 1, "version 1 of GGUF"),
        (None, 4, "I", 3 << 24, "big-endian"),
        (None, 8, "Q", 2**60, "claims 1,152,921,504,606,846,976 tensors"),
        (None, 16, "Q", 60_000, "claims 60,000 keys"),
        (None, 24, "Q", 2**63, "a key ends beyond"),
        ("general.name", 0, "I", 13, "'general.name' has a value of type 13"),
        ("tokenizer.ggml.tokens", 4, "I", 9, "has a value of type 9"),
        ("tokenizer.ggml.tokens", 8, "Q", 2**40, "'tokenizer.ggml.tokens' ends beyond"),
        ("tokenizer.ggml.tokens", 16, "Q", 2**40, "'tokenizer.ggml.tokens' ends beyond"),
        ("tokenizer.ggml.token_type", 8, "Q", 2**62, "'tokenizer.ggml.token_type' ends beyond"),
        ("tokenizer.ggml.eos_token_id", -12, "1s", b"b", "the key 'tokenizer.ggml.bos_token_id' twice"),
        ("token_embd.weight", 0, "I", 5, "5 dimensions"),
        ("token_embd.weight", 4, "Q", 33, "which Q8_0 cannot have"),
        ("token_embd.weight", 12, "Q", 2**62, "'token_embd.weight' ends beyond"),
        ("token_embd.weight", 20, "I", 99, "'token_embd.weight' is of type number 99"),
        ("token_embd.weight", 24, "Q", 2**63, "'token_embd.weight' ends beyond"),
        ("token_embd.weight", 24, "Q", 7, "multiple of 32"),
        ("token_embd.weight", 24, "Q", 32, "overlaps another"),
    ],
)
def test_each_fault_is_named(path, name, offset, form, value, message):
    overwrite(path, (after(path, name) if name else 0) + offset, struct.pack(f"<{form}", value))
    with pytest.raises((InputError, DamagedModelError), match=message):
        read_header(path)


def test_a_file_that_was_cut_short_says_so(path):
    whole = path.read_bytes()
    for size in (0, 3, 20, 100, 5000, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(DamagedModelError, match=r"damaged or incomplete.*Download it again"):
            read_header(path)


def test_a_length_that_fits_a_large_file_still_has_a_limit(path):
    overwrite(path, after(path, "general.name") + 4, struct.pack("<Q", MAX_HEADER_BYTES))
    overwrite(path, MAX_HEADER_BYTES + 2**20, b"\0")
    with pytest.raises(DamagedModelError, match="longer than 128 MiB"):
        read_header(path)
    path.unlink()


def number_fields(path):
    """Where the header's counts, lengths, types, sizes and offsets are, with the first few of each list."""
    reader = gguf.GGUFReader(path)
    for field in (*reader.fields.values(), *(tensor.field for tensor in reader.tensors)):
        position = field.offset
        for part in field.parts[:8]:
            if part.itemsize > 1:
                yield from ((position + start, part.itemsize) for start in range(0, part.nbytes, part.itemsize))
            position += part.nbytes


@pytest.mark.parametrize("family", ["llama-3", "gemma3"])
def test_a_mutated_header_is_read_or_refused_in_little_memory(tmp_path, family):
    path = write_gguf(tmp_path / "tiny.gguf", **FAMILIES[family] | {"layers": 1, "kind": "Q8_0"})
    whole, length = path.read_bytes(), min(tensor.start for tensor in read_header(path).tensors.values())
    store.examine(resolve(str(path)), "int8")  # So that no import is counted.
    edge = st.tuples(st.sampled_from(list(number_fields(path))), st.sampled_from(EDGES)).map(
        lambda drawn: (drawn[0][0], drawn[1].to_bytes(8, "little")[: drawn[0][1]])
    )
    noise = st.tuples(st.integers(0, length), st.binary(min_size=1, max_size=4))

    @settings(max_examples=200, derandomize=True)
    @given(st.lists(edge | noise, min_size=1, max_size=2))
    def check(changes):
        path.write_bytes(whole)
        for position, data in changes:
            overwrite(path, position, data)
        tracemalloc.start()
        try:
            with contextlib.suppress(InputError, DamagedModelError):
                assert all(t.start + t.size <= len(whole) for t in read_header(path).tensors.values())
            assert tracemalloc.get_traced_memory()[1] < 2**21
        finally:
            tracemalloc.stop()
        with contextlib.suppress(InputError, DamagedModelError):
            assert store.examine(resolve(str(path)), "fp32").bytes < 5 * len(whole)

    check()
