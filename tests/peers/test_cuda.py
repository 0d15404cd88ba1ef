"""`start.py cuda` with the real onnxruntime-gpu, on a computer with no NVIDIA driver and none of its libraries."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.nvidia_driver import with_driver
from tests.tiny_model import write_tiny_llama

RUNTIMES = """
import importlib.metadata, onnxruntime
print(*sorted(n for d in importlib.metadata.distributions() if (n := d.name) in ("onnxruntime", "onnxruntime-gpu")))
print("CUDAExecutionProvider" in onnxruntime.get_available_providers())
"""


class Clone:
    def __init__(self, folder):
        self.folder = folder

    def start(self, *arguments, status=0, **variables):
        command = [sys.executable, self.folder / "packaging" / "start.py", *map(str, arguments)]
        environment = os.environ | {"PIP_COMPILE": "false", "TOKENGLASS_AUTO": ""} | variables
        result = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment)
        assert result.returncode == status, result.stderr[-4000:]
        return result

    def runtimes(self):
        """The distributions that are installed, and whether the one that imports has CUDA."""
        return subprocess.check_output([self.folder / ".venv/bin/python", "-I", "-c", RUNTIMES], text=True).split()


@pytest.fixture
def clone(tmp_path, pytestconfig):
    folder = tmp_path / "clone"
    for name in ("app", "models", "packaging", "resources"):
        shutil.copytree(pytestconfig.rootpath / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("LICENSE", "README.md", "pyproject.toml"):
        shutil.copyfile(pytestconfig.rootpath / name, folder / name)
    yield Clone(folder)
    shutil.rmtree(folder)


def test_cuda_is_added_explains_why_it_cannot_run_and_is_taken_away(clone, tmp_path, checkpoint):
    """One test, as each installation takes a while."""
    run = ("run", "Hi", "--model", write_tiny_llama(tmp_path / "tiny", checkpoint), "--max-tokens", 2, "--json")

    def assert_falls_back(reason, **variables):
        auto = clone.start(*run, **variables)
        assert [json.loads(line) for line in auto.stdout.splitlines()][-1]["device"] == "cpu"
        named = clone.start(*run, "--device", "cuda", status=1, **variables)
        assert named.stdout == ""
        for result in (auto, named):
            assert reason in result.stderr
            assert "Traceback" not in result.stderr

    assert "No NVIDIA driver" in clone.start("cuda", "system").stdout
    assert clone.runtimes() == ["onnxruntime-gpu", "True"]
    assert_falls_back("No NVIDIA driver was found")
    assert_falls_back("driver is too old", **with_driver(tmp_path / "old", 12080))
    driver = with_driver(tmp_path / "new", 13000)
    assert json.loads(clone.start("devices", "--json", **driver).stdout)[-1]["title"] == "Mock 9000 (CUDA)"
    assert_falls_back("CUDA 13", **driver)

    assert "start.py cuda" in clone.start("cuda", "off").stdout
    assert clone.runtimes() == ["onnxruntime", "False"]
