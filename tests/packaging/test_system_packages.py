"""packaging/system_packages.py, on an imitated system: nothing is really installed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import PySide6
import pytest

APT = "apt-get install -y --no-install-recommends"


@pytest.fixture
def system(monkeypatch, system_packages):
    """A user's Debian with no cursor library, no font and a sudo that asks for a password."""
    system = SimpleNamespace(user=1000, programs={"apt-get", "sudo"}, free_sudo=False, status=0, ran=[], font=False)
    system.lacks = {"libxcb-cursor.so.0"}

    def call(command, **_):
        system.ran.append(" ".join(command))
        return system.status

    monkeypatch.setattr(os, "geteuid", lambda: system.user, raising=False)
    monkeypatch.setattr(shutil, "which", lambda name: name in system.programs)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(returncode=not system.free_sudo))
    monkeypatch.setattr(subprocess, "call", call)
    monkeypatch.setattr(system_packages, "loads", lambda name: name not in system.lacks)
    monkeypatch.setattr(system_packages, "has_font", lambda: system.font)
    return system


def test_a_complete_system_is_left_alone(system_packages, system, capsys):
    system.user, system.lacks, system.font = 0, set(), True
    assert system_packages.provide_qt_libraries()
    assert (system.ran, capsys.readouterr().err) == ([], "")


@pytest.mark.parametrize(
    ("installer", "line"),
    [
        ("apt-get", f"sudo apt-get update && sudo {APT} fonts-dejavu-core libxcb-cursor0"),
        ("dnf", "sudo dnf install -y dejavu-sans-fonts 'libxcb-cursor.so.0()(64bit)'"),
        ("pacman", "sudo pacman -S --needed --noconfirm ttf-dejavu xcb-util-cursor"),
        ("zypper", "sudo zypper --non-interactive install dejavu-fonts 'libxcb-cursor.so.0()(64bit)'"),
        ("unknown", "The window needs libxcb-cursor.so.0, a font, which this system lacks."),
    ],
)
def test_a_user_who_may_not_install_is_given_the_line(system_packages, system, capsys, installer, line):
    system.programs = {installer, "sudo"}
    assert not system_packages.provide_qt_libraries()
    assert line in map(str.strip, capsys.readouterr().err.splitlines())
    assert system.ran == []


@pytest.mark.parametrize(("user", "prefix"), [(0, ""), (1000, "sudo -n ")])
def test_root_and_passwordless_sudo_install_what_is_missing(system_packages, system, user, prefix):
    system.user, system.free_sudo = user, True
    assert system_packages.provide_qt_libraries()
    assert system.ran == [f"{prefix}apt-get update", f"{prefix}{APT} fonts-dejavu-core libxcb-cursor0"]


def test_a_failed_install_ends_with_the_line(system_packages, system, capsys):
    system.user, system.status = 0, 100
    assert not system_packages.provide_qt_libraries()
    assert f"apt-get update && {APT}" in capsys.readouterr().err


def test_the_venv_package_is_that_of_the_running_python(system_packages, system, capsys):
    assert not system_packages.provide_venv()
    assert f"sudo {APT} python3.{sys.version_info.minor}-venv" in capsys.readouterr().err


def test_the_list_covers_what_the_installed_qt_links_to(system_packages):
    """Only Linux's wheel has these files. Each names the libraries that it needs in its table of strings."""
    qt = Path(PySide6.__file__).parent / "Qt"
    names = [f"lib/libQt6{name}.so.6" for name in ("Core", "Gui", "Widgets", "DBus", "Network", "Svg", "XcbQpa")]
    files = [file for name in [*names, "plugins/platforms/libqxcb.so"] for file in qt.glob(name)]
    assert len(files) == (len(names) + 1 if sys.platform == "linux" else 0)
    needed = {
        name.decode() for file in files for name in re.findall(rb"\0(lib[\w.+-]+\.so\.\d+)(?=\0)", file.read_bytes())
    }
    everywhere = {"libc.so.6", "libm.so.6", "libresolv.so.2", "libgcc_s.so.1"}
    bundled = {file.name for file in qt.glob("lib/*")}
    assert needed - bundled - set(system_packages.LIBRARIES) <= everywhere
