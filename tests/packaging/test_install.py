"""The package works once installed, away from the checkout. Dependencies are borrowed, so no network is needed."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.install


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "PYTHONPATH"))}
    environment["PYTHONUTF8"] = "1"
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel(clone):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=clone)
    (built,) = clone.glob("dist/*.whl")
    return built


def git_url(clone):
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "Test"]):
        run(*git, *step, cwd=clone)
    return f"git+{clone.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_package_passes_its_selftest(package, clone, tmp_path, int8_folder):
    environment = tmp_path / "installed Zoë 李"
    venv.create(environment, symlinks=sys.platform != "win32")
    scripts, packages = (
        Path(sysconfig.get_path(name, "venv", {"base": environment})) for name in ("scripts", "purelib")
    )
    # A folder added like this has its own .pth files ignored, among them the link to the checkout.
    (packages / "borrowed.pth").write_text(f"import sys; sys.path.append({sysconfig.get_path('purelib')!a})\n")
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(scripts / "python", "-m", "pip", "install", *offline, package(clone), cwd=tmp_path)

    imported = run(scripts / "python", "-c", "import tokenglass; print(tokenglass.__file__)", cwd=tmp_path)
    assert Path(imported.strip()).is_relative_to(packages)
    assert "The selftest passed." in run(scripts / "tokenglass", "selftest", "--model", int8_folder, cwd=tmp_path)
    assert "native-1" in run(scripts / "tokenglass", "devices", cwd=tmp_path)


def test_a_package_is_built_without_the_native_operators_if_they_do_not_compile(clone):
    (clone / "app/tokenglass/engine/kernels/native/kernels.c").write_text("#error")
    built = wheel(clone)
    assert built.name.endswith("-none-any.whl")
    with zipfile.ZipFile(built) as files:
        assert not [name for name in files.namelist() if "/operators-" in name]
