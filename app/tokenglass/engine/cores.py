"""Counts the fast cores of a processor that also has efficiency cores. Each function gives 0 for any other.

ONNX Runtime would start a thread for every physical core, and each operator then waits for the slowest.
"""

import ctypes
import functools
import os
import struct
import sys
from collections.abc import Callable, Set
from pathlib import Path

# Arm's middle cores have about 0.8 of the largest capacity, and its little ones under half.
_FAST_SHARE = 0.6
# The start of SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX: its relationship and size, then a core's flags and class.
_WINDOWS_CORE = struct.Struct("<IIBB")
_RELATION_PROCESSOR_CORE = 0


@functools.cache
def fast_cores() -> int:
    if sys.platform == "win32":
        count = fast_cores_on_windows(_windows_cores())
    elif sys.platform == "darwin":
        count = fast_cores_on_macos(_sysctl)
    else:
        count = fast_cores_on_linux(Path("/sys/devices"), os.sched_getaffinity(0))
    return count


def fast_cores_on_linux(devices: Path, allowed: Set[int]) -> int:
    """`devices` is /sys/devices. Only the logical CPUs that are `allowed` to this process count."""

    def about(cpu: int, name: str) -> str:
        return (devices / f"system/cpu/cpu{cpu}" / name).read_text(encoding="ascii")

    try:
        if (intel := devices / "cpu_core/cpus").exists():
            fast = allowed & _cpu_list(intel.read_text(encoding="ascii"))
        else:
            capacities = {cpu: int(about(cpu, "cpu_capacity")) for cpu in allowed}
            least = _FAST_SHARE * max(capacities.values())
            fast = {cpu for cpu in allowed if capacities[cpu] >= least}
        return 0 if fast == allowed else len({about(cpu, "topology/thread_siblings_list") for cpu in fast})
    except (OSError, ValueError):
        return 0


def fast_cores_on_macos(sysctl: Callable[[str], bytes]) -> int:
    """`sysctl` gives a variable's bytes, or none if it does not exist."""

    def number(name: str) -> int:
        return int.from_bytes(sysctl(name), "little")

    levels = [f"hw.perflevel{index}" for index in range(number("hw.nperflevels"))]
    fast = [level for level in levels if not sysctl(f"{level}.name").startswith(b"Efficiency")]
    return 0 if fast == levels else sum(number(f"{level}.physicalcpu") for level in fast)


def fast_cores_on_windows(records: bytes) -> int:
    """`records` come from GetLogicalProcessorInformationEx, one for each core. A higher class is faster."""
    classes, offset = [], 0
    while offset < len(records):
        _, size, _, efficiency_class = _WINDOWS_CORE.unpack_from(records, offset)
        classes.append(efficiency_class)
        offset += size
    return classes.count(max(classes)) if len(set(classes)) > 1 else 0


def _cpu_list(text: str) -> set[int]:
    """As in "0-3,8"."""
    spans = [span.split("-") for span in text.strip().split(",")]
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def _sysctl(name: str) -> bytes:
    value, size = ctypes.create_string_buffer(64), ctypes.c_size_t(64)
    failed = ctypes.CDLL(None).sysctlbyname(name.encode(), value, ctypes.byref(size), None, ctypes.c_size_t(0))
    return b"" if failed else value.raw[: size.value]


def _windows_cores() -> bytes:
    ask, size = ctypes.CDLL("kernel32").GetLogicalProcessorInformationEx, ctypes.c_uint32()
    ask(_RELATION_PROCESSOR_CORE, None, ctypes.byref(size))
    records = ctypes.create_string_buffer(size.value)
    return records.raw[: size.value] if ask(_RELATION_PROCESSOR_CORE, records, ctypes.byref(size)) else b""
