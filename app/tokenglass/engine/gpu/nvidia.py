"""Asks NVIDIA's driver for its GPUs, which needs none of the large CUDA libraries.

packaging/start.py runs this file before anything is installed, so it imports only the standard library. Run so, it
prints why CUDA can use none of this computer's cards, or nothing.
"""

import contextlib
import ctypes
import sys
from dataclasses import dataclass

CUDA_13 = 13_000
_OLDEST_CAPABILITY = 7, 5  # Turing. CUDA 13 dropped Maxwell, Pascal and Volta.
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # CUdevice_attribute
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE


@dataclass(frozen=True)
class Card:
    """An NVIDIA GPU. `capability` is its compute capability, or (0, 0) if the driver does not say."""

    name: str
    capability: tuple[int, int]

    @property
    def refusal(self) -> str:
        """Why CUDA cannot use it, or nothing."""
        if not (0, 0) < self.capability < _OLDEST_CAPABILITY:
            return ""
        return (
            f"{self.name} is too old for CUDA 13, which needs a GTX 16-series or RTX card, or later. "
            "Use WebGPU, which needs no download: choose it in the window, or pass --device webgpu."
        )


def cuda_devices() -> tuple[list[Card], int]:
    """The cards in CUDA's order, and the newest CUDA that the driver serves, as 13010 for 13.1. Or else `OSError`."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        raise OSError("No NVIDIA driver was found. CUDA needs version 580 or later.") from error
    version, count = ctypes.c_int(), ctypes.c_int()
    status = (
        driver.cuInit(0)
        or driver.cuDriverGetVersion(ctypes.byref(version))
        or driver.cuDeviceGetCount(ctypes.byref(count))
    )
    if status not in (0, _NO_DEVICE):
        raise OSError(f"The NVIDIA driver did not start (error {status}). After an update, restart the computer.")
    if not count.value:
        raise OSError("The NVIDIA driver found no GPU.")
    return [_card(driver, index) for index in range(count.value)], version.value


def _card(driver: ctypes.CDLL, index: int) -> Card:
    device, name, major, minor = ctypes.c_int(), ctypes.create_string_buffer(256), ctypes.c_int(), ctypes.c_int()
    driver.cuDeviceGet(ctypes.byref(device), index)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
    return Card(name.value.decode(errors="replace") or "NVIDIA GPU", (major.value, minor.value))


if __name__ == "__main__":
    with contextlib.suppress(OSError):  # A driver can still be installed afterwards.
        cards, _ = cuda_devices()
        if all(card.refusal for card in cards):
            print(cards[0].refusal)
