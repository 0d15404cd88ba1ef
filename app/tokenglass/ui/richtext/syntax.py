"""Sorts code into a few colour roles with Pygments, a window of lines at a time."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from pygments.lexers import get_all_lexers, get_lexer_by_name
from pygments.token import Token

from tokenglass.ui.richtext.blocks import Run, Runs, Segment, verbatim
from tokenglass.ui.richtext.lines import Line

# The first match wins, so narrower types come first.
_ROLES = (
    (Token.Comment.Preproc, "keyword"),
    (Token.Comment.PreprocFile, "string"),
    (Token.Comment, "comment"),
    (Token.Keyword.Constant, "constant"),
    (Token.Keyword, "keyword"),
    (Token.Operator.Word, "keyword"),
    (Token.String, "string"),
    (Token.Number, "constant"),
    (Token.Name.Builtin, "constant"),
    (Token.Name.Constant, "constant"),
    (Token.Name.Attribute, "constant"),
    (Token.Name.Function, "name"),
    (Token.Name.Class, "name"),
    (Token.Name.Decorator, "name"),
    (Token.Name.Tag, "name"),
    (Token.Generic.Inserted, "string"),
    (Token.Generic.Deleted, "keyword"),
    (Token.Generic.Heading, "name"),
    (Token.Generic.Subheading, "name"),
    (Token.Generic.Prompt, "comment"),
)
_SELF_CLOSING = ('"""', "'''", "`")
_PAIRS = (("/*", "*/"), ("<!--", "-->"), ("<script", "</script"), ("<style", "</style"))
# Some lexers backtrack badly on minified code.
_LONGEST_COLOURED_LINE = 500
# Colour makes eight runs of a line. Past this far into a message, the garbage collector's walks over them are pauses.
_COLOURED_CHARACTERS = 50_000


def window_is_full(window: Sequence[Line], following: Line) -> bool:
    """Whether to start lexing afresh at `following`.

    Pygments cannot resume, so a long block is lexed in windows. They end where a fresh lexer will most likely agree:
    outside strings and comments, and for choice before an unindented line.
    """
    if not window:
        return False
    if len(window) >= 120 or following.start - window[0].start > 5000:
        return True
    unindented = following.text[:1] not in ("", " ", "\t", "}", ")", "]", "{")
    if len(window) < (8 if unindented else 30):
        return False
    text = "\n".join(line.text for line in window)
    return all(text.count(quote) % 2 == 0 for quote in _SELF_CLOSING) and all(
        text.rfind(opening) <= text.rfind(closing) for opening, closing in _PAIRS
    )


def colour(window: Sequence[Line], language: str) -> list[Runs]:
    """The runs of each line."""
    lexer = _lexer(language.lower()) if language and window and window[0].start < _COLOURED_CHARACTERS else None
    if lexer is not None and all(len(line.text) <= _LONGEST_COLOURED_LINE for line in window):
        text = "".join(line.text + "\n" for line in window)
        tokens = [(_role(kind), value) for _, kind, value in lexer.get_tokens_unprocessed(text)]
        # A few lexers drop or rewrite text. Colour is not worth that.
        if "".join(value for _, value in tokens) == text:
            return _by_line(tokens, window)
    return [verbatim(Segment(line.start, line.text)) for line in window]


def _by_line(tokens: list[tuple[str, str]], window: Sequence[Line]) -> list[Runs]:
    lines: list[list[Run]] = [[]]
    for role, value in tokens:
        for index, part in enumerate(value.split("\n")):
            if index:
                lines.append([])
            if not part:
                continue
            runs = lines[-1]
            if runs and runs[-1].syntax == role:
                runs[-1] = Run(runs[-1].text + part, runs[-1].start, runs[-1].end + len(part), syntax=role)
            else:
                start = runs[-1].end if runs else window[len(lines) - 1].start
                runs.append(Run(part, start, start + len(part), syntax=role))
    return [tuple(runs) for runs in lines[:-1]]


@lru_cache(maxsize=64)
def _lexer(language: str) -> Any:
    # For a name that it does not know, Pygments would search every installed package for plug-ins.
    if not any(language in aliases for _, aliases, _, _ in get_all_lexers(plugins=False)):
        return None
    # PHP's lexer otherwise waits for an opening tag, which only the first window has.
    return get_lexer_by_name(language, startinline=True)


@lru_cache(maxsize=256)
def _role(kind: Any) -> str:
    return next((role for parent, role in _ROLES if kind in parent), "")
