"""The Windows build of the kernels, under Wine. It is slow to set up, so pytest runs it only if given this file."""

import subprocess

from tests.peers.test_kernels import PROBLEMS, digests, expected, from_packaging, on_this_processor, provide
from tokenglass.engine.kernels.compiling import build_library, zig_cc

__all__ = ["from_packaging", "provide"]  # Fixtures.

LOADER = r"""
#include <stdio.h>
#include <windows.h>
int main(void) {
    HMODULE library = LoadLibraryW(L"Zoë 李\\operators.dll");
    if (!library || !GetProcAddress(library, "RegisterCustomOps"))
        return 1;
    const char *(*name)(void) = (void *)GetProcAddress(library, "tokenglass_instruction_set");
    unsigned long long (*trial)(int) = (void *)GetProcAddress(library, "tokenglass_trial");
    printf("%s: %llu\n", name(), trial(PROBLEMS));
}
"""


def test_the_windows_installers_library_gives_the_same_bits(tmp_path, monkeypatch, from_packaging, provide):
    provide("wine", "/usr/bin/wine")
    provide("wine64", "/usr/lib/wine/wine64")
    target, folder = from_packaging("installers.targets").WINDOWS.zig, tmp_path / "Zoë 李"
    folder.mkdir()
    build_library(folder, target).rename(folder / "operators.dll")
    (tmp_path / "loader.c").write_text(LOADER, encoding="utf-8")
    zig_cc(target, f"-DPROBLEMS={PROBLEMS}", tmp_path / "loader.c", "-o", tmp_path / "loader.exe")
    monkeypatch.chdir(tmp_path)
    for name, value in {"WINEPREFIX": tmp_path / "wine", "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=")  # No offers to install, no menus.
    assert digests("wine", "loader.exe") == expected(on_this_processor()[-1])
    subprocess.run(["wineserver", "--wait"], check=True)
