"""Every instruction set gives the bits of this computer's, which tests/engine/kernels compares with NumPy.

These need Debian on x86-64, with gcc.
"""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tokenglass.engine.kernels import compiling
from tokenglass.engine.kernels.compiling import INSTRUCTION_SETS, SOURCES, compile_kernels, zig_cc
from tokenglass.engine.kernels.library import installed_library

PROBLEMS = 400
HOST = compiling.host_target()
DRIVER = (f"-I{SOURCES}", Path(__file__).with_name("kernels_driver.c"), "trial.c", "processor.c")


@pytest.fixture
def from_packaging(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "packaging")
    return importlib.import_module


@pytest.fixture
def provide(from_packaging):
    def provide(package, file):
        if not (Path(file).exists() or from_packaging("system_packages").provide_from_debian(package)):
            pytest.fail(f"This test needs Debian's {package}.")

    return provide


def digests(*command):
    output = subprocess.check_output([*command, str(PROBLEMS)], text=True)
    return {name: int(digest) for name, digest in (line.split(": ") for line in output.splitlines())}


def expected(*instruction_sets):
    return dict.fromkeys(instruction_sets, installed_library().trial(PROBLEMS))


def on_this_processor():
    flags = Path("/proc/cpuinfo").read_text().split()
    return [
        name
        for name, flag in (("AVX2", "avx2"), ("AVX-512", "avx512bw"), ("AVX-512 VNNI", "avx512_vnni"))
        if flag in flags
    ]


def build_driver(folder, target):
    zig_cc(target, *DRIVER, *compile_kernels(folder, target), "-o", folder / "driver.exe")
    return folder / "driver.exe"


def test_each_instruction_set_of_this_processor_gives_the_same_bits_and_an_old_one_gets_none(tmp_path, provide):
    provide("qemu-user", "/usr/bin/qemu-x86_64")
    driver = build_driver(tmp_path, HOST)
    assert digests(driver) == expected(*on_this_processor())
    assert digests("qemu-x86_64", "-cpu", "Nehalem", driver) == {}


def test_avx_512_emulated_by_simde_gives_the_same_bits(tmp_path, provide):
    """This tries that instruction set's source. Its machine code runs in the test above, where the processor can."""
    provide("libsimde-dev", "/usr/include/simde")
    (tmp_path / "simde").symlink_to("/usr/include/simde")
    simde = (f"-isystem{tmp_path}", "-DSIMDE_ENABLE_NATIVE_ALIASES", "-include", "simde/x86/avx512/dpbusd.h")
    choice = (f"-mcpu={INSTRUCTION_SETS['x86_64']['avx2']}", "-DTARGET_AVX512", "-DKERNELS=avx512_kernels")
    zig_cc(HOST, *choice, *simde, "-c", "kernels.c", "-o", tmp_path / "kernels.o")
    zig_cc(
        HOST,
        "-DEMULATED=avx512_kernels",
        "-Davx2_kernels=avx512_kernels",
        "-Davx512bw_kernels=avx512_kernels",
        *DRIVER,
        tmp_path / "kernels.o",
        "-o",
        tmp_path / "driver",
    )
    assert digests(tmp_path / "driver") == expected("AVX-512 VNNI")


def test_neon_under_qemu_gives_the_same_bits_and_is_not_used_without_dot_products(tmp_path, provide):
    provide("qemu-user", "/usr/bin/qemu-aarch64")
    provide("libc6-arm64-cross", "/usr/aarch64-linux-gnu/lib/libc.so.6")
    driver, qemu = build_driver(tmp_path, "aarch64-linux-gnu.2.28"), ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
    assert digests(*qemu, "-cpu", "neoverse-n1", driver) == expected("NEON")
    assert digests(*qemu, "-cpu", "cortex-a53", driver) == {}


def test_the_library_compiles_for_the_mac_installer(tmp_path, from_packaging):
    library = compiling.build_library(tmp_path, from_packaging("installers.targets").MACOS.zig)
    assert library.suffix == ".dylib"
    assert b"_RegisterCustomOps" in library.read_bytes()


def test_the_operators_pass_their_tests_under_address_sanitizer(tmp_path, pytestconfig):
    """zig has the sanitizer's instrumentation, and gcc has its runtime."""
    app = shutil.copytree(pytestconfig.rootpath / "app", tmp_path / "app", ignore=shutil.ignore_patterns("operators-*"))
    checked = ("-Xclang", "-fsanitize=address", "-O1")
    objects = compile_kernels(tmp_path, HOST, checked)
    for source in compiling.LIBRARY_SOURCES:
        objects.append(tmp_path / f"{source}.o")
        zig_cc(HOST, *checked, "-c", source, "-o", objects[-1])
    library = app / "tokenglass/engine/kernels" / compiling.library_name(HOST)
    subprocess.run(["gcc", "-shared", "-fsanitize=address", *objects, "-o", library], check=True)
    assert b"__asan_report_store" in library.read_bytes()

    # The sanitizer must find C++'s runtime when it starts, since ONNX Runtime throws exceptions.
    runtimes = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so.6")
    ]
    variables = {"LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0", "PYTHONPATH": str(app)}
    tests = [f"tests/engine/kernels/test_{name}.py" for name in ("product", "attention")]
    command = [sys.executable, "-m", "pytest", "-qx", "--capture=sys", "-k", "not same_bits", *tests]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, env=os.environ | variables, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-2000:] + run.stderr[:4000]
