"""Lessons and chapters, and their words as HTML. docs/lessons.md describes the files that they come from."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from tokenglass.ui.tour.figures.choosing import Temperature
from tokenglass.ui.tour.figures.example import Figures, Text
from tokenglass.ui.widgets.terms import with_term_links
from tokenglass.ui.widgets.wording import percent

PLACEHOLDER = re.compile(r"\{(\w+)\}")
_TERM = re.compile(r"\*\*(.+?)\*\*")

Call = Annotated[list[Any], Meta(description='a list of a name and its arguments, such as ["select", 0]')]
Title = Annotated[str, Meta(pattern=r"\S", max_length=80, description="text of 1 to 80 characters")]
_Words = Annotated[str, Meta(max_length=2000)]
_Calls = Annotated[tuple[Call, ...], Meta(max_length=8)]


@dataclass(frozen=True)
class Lesson:
    """One lesson of the tour.

    `idea` and `task` hold for any model. `result` is about this run, and has `{placeholders}` for its figures. Where
    the words depend on the outcome, a figure's value picks one of its `cases`. `bars` names figures to draw.

    The example shows the `panels`, gives the `before` cues, sends what is in `say`, works out the `figures` and gives
    the `after` cues. `buttons` are more cues, under their labels.
    """

    title: Title
    idea: Text
    say: Annotated[
        tuple[Text, ...], Meta(min_length=1, max_length=4, description='a list of 1 to 4 messages, such as ["Hello"]')
    ]
    result: _Words = ""
    task: _Words = ""
    panels: Annotated[
        tuple[str, ...], Meta(min_length=1, max_length=2, description='a list of 1 or 2 panels, such as ["Layers"]')
    ] = ("Next token",)
    figures: Call | None = None
    raw: bool = False
    max_tokens: Annotated[int, Meta(ge=1, le=500)] = 24
    temperature: Temperature = 0.0
    before: _Calls = ()
    after: _Calls = ()
    buttons: Annotated[
        dict[Title, Call], Meta(max_length=6, description='a table of up to 6 lines such as "Label" = ["select", 0]')
    ] = field(default_factory=dict)
    bars: Annotated[
        dict[Title, str], Meta(max_length=6, description='a table of up to 6 lines such as "Label" = "figure"')
    ] = field(default_factory=dict)
    cases: Annotated[
        dict[str, dict[str, _Words]], Meta(description='tables named after figures, of lines such as outcome = "Words"')
    ] = field(default_factory=dict)

    def told(self, figures: Figures) -> str:
        """The result as HTML. A figure is never read as markup, since the model may have written it."""

        def choose(match: re.Match[str]) -> str:
            return self.cases[match[1]][str(figures[match[1]])] if match[1] in self.cases else match[0]

        words = paragraphs(PLACEHOLDER.sub(choose, self.result))
        return PLACEHOLDER.sub(lambda match: f"<b>{html.escape(written(figures[match[1]]))}</b>", words)

    def drawn(self, figures: Figures) -> list[tuple[str, float]]:
        """Each bar's label and probability."""
        bars = ((label, figures[name]) for label, name in self.bars.items())
        return [
            (PLACEHOLDER.sub(lambda match: written(figures[match[1]]), label), p)
            for label, p in bars
            if isinstance(p, float)
        ]


@dataclass(frozen=True)
class Chapter:
    title: str
    lessons: Sequence[Lesson]


def written(figure: object) -> str:
    if isinstance(figure, float):
        return percent(max(figure, 1e-30))
    return f"{figure:,}" if isinstance(figure, int) else str(figure)


def paragraphs(text: str) -> str:
    """HTML for a lesson's words: a blank line parts paragraphs, and `**` marks a term, which links to the glossary."""
    parts = (" ".join(part.split()) for part in re.split(r"\n\s*\n", text))
    marked = [_TERM.sub(_term, html.escape(part)) for part in parts if part]
    return "".join(f'<p style="margin: {8 * bool(place)}px 0 0 0">{part}</p>' for place, part in enumerate(marked))


def _term(match: re.Match[str]) -> str:
    return f"<b>{with_term_links(match[1], everyday=True)}</b>"
