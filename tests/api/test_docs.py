"""docs/python.md is true: its examples run in order, and print what their comments say."""

import re
from pathlib import Path

import tokenglass
from tokenglass.library import store
from tokenglass.library.source import resolve

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")


def test_the_examples_print_what_the_page_says(fp32_folder, capsys):
    installed = store.location(resolve("smollm2-135m"), "fp32")
    installed.mkdir(parents=True)
    for file in fp32_folder.iterdir():
        (installed / file.name).hardlink_to(file)
    manifest = installed / "tokenglass.json"
    titled = re.sub(r'"title": ".*"', '"title": "SmolLM2 135M"', manifest.read_text())
    manifest.unlink()
    manifest.write_text(titled)

    program = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
    exec(program, {})
    assert capsys.readouterr().out.splitlines() == re.findall("^# (.*)", program, re.MULTILINE)


def test_the_page_names_every_method_and_argument():
    methods = [value for name, value in vars(tokenglass.Model).items() if not name.startswith("_")]
    names = {word for call in (tokenglass.load, *methods) for word in (call.__name__, *(call.__kwdefaults__ or ()))}
    assert [name for name in names if not re.search(rf"[`( ]{name}[`(=]", PAGE)] == []
