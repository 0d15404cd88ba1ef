"""Finds the formulas in a text, and tells them from prices, shell variables and escaped brackets."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tokenglass.ui.richtext.maths.latex import ENVIRONMENTS

_OPENING = re.compile(rf"\$\$?|\\[(\[]|\\begin\{{(?:{'|'.join(ENVIRONMENTS)})\*?\}}")
_CLOSINGS = {"$$": "$$", "$": "$", r"\(": r"\)", r"\[": r"\]"}
# What hides an opening: an escaped character, or a code span.
_OPENING_OR_HIDDEN = re.compile(rf"(?P<opening>{_OPENING.pattern})|\\.|(`+)(?!`).*?(?<!`)\2(?!`)|`+")
_SIGN = re.compile(r"\\[A-Za-z]|[=^_≈≠≤≥]")
_OPERATOR = re.compile(r"[+*/<>×÷]| - ")
_WORD = re.compile(r"\s[^\W\d_]{2,}|[^\W\d_]{3,}\s|[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]|[,;.]\s+\d+$")
_NUMBERS = re.compile(r"[-\d.,\s]+")
# A formula does not break off like this, but the text between two prices or variables does.
_DANGLING = re.compile(r"(?<![\^\\])[-+*/=(\[{,;:<>&\"]$|^[,;:.)\]\"?]|\*\*|^\{\w+\}\W|^\([A-Z_]{2,}\)")
_AFTER_A_DOLLAR = re.compile(r"(?!(?:th|st|nd|rd|s)\b)[A-Za-z0-9{($]|_[A-Za-z]")
# How many characters at either side of an opening decide what it is. A line may hold a thousand openings.
_CONTEXT = 80


class Formula(NamedTuple):
    """A formula as it was written, and the LaTeX between its delimiters."""

    source: str
    latex: str
    display: bool


def formula_at(text: str, start: int) -> Formula | None:
    """The whole formula that opens at `start`, if one does."""
    opening = _OPENING.match(text, start)
    if not opening or (end := _end(text, opening)) is None:
        return None
    source, delimiter = text[start:end], opening[0]
    if delimiter not in _CLOSINGS:
        return Formula(source, source, display=True)
    latex = source[len(delimiter) : -len(delimiter)]
    if not latex.strip() or "`" in latex:
        return None
    if delimiter == "$":
        plausible = _between_dollars(latex, text[max(0, start - 1) : start], text[end : end + 3])
    elif delimiter == r"\(":
        plausible = not _is_prose(latex) or _OPERATOR.search(latex) is not None
    elif "\n" in latex:
        plausible = True
    elif delimiter == "$$":
        plausible = not _is_prose(latex) and any(map(str.isalnum, latex))
    else:
        # Markdown's writers also escape the brackets of a citation or a remark this way.
        plausible = bool(_SIGN.search(latex) or _OPERATOR.search(latex) or (latex[0] == " " and not _is_prose(latex)))
    return Formula(source, latex.strip(), delimiter in ("$$", r"\[")) if plausible else None


def formula_spans(text: str) -> Iterator[tuple[int, int]]:
    for opening, formula in _openings(text):
        if formula:
            yield opening.start(), opening.start() + len(formula.source)


def awaited_closing(line: str) -> str:
    """What will close a formula that the line leaves open for the following lines, or else nothing."""
    for opening, formula in _openings(line):
        if not formula and is_unfinished(line, opening.start()):
            return _closing(opening[0])
    return ""


def is_unfinished(text: str, start: int) -> bool:
    """Whether a displayed formula opens at `start` and is not closed."""
    opening = _OPENING.match(text, start)
    if not opening or opening[0] in ("$", r"\(") or text.find(_closing(opening[0]), opening.end()) >= 0:
        return False
    before = text[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
    after = text[opening.end() : opening.end() + _CONTEXT].partition("\n")[0]
    if opening[0] not in _CLOSINGS:
        return not before.strip() or not _is_prose(after)
    # Dollar signs also rate restaurants.
    return bool(_SIGN.search(after)) or (not after.strip() and (opening[0] != "$$" or not before.strip()))


def _openings(text: str) -> Iterator[tuple[re.Match[str], Formula | None]]:
    position = 0
    while match := _OPENING_OR_HIDDEN.search(text, position):
        position = match.end()
        if match["opening"]:
            formula = formula_at(text, match.start())
            position = match.start() + len(formula.source) if formula else position
            yield match, formula


def _closing(opening: str) -> str:
    return _CLOSINGS.get(opening) or opening.replace("begin", "end", 1)


def _end(text: str, opening: re.Match[str]) -> int | None:
    closing, depth = _closing(opening[0]), 1
    marks = re.compile(rf"{re.escape(closing)}|{re.escape(opening[0])}|\\.", re.DOTALL)
    for mark in marks.finditer(text, opening.end()):
        if mark[0] == closing:
            depth -= 1
        elif mark[0] == opening[0]:
            if opening[0] in _CLOSINGS:
                return None  # Only environments nest.
            depth += 1
        if not depth:
            return mark.end()
    return None


def _is_prose(latex: str) -> bool:
    return not _SIGN.search(latex) and _WORD.search(latex) is not None


def _between_dollars(latex: str, before: str, after: str) -> bool:
    """Whether two single dollar signs hold a formula."""
    bare = latex.strip()
    if (before.isascii() and before.isalnum()) or before == "$" or _AFTER_A_DOLLAR.match(after):
        return False
    if ("\n" in latex and r"\begin" not in latex) or _DANGLING.search(bare) or _is_prose(bare):
        return False
    if bare == latex:
        return True
    # Some models pad both ends. A price may have a space after its sign too, and then so has the next one.
    padded = latex[0].isspace() and latex[-1].isspace()
    price = bare[0].isdigit() and (_NUMBERS.fullmatch(bare) or after.strip()[:1].isdigit())
    return padded and not price
