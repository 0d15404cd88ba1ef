"""Reads a lesson file, ours or a teacher's, and checks all of it before anything runs.

A file is data. It can name only the cues of `Cues` and the measurements of `MEASUREMENTS`.
"""

import difflib
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_args, get_type_hints

from msgspec import Meta

from tokenglass.errors import InputError
from tokenglass.files import read_text, read_unicode
from tokenglass.folders import bundled
from tokenglass.ui.tour.cues import CUES, NEED_A_REPLY
from tokenglass.ui.tour.figures.example import Plots
from tokenglass.ui.tour.figures.measurements import MEASUREMENTS
from tokenglass.ui.tour.lessons import PLACEHOLDER, Call, Chapter, Lesson, Title
from tokenglass.validation import Fault, convert, describe, inside, mismatch

VERSION = 1
MAX_BYTES, MAX_LESSONS = 2**20, 40
_MOST_DOTS = 100  # tomllib's time and memory grow with the square of the parts in a dotted key.
_SLIPS = {
    "```": "Take away the Markdown code fence.",
    "\xa0": "That line has a no-break space. Type a plain one.",
    r"=\s*\[?[“”‘’]": "Text must be in straight quotes.",
    r"^{\\rtf": "It was saved as rich text. Save it as plain text.",
    r'\\[^\\"]': "Type a backslash twice.",
    r'\w "\w': 'Type a quote inside a text as \\".',
    r'^[^"]*"[^"]*$': "A text of several lines needs three quotes at each end.",
}

Kinds = Mapping[str, Any]
"""The type of each figure that a lesson can quote."""


@dataclass(frozen=True)
class _File:
    lesson: Annotated[
        list[dict[str, Any]],
        Meta(min_length=1, max_length=MAX_LESSONS, description=f"1 to {MAX_LESSONS} tables, each under [[lesson]]"),
    ]
    chapter: Title | None = None


def built_in_chapters(panels: Collection[str]) -> list[Chapter]:
    files = sorted(bundled("resources/tour").glob("*.toml"))
    return [_chapter(read_unicode(file), file, panels) for file in files]


def read_chapter(path: Path, panels: Collection[str]) -> Chapter:
    """`panels` are the titles that a lesson can name. A fault is an `InputError` that gives its line or key."""
    return _chapter(read_text(path, MAX_BYTES), path, panels)


def _chapter(text: str, path: Path, panels: Collection[str]) -> Chapter:
    document, where = _parse(text, path), path.name
    try:
        if convert(document.pop("version", VERSION), int, "version") > VERSION:
            raise InputError(f"{path.name} is for a newer version of Tokenglass. Update Tokenglass to open it.")
        if "lesson" not in document:  # A single lesson needs no table around it.
            return Chapter(path.stem, [_lesson(document, panels)])
        file, lessons = _record(document, _File), []
        for number, table in enumerate(file.lesson, 1):
            where = f"{path.name}, lesson {number}"
            lessons.append(_lesson(table, panels))
    except Fault as fault:
        raise InputError(f"In {where}: {fault}") from None
    return Chapter(file.chapter or path.stem, lessons)


def _parse(text: str, path: Path) -> dict[str, Any]:
    if not text.strip():
        raise InputError(f"{path.name} is empty.")
    for number, line in enumerate(text.split("\n"), 1):
        if line.count(".") > _MOST_DOTS:
            raise InputError(f"{path.name} has more than {_MOST_DOTS} full stops in line {number}. Break it up.")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path.name} is not valid TOML: {error}.{_slip(text, str(error))}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path.name} is nested too deeply, or holds a number that is too long.") from None


def _slip(text: str, error: str) -> str:
    """What a word processor or a web page leaves in a line, which tomllib reports only as invalid."""
    at = re.search(r"\(at line (\d+)", error)
    line = text.split("\n")[int(at[1]) - 1] if at else ""
    return next((f" {advice}" for pattern, advice in _SLIPS.items() if re.search(pattern, line)), "")


def _record(table: dict[str, Any], kind: Any) -> Any:
    """Unlike a file that a program wrote, one that is typed has no unknown keys but slips."""
    known = [field.name for field in fields(kind)]
    for key in table:
        if key not in known:
            raise Fault(f"is not a key here. {_advice(key, known)}", key[:40])
    return convert(table, kind)


def _lesson(table: dict[str, Any], panels: Collection[str]) -> Lesson:
    lesson: Lesson = _record(table, Lesson)
    for title in lesson.panels:
        _check_name(title, panels, "panel", "panels")
    figures, kinds = None, {}
    if lesson.figures is not None:
        with inside("figures"):
            figures = _call(lesson.figures, MEASUREMENTS, "measurement", {})
        given = get_type_hints(_hints(MEASUREMENTS[figures[0]])["return"])
        kinds = {name: kind for name, kind in given.items() if kind is not Plots}
    _check_words(lesson, kinds)

    def cue(call: Call, *path: str | int) -> Call:
        early = path[0] == "before"
        with inside(*path):
            checked = _call(call, CUES, "cue", {} if early else kinds)
            if early and call[0] in NEED_A_REPLY:
                raise Fault(f"cannot be {call[0]!r}, which needs the reply. Move it to after")
        return checked

    return replace(
        lesson,
        figures=figures,
        before=tuple(cue(call, "before", index) for index, call in enumerate(lesson.before)),
        after=tuple(cue(call, "after", index) for index, call in enumerate(lesson.after)),
        buttons={label: cue(call, "buttons", label) for label, call in lesson.buttons.items()},
    )


def _check_words(lesson: Lesson, kinds: Kinds) -> None:
    _check_placeholders(lesson.result, kinds, "result")
    for name, cases in lesson.cases.items():
        _check_name(name, [figure for figure, kind in kinds.items() if get_args(kind)], "outcome", "cases")
        outcomes = get_args(kinds[name])
        for outcome, words in cases.items():
            _check_name(outcome, outcomes, "case", "cases", name)
            _check_placeholders(words, kinds, "cases", name, outcome)
        for outcome in outcomes:
            if outcome not in cases:
                raise Fault("is missing", "cases", name, outcome)
    for label, name in lesson.bars.items():
        _check_placeholders(label, kinds, "bars", label)
        _check_name(name, [figure for figure, kind in kinds.items() if kind is float], "probability", "bars", label)


def _check_placeholders(words: str, kinds: Kinds, *path: str) -> None:
    for name in PLACEHOLDER.findall(words):
        _check_name(name, kinds, "figure", *path)


def _call(call: Call, functions: Mapping[str, Callable[..., object]], noun: str, kinds: Kinds) -> Call:
    """The call with its arguments converted. One such as "{layer}" stands for that figure, and stays."""
    if not (call and isinstance(call[0], str)):
        raise mismatch(call, f"a list that starts with the name of a {noun}, in quotes")
    name, *arguments = call
    _check_name(name, functions, noun)
    wanted = {key: kind for key, kind in _hints(functions[name]).items() if key not in ("example", "return")}
    if len(arguments) != len(wanted):
        takes = ", ".join(wanted) or "nothing more"
        raise Fault(f"gives {name!r} {len(arguments)} after its name, and it takes {len(wanted)}: {takes}")
    checked = [name]
    for index, (argument, kind) in enumerate(zip(arguments, wanted.values(), strict=True), 1):
        if noun == "cue" and isinstance(argument, str) and (figure := PLACEHOLDER.fullmatch(argument)):
            _check_name(figure[1], kinds, "figure", index)
            if kinds[figure[1]] is not getattr(kind, "__origin__", kind):
                raise mismatch(argument, describe(kind), index)
            checked.append(argument)
        else:
            checked.append(convert(argument, kind, index))
    return checked


def _check_name(name: str, known: Collection[str], noun: str, *path: str | int) -> None:
    if name not in known:
        raise Fault(f"names no {noun} {name[:40]!r}. {_advice(name, known)}", *path)


def _advice(name: str, known: Iterable[str]) -> str:
    """A `Fault` adds the full stop."""
    names = {one.casefold(): one for one in known}
    if close := difflib.get_close_matches(name[:40].casefold(), names, 1, 0.75):
        return f"The nearest is {names[close[0]]!r}"
    return f"The choices are {', '.join(names.values())}" if names else "There are none at this point: see figures"


@cache
def _hints(function: Callable[..., object]) -> dict[str, Any]:
    return get_type_hints(function, include_extras=True)
