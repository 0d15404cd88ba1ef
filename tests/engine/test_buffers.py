"""The cache under Windows' rules, where touching memory that was not committed ends the process."""

import ctypes
import gc
import mmap
import subprocess
import sys

import numpy as np
import pytest

from tests.convert.graphs import convert
from tests.device_checks import assert_close, cache_of
from tests.tiny_export import true_logits, write_export
from tests.tiny_model import write_tiny_gemma, write_tiny_llama
from tokenglass.engine.decoder import Decoder
from tokenglass.engine.graphs.buffers import COMMIT_STEP, CacheBuffers, Layout
from tokenglass.engine.graphs.converted import ConvertedGraph
from tokenglass.engine.graphs.foreign import ForeignGraph
from tokenglass.engine.graphs.native import open_native
from tokenglass.engine.graphs.virtual_memory import WindowsMemory
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.kernels.library import installed_library
from tokenglass.engine.opening import open_decoder
from tokenglass.engine.runtime import open_session
from tokenglass.errors import TokenglassError
from tokenglass.library.examination import chosen_graph, open_foreign
from tokenglass.library.source import resolve

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The stand-in for kernel32 is built for Linux.")

KERNEL32 = """
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>
size_t committed, limit = -1, reservations;
void *VirtualAlloc(char *address, size_t size, uint32_t type, uint32_t protection) {
    size_t page = getpagesize(), inside = (uintptr_t)address % page;
    if (type == 0x2000 && !address) {
        reservations++;
        return mmap(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    if (type != 0x1000 || protection != 4 || !size || committed + size > limit) return 0;
    committed += size;
    return mprotect(address - inside, size + inside, PROT_READ | PROT_WRITE) ? 0 : address - inside;
}
int VirtualFree(void *address, size_t size, uint32_t type) {
    if (size || type != 0x8000) return 0;
    reservations--;
    return 1;
}
"""
IDS = np.random.default_rng(0).integers(3, 128, 2 * COMMIT_STEP).tolist()


class Windows:
    def __init__(self, folder):
        command = ["cc", "-shared", "-fPIC", "-Wall", "-Werror", "-o", folder / "kernel32.so", "-x", "c", "-"]
        subprocess.run(command, input=KERNEL32, text=True, check=True)
        kernel32 = ctypes.CDLL(str(folder / "kernel32.so"))
        self.memory = WindowsMemory(kernel32)
        self.committed, self.limit, self.reservations = (
            ctypes.c_size_t.in_dll(kernel32, name) for name in ("committed", "limit", "reservations")
        )

    def open(self, graph, context):
        return Decoder(ConvertedGraph(open_session(graph, threads=1), context, self.memory))


@pytest.fixture
def windows(tmp_path):
    return Windows(tmp_path)


@pytest.mark.parametrize("write", [write_tiny_llama, write_tiny_gemma])
def test_a_long_context_commits_only_what_is_read_and_gives_the_same_numbers(tmp_path, checkpoint, windows, write):
    graph = convert(write(tmp_path / "tiny", checkpoint, vocab_size=300, max_position_embeddings=32768), "fp32")
    decoder, plain = windows.open(graph, 32768), open_decoder(graph, 32768, "cpu", threads=1)
    assert windows.committed.value == 0
    for each in (decoder, plain):
        each.prefill(IDS[:COMMIT_STEP], Interrupt())
    assert windows.committed.value == COMMIT_STEP * decoder.cache_bytes_per_token
    # Each of these reaches one row past what is committed.
    for act in (
        lambda each: each.logits_after(COMMIT_STEP, Interrupt()),
        lambda each: each.prefill(IDS, Interrupt()),
        lambda each: each.step(1, Interrupt()),
    ):
        np.testing.assert_array_equal(act(decoder), act(plain))
    assert windows.committed.value == 3 * COMMIT_STEP * decoder.cache_bytes_per_token
    assert_close(decoder, plain, 1e-5)


def test_the_native_operators_touch_only_what_is_committed(tmp_path, checkpoint, windows):
    graph = convert(write_tiny_llama(tmp_path / "tiny", checkpoint, vocab_size=300), "int8")
    decoder = Decoder(open_native(graph, 512, 1, installed_library(), windows.memory))
    for length in (COMMIT_STEP, COMMIT_STEP + 1):
        decoder.prefill(IDS[:length], Interrupt())
        assert windows.committed.value == -(-length // COMMIT_STEP) * COMMIT_STEP * decoder.cache_bytes_per_token
    assert_close(decoder, open_decoder(graph, 512, "cpu", threads=1), 0)


def test_a_foreign_cache_is_committed_as_it_fills_too(tmp_path, windows):
    folder = write_export(tmp_path / "export", attention="grouped")
    foreign = open_foreign(folder, chosen_graph(resolve(str(folder)), "fp32"))
    decoder = Decoder(ForeignGraph(foreign, open_session(foreign.graph, threads=1), 32768, windows.memory))
    np.testing.assert_allclose(decoder.prefill(IDS[:40], Interrupt()), true_logits(IDS[:40])[-1], atol=1e-3)
    assert windows.committed.value == COMMIT_STEP * decoder.cache_bytes_per_token


def test_when_memory_runs_out_the_cache_is_kept_and_goes_on_later(tmp_path, checkpoint, windows):
    graph = convert(write_tiny_llama(tmp_path / "tiny", checkpoint, vocab_size=300), "fp32")
    decoder = windows.open(graph, 512)
    decoder.prefill(IDS[:COMMIT_STEP], Interrupt())
    before, windows.limit.value = cache_of(decoder), windows.committed.value * 3 // 2
    with pytest.raises(TokenglassError, match="not enough memory for more than 128 tokens"):
        decoder.step(1, Interrupt())
    assert np.array_equal(cache_of(decoder), before)
    windows.limit.value = 2**40
    expected = open_decoder(graph, 512, "cpu", threads=1).prefill(IDS, Interrupt())
    np.testing.assert_array_equal(decoder.prefill(IDS, Interrupt()), expected)


def test_tiles_of_positions_are_committed_and_preserved_whole(windows):
    depth = mmap.PAGESIZE // 128
    buffers = CacheBuffers([Layout((3, 100, depth, 64), np.float16, axis=1, tile=64)], windows.memory)
    with buffers.preserving(slice(130, 131)):
        buffers[0][:, :4] = 5
    assert windows.committed.value == 3 * 4 * mmap.PAGESIZE
    assert [np.unique(buffers[0][:, tile]).tolist() for tile in range(4)] == [[5], [5], [0], [5]]


def test_addresses_are_given_back_with_the_last_view_of_them(windows):
    view = CacheBuffers([Layout((1, 2, 64, 8))] * 2, windows.memory)[0][0, 1]
    gc.collect()
    assert windows.reservations.value == 1
    del view
    gc.collect()
    assert windows.reservations.value == 0
