import importlib
import shutil

import pytest


@pytest.fixture
def clone(tmp_path, pytestconfig):
    """A copy of what the package is built from."""
    folder = tmp_path / "clone of Zoë 李"
    for name in ("app", "models", "packaging", "resources"):
        shutil.copytree(pytestconfig.rootpath / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".gitignore", "LICENSE", "README.md", "pyproject.toml"):
        shutil.copyfile(pytestconfig.rootpath / name, folder / name)
    return folder


@pytest.fixture
def system_packages(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "packaging")
    return importlib.import_module("system_packages")
