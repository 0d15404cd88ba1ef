"""docs/command-line.md stays true to the parser and to the events."""

import argparse
import re
from pathlib import Path

from tokenglass.cli.parser import build

PAGE = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")


def commands(parser, name=""):
    yield name.strip(), parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, command in action.choices.items():
                yield from commands(command, f"{name} {word}")


def test_the_page_names_every_command():
    assert [name for name, _ in commands(build()) if name and not re.search(f"`{name}[ `]", PAGE)] == []


def test_the_page_names_every_flag_and_no_other():
    flags = {flag for _, parser in commands(build()) for action in parser._actions for flag in action.option_strings}
    assert set(re.findall("`(--[a-z-]+)", PAGE)) == flags - {"-h"}


def test_the_page_names_every_field_of_the_events(cli, tiny):
    events = cli("run", "Hi", "--json", "--save", "--max-tokens", 1, "--model", tiny).lines
    assert [field for event in events for field in event if f"`{field}`" not in PAGE] == []
