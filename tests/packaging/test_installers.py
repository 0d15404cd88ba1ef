"""What a change to the app alone could break in the installers. packaging/checks/ uses the installers themselves."""

import importlib
import re


def test_the_installers_keep_every_qt_module_that_the_app_imports(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "packaging")
    kept = importlib.import_module("installers.trimming").QT_MODULES
    sources = (file.read_text(encoding="utf-8") for file in (pytestconfig.rootpath / "app").rglob("*.py"))
    imported = {name for text in sources for name in re.findall(r"from PySide6(?:\.| import )Qt(\w+)", text)}
    assert imported == set(kept)
