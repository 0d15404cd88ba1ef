"""packaging/start.py, with real virtual environments and a stand-in for pip."""

import ast
import runpy
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.nvidia_driver import with_driver

# Logs its call, ends as the test asks, records the runtimes, and links the clone as an editable install does.
PIP = """
import os, pathlib, re, sys
def record(requirement):
    name = re.match(r"[\\w-]*", requirement)[0].replace("-", "_")
    return pathlib.Path(__file__).with_name(f"{name}-1.dist-info")
if sys.argv[1] == "uninstall":
    for name in sys.argv[4:]:
        record(name).rmdir()
if sys.argv[1] == "install":
    with open(os.environ["PIP_LOG_FOR_TEST"], "a") as log:
        print(*sys.argv[3:], file=log)
    print("pip's chatter")
    ending = os.environ.get("PIP_ENDING_FOR_TEST")
    if ending == "fails":
        sys.exit(1)
    wanted = [word for word in sys.argv if word.startswith("onnxruntime")]
    wanted += ["onnxruntime"] if "-e" in sys.argv and "--no-deps" not in sys.argv else []
    wanted += ["nvidia-cublas"] if any("[cuda,cudnn]" in word for word in sys.argv) else []
    for requirement in wanted:
        record(requirement).mkdir(exist_ok=True)
    pathlib.Path(__file__).with_name("_tokenglass.pth").write_text(os.path.abspath("app"), encoding="utf-8")
"""
ECHO = "import os, sys; print(ascii([__file__, os.getcwd(), *sys.argv[1:]]))"


class Starter:
    """Runs start.py's `main` afresh each time, and keeps what it launched."""

    def __init__(self, clone, log):
        self.clone, self._log, self.created = clone, log, 0

    def __call__(self, *arguments):
        """The arguments of the calls to `pip install` that this launch made."""
        self._log.write_text("")
        self.launched = None
        main = runpy.run_path(str(self.clone / "packaging" / "start.py"))["main"]
        main.__globals__["launch"] = lambda *call: setattr(self, "launched", (*call, Path.cwd()))
        self.status = main(list(arguments))
        return self._log.read_text().splitlines()


APP, TESTS = ["-c packaging/versions.txt -e ."], ["-c packaging/versions.txt -e .[dev]"]


@pytest.fixture
def start(clone, tmp_path, monkeypatch, system_packages):
    starter = Starter(clone, tmp_path / "pip.log")
    real_create = venv.create

    def create(folder, **options):
        starter.created += 1
        real_create(folder, **options | {"with_pip": False})
        (Path(sysconfig.get_path("purelib", "venv", {"base": folder})) / "pip.py").write_text(PIP)

    monkeypatch.setattr(venv, "create", create)
    monkeypatch.setattr(system_packages, "provide_qt_libraries", lambda: True)
    monkeypatch.setenv("PIP_LOG_FOR_TEST", str(tmp_path / "pip.log"))
    monkeypatch.chdir(tmp_path)
    (clone / "app" / "tokenglass" / "__main__.py").write_text(ECHO)
    return starter


def test_only_the_first_launch_runs_pip_and_it_leaves_standard_output_alone(start, tmp_path, capfd):
    assert start() == APP
    assert capfd.readouterr().out == ""
    assert start("run", "test") == []
    assert start.launched == ("tokenglass", ["run", "test"], tmp_path)


def test_the_test_command_adds_its_tools_once_and_runs_pytest_in_the_clone(start, clone):
    assert [start(), start("test"), start(), start("test", "-k", "x")] == [APP, TESTS, [], []]
    assert start.launched == ("pytest", ["-k", "x"], clone)
    assert start.created == 1


@pytest.mark.parametrize(
    "name", ["pyproject.toml", "packaging/versions.txt", "app/tokenglass/engine/kernels/native/dots.h"]
)
def test_changed_requirements_and_c_sources_are_installed(start, clone, name):
    start()
    (clone / name).write_text("# changed")
    assert [start(), start()] == [APP, []]


def test_a_failed_install_launches_nothing_and_spoils_nothing(start, monkeypatch):
    start()
    monkeypatch.setenv("PIP_ENDING_FOR_TEST", "fails")
    with pytest.raises(SystemExit, match="could not be installed"):
        start("test")
    assert start.launched is None
    assert start() == []


def test_an_interrupted_install_is_begun_afresh(start, monkeypatch):
    real_call = subprocess.call

    def interrupted(*arguments, **options):
        real_call(*arguments, **options)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(subprocess, "call", interrupted)
        start()
    assert (start(), start.created) == (APP, 2)


def runtimes(clone):
    records = {path.name.partition("-")[0] for path in clone.glob(".venv/**/*.dist-info")}
    return records - {"onnxruntime_ep_webgpu"}


def test_cuda_replaces_the_runtime_outlasts_later_installs_and_can_be_taken_away(start, clone, monkeypatch):
    monkeypatch.setattr(sys, "platform", sys.platform.replace("darwin", "linux"))
    start()
    start("cuda")
    assert start.launched[:2] == ("tokenglass", ["devices"])
    assert runtimes(clone) == {"onnxruntime_gpu", "nvidia_cublas"}
    assert start() == []
    assert "pytest" in start("test")[0]
    (clone / ".venv" / "tokenglass-installed").write_text("unfinished")
    start()
    assert (runtimes(clone), start.created) == ({"onnxruntime_gpu", "nvidia_cublas"}, 2)
    start("cuda", "off")
    assert (runtimes(clone), start()) == ({"onnxruntime"}, [])


def test_cuda_that_cannot_be_downloaded_or_is_misspelt_changes_nothing(start, clone, monkeypatch):
    monkeypatch.setattr(sys, "platform", sys.platform.replace("darwin", "linux"))
    start()
    assert (start("cuda", "on"), start.status) == ([], 2)
    monkeypatch.setenv("PIP_ENDING_FOR_TEST", "fails")
    with pytest.raises(SystemExit, match="could not be installed"):
        start("cuda")
    assert (runtimes(clone), start()) == ({"onnxruntime"}, [])


@pytest.mark.skipif(sys.platform != "linux", reason="The stand-in for the driver is built for Linux.")
def test_cuda_for_a_card_that_is_too_old_is_refused_before_any_download(start, clone, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", with_driver(tmp_path / "pascal", 13000, capability=61)["LD_LIBRARY_PATH"])
    for how in ([], ["system"]):
        with pytest.raises(SystemExit, match=r"Mock 9000 is too old for CUDA 13.*--device webgpu"):
            start("cuda", *how)
    assert not (clone / ".venv").exists()
    assert start("cuda", "off") == APP
    monkeypatch.setenv("LD_LIBRARY_PATH", with_driver(tmp_path / "turing", 13000, capability=75)["LD_LIBRARY_PATH"])
    start("cuda")
    assert "onnxruntime_gpu" in runtimes(clone)


def test_an_environment_whose_python_has_gone_is_made_again(start, clone):
    start()
    for python in clone.glob(".venv/*/python*"):
        if not python.is_dir():
            python.unlink()
    assert (start(), start.created) == (APP, 2)


def test_a_moved_clone_runs_its_own_code_from_any_folder_without_pip(start, clone, tmp_path):
    start()
    start.clone = moved = clone.rename(tmp_path / "moved")
    assert start() == []
    (tmp_path / "tokenglass.py").write_text("raise SystemExit('not the app')")
    printed = subprocess.check_output([sys.executable, moved / "packaging" / "start.py", "run", "two words"], text=True)
    assert ast.literal_eval(printed) == [str(moved / "app/tokenglass/__main__.py"), str(tmp_path), "run", "two words"]


def test_missing_libraries_stop_only_a_window_on_x11(start, monkeypatch, system_packages):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(system_packages, "provide_qt_libraries", lambda: False)
    for name in ("QT_QPA_PLATFORM", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert (start(), start.status, start.launched) == ([], 1, None)
    for arguments in (["run", "Hi"], ["serve"], ["test"]):
        start(*arguments)
        assert start.launched


def test_a_python_without_ensurepip_gets_its_package_or_stops(start, monkeypatch, system_packages):
    monkeypatch.setitem(sys.modules, "ensurepip", None)
    monkeypatch.setattr(system_packages, "provide_venv", lambda: False)
    with pytest.raises(SystemExit):
        start()
    assert start.created == 0
    monkeypatch.setattr(system_packages, "provide_venv", lambda: True)
    assert start() == APP


def test_an_old_python_is_told_so(start, clone, monkeypatch):
    ast.parse((clone / "packaging" / "start.py").read_bytes(), feature_version=(3, 6))
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"needs Python 3\.11 or later"):
        patch.setattr(sys, "version_info", (3, 10, 13))
        start()


def test_every_dependency_is_pinned_within_its_range(pytestconfig):
    lines = (pytestconfig.rootpath / "packaging" / "versions.txt").read_text().splitlines()
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines[1:])}
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    waiting = [Requirement(line) for line in project["dependencies"] + project["optional-dependencies"]["dev"]]
    for requirement in waiting:
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement
        # With CUDA, onnxruntime-gpu stands in for onnxruntime.
        name = metadata.packages_distributions()["onnxruntime"][0] if requirement.name == "onnxruntime" else None
        needs = map(Requirement, metadata.requires(name or requirement.name) or [])
        waiting += [need for need in needs if need not in waiting and (not need.marker or need.marker.evaluate())]
