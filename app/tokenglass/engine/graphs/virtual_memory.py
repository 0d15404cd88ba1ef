"""Address space that becomes memory only as it is used."""

import contextlib
import ctypes
import mmap
import sys
import weakref
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

_MEM_COMMIT, _MEM_RESERVE, _MEM_RELEASE = 0x1000, 0x2000, 0x8000
_PAGE_NOACCESS, _PAGE_READWRITE = 1, 4


class VirtualMemory(Protocol):
    """The system's way to reserve addresses, and to commit memory to them later. Both steps may raise `OSError`."""

    def reserve(self, size: int) -> NDArray[np.uint8]:
        """Zeros that last as long as the array. To touch one that is not committed may end the process."""

    def commit(self, address: int, size: int) -> None:
        """Make these bytes usable. Any that already were keep their values."""


class PosixMemory:
    """Virtual memory on Linux and macOS, which commit a page when it is first written."""

    def reserve(self, size: int) -> NDArray[np.uint8]:
        assert sys.platform != "win32"
        memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        if sys.platform == "linux":  # In huge pages, as NumPy's own zeros are, each head's first row would take 2 MiB.
            with contextlib.suppress(OSError):  # A kernel with no huge pages rejects the advice.
                memory.madvise(mmap.MADV_NOHUGEPAGE)
        return np.frombuffer(memory, np.uint8)

    def commit(self, address: int, size: int) -> None:
        pass


class WindowsMemory:
    """Virtual memory on Windows, where `mmap` would charge the whole size to the system's commit limit at once."""

    def __init__(self, kernel32: Any) -> None:
        self._allocate, self._free = kernel32.VirtualAlloc, kernel32.VirtualFree
        self._allocate.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint32, ctypes.c_uint32
        self._allocate.restype = ctypes.c_void_p
        self._free.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint32

    def reserve(self, size: int) -> NDArray[np.uint8]:
        address = self._allocate(None, size, _MEM_RESERVE, _PAGE_NOACCESS)
        if not address:
            raise OSError("VirtualAlloc could not reserve addresses")
        block = (ctypes.c_uint8 * size).from_address(address)
        # Not at exit, when another thread may still be in a pass.
        weakref.finalize(block, self._free, address, 0, _MEM_RELEASE).atexit = False
        return np.frombuffer(memoryview(block), np.uint8)

    def commit(self, address: int, size: int) -> None:
        if not self._allocate(address, size, _MEM_COMMIT, _PAGE_READWRITE):
            raise OSError("VirtualAlloc could not commit memory")


SYSTEM_MEMORY: VirtualMemory
if sys.platform == "win32":
    SYSTEM_MEMORY = WindowsMemory(ctypes.WinDLL("kernel32"))
else:
    SYSTEM_MEMORY = PosixMemory()
