"""Lessons as data: one TOML file each, in the order of their names."""

import html
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tokenglass.folders import bundled

Figures = dict[str, str | int]
Call = Sequence[Any]
"""A name, then its arguments."""

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_TERM = re.compile(r"\*\*(.+?)\*\*")


@dataclass(frozen=True)
class Lesson:
    """One lesson of the tour.

    `idea` and `task` hold for any model. `result` is about this run, and has `{placeholders}` for its figures.

    The example shows the `panels`, gives the `before` cues, sends what is in `say`, works out the `figures` and gives
    the `after` cues. Where the words depend on the outcome, a figure's value picks one of its `cases`. `buttons` are
    more cues, under their labels.
    """

    title: str
    idea: str
    result: str
    task: str
    panels: Sequence[str]
    say: Sequence[str]
    figures: Call
    raw: bool = False
    max_tokens: int = 24
    temperature: float = 0.0
    before: Sequence[Call] = ()
    after: Sequence[Call] = ()
    buttons: Mapping[str, Call] = field(default_factory=dict)
    cases: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def told(self, figures: Figures) -> str:
        """The result as HTML. A figure is never read as markup, since the model may have written it."""

        def choose(match: re.Match[str]) -> str:
            return self.cases[match[1]][str(figures[match[1]])] if match[1] in self.cases else match[0]

        def fill(match: re.Match[str]) -> str:
            value = figures[match[1]]
            return f"<b>{value:,}</b>" if isinstance(value, int) else f"<b>{html.escape(value)}</b>"

        return _PLACEHOLDER.sub(fill, paragraphs(_PLACEHOLDER.sub(choose, self.result)))


def load_lessons() -> list[Lesson]:
    files = sorted(bundled("resources/tour").glob("*.toml"))
    return [Lesson(**tomllib.loads(file.read_text(encoding="utf-8"))) for file in files]


def paragraphs(text: str) -> str:
    """HTML for a lesson's words: a blank line parts paragraphs, and `**` marks a term."""
    parts = [_TERM.sub(r"<b>\1</b>", html.escape(" ".join(part.split()))) for part in text.strip().split("\n\n")]
    return "".join(
        f'<p style="margin: {8 * bool(place)}px 0 0 0">{part}</p>' for place, part in enumerate(parts) if part
    )
