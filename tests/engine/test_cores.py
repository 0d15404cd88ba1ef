"""Processors as each system describes them."""

import struct

import pytest

from tokenglass.engine.cores import fast_cores_on_linux, fast_cores_on_macos, fast_cores_on_windows
from tokenglass.engine.runtime import default_threads


def write_sysfs(folder, siblings, capacities=(), performance=None):
    files = {f"system/cpu/cpu{cpu}/topology/thread_siblings_list": text for cpu, text in enumerate(siblings)}
    files |= {f"system/cpu/cpu{cpu}/cpu_capacity": capacity for cpu, capacity in enumerate(capacities)}
    files |= {"cpu_core/cpus": performance} if performance else {}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    return folder


@pytest.mark.parametrize(("allowed", "expected"), [(range(20), 6), ([0, 1, 2, 15], 2), (range(12, 20), 0)])
def test_intels_performance_cores_count_once_each_if_the_process_may_use_them(tmp_path, allowed, expected):
    siblings = [f"{cpu & ~1}-{cpu | 1}" for cpu in range(12)] + list(range(12, 20))
    assert fast_cores_on_linux(write_sysfs(tmp_path, siblings, performance="0-11"), set(allowed)) == expected


@pytest.mark.parametrize(
    ("capacities", "expected"),
    [([414] * 4 + [1024] * 4, 4), ([280] * 3 + [855] * 4 + [1024], 5), ([1024] * 7 + [980], 0), ([], 0)],
)
def test_linux_leaves_out_only_cores_of_much_less_capacity(tmp_path, capacities, expected):
    assert fast_cores_on_linux(write_sysfs(tmp_path, range(8), capacities), set(range(8))) == expected


@pytest.mark.parametrize(
    ("levels", "expected"), [({"Performance": 8, "Efficiency": 2}, 8), ({"Standard": 6}, 0), ({}, 0)]
)
def test_macos_leaves_out_the_efficiency_level(levels, expected):
    variables = {"hw.nperflevels": struct.pack("<i", len(levels))} if levels else {}
    for index, (name, count) in enumerate(levels.items()):
        variables[f"hw.perflevel{index}.name"] = name.encode() + b"\0"
        variables[f"hw.perflevel{index}.physicalcpu"] = struct.pack("<i", count)
    assert fast_cores_on_macos(lambda name: variables.get(name, b"")) == expected


@pytest.mark.parametrize(("classes", "expected"), [([1] * 6 + [0] * 8, 6), ([0] * 8, 0), ([], 0)])
def test_windows_counts_the_cores_of_the_highest_class(classes, expected):
    records = b"".join(struct.pack("<IIBB20xHQH6x", 0, 48, 1, kind, 1, 3, 0) for kind in classes)
    assert fast_cores_on_windows(records) == expected


def test_each_fast_core_gets_a_thread_unless_the_environment_says_otherwise(monkeypatch):
    monkeypatch.delenv("TOKENGLASS_THREADS", raising=False)
    assert default_threads(fast=6) == 6
    monkeypatch.setenv("TOKENGLASS_THREADS", "14")
    assert default_threads(fast=6) == 14
