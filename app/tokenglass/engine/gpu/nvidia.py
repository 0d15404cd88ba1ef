"""Asks NVIDIA's driver for its GPUs, which needs none of the large CUDA libraries."""

import ctypes
import sys

from tokenglass.engine.placement import DeviceError

_CUDA_13 = 13_000
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE


def cuda_devices() -> tuple[list[str], int]:
    """Their names, in CUDA's order, and the newest CUDA that the driver serves, as 13010 for 13.1."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        raise DeviceError("No NVIDIA driver was found. CUDA needs version 580 or later.") from error
    version, count = ctypes.c_int(), ctypes.c_int()
    status = (
        driver.cuInit(0)
        or driver.cuDriverGetVersion(ctypes.byref(version))
        or driver.cuDeviceGetCount(ctypes.byref(count))
    )
    if status not in (0, _NO_DEVICE):
        raise DeviceError(f"The NVIDIA driver did not start (error {status}). After an update, restart the computer.")
    if not count.value:
        raise DeviceError("The NVIDIA driver found no GPU.")
    if version.value < _CUDA_13:
        raise DeviceError("The NVIDIA driver is too old for CUDA 13. Install version 580 or later.")
    return [_name(driver, index) for index in range(count.value)], version.value


def _name(driver: ctypes.CDLL, index: int) -> str:
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    driver.cuDeviceGet(ctypes.byref(device), index)
    driver.cuDeviceGetName(name, len(name), device)
    return name.value.decode(errors="replace") or "NVIDIA GPU"
