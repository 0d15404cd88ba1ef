"""Turns LaTeX as models write it into the subset that ziamath sets correctly, and refuses what is beyond the limits."""

import re

LONGEST_FORMULA = 2000
DEEPEST_FORMULA = 8

_MATRICES = ("matrix", "pmatrix", "bmatrix", "Bmatrix", "vmatrix", "Vmatrix", "smallmatrix", "array", "cases")
# Each environment's opening in ziamath. Unstarred `align` would add equation numbers that the model never wrote.
_OPENINGS = {
    **{name: rf"\begin{{{name}}}" for name in _MATRICES},
    **dict.fromkeys(("align", "aligned", "alignat", "alignedat", "flalign", "split"), r"\begin{align*}"),
    **dict.fromkeys(("gather", "gathered", "multline"), r"\begin{array}{c}"),
    **dict.fromkeys(("equation", "displaymath"), ""),
    "eqnarray": r"\begin{array}{rcl}",
    "dcases": r"\begin{cases}",
}
ENVIRONMENTS = tuple(_OPENINGS)

_ENVIRONMENT = re.compile(r"\\(begin|end)\s*\{(\w+)\*?\}(?:(?<=at\})\{\d\}|(?<=at\*\})\{\d\})?")
_NESTING = re.compile(r"(\{|\\(?:left|begin)(?![A-Za-z]))|(\}|\\(?:right|end)(?![A-Za-z]))|\\.", re.DOTALL)
# A macro can expand without end, and a comment would hide what follows it.
_REFUSED = re.compile(r"\\(?:[egx]?def|let|(?:re)?new(?:command|environment)|DeclareMathOperator)(?![A-Za-z])|(?<!\\)%")
_TEXT = re.compile(r"(\\(?:text[a-z]*|mbox)\s*\{)([^{}]*)")
# Outside text, a comma is followed by a space.
_THOUSANDS = re.compile(rf"({_TEXT.pattern})|(?<=\d),(?=\d{{3}}(?!\d))")
_REWRITES = (
    (r"(?<=\d)( ?)%", r"\1\\%"),
    (r"\\label\{[^{}]*\}|\\(?:nonumber|notag)\b", ""),
    (r"\\tag\*?\{([^{}]*)\}", r"\\qquad\\text{(\1)}"),
    (r"\\\\\[\s*-?[\d.]+\s*[a-z]{2}\s*\]", r"\\\\"),
    (r"\\\\\s*(?=\\end|$)", ""),
    # The converter drops a last row whose last cell is empty.
    (r"(?<!\\)&\s*(?=\\end|$)", r"&\\,"),
    # It also miscounts the rules of an array that has a frame.
    (r"(\\begin\{array\}\s*\{)[| ]*([^{}]*?)[| ]*\}\s*(?:\\hline\s*)*", r"\1\2}"),
    (r"\\not\s*=", r"\\neq "),
    (r"\\not\s*<", r"\\nless "),
    (r"\\not\s*>", r"\\ngtr "),
    (r"\\bmod(?![A-Za-z])", r"\\text{ mod }"),
    (r"\\pmod\s*(\{[^{}]*\}|\w)", r"\\;(\\text{mod }\1)"),
    # ziamath's own rewriting of this command cuts nested arguments in the wrong place.
    (r"\\binom(?=\{(?![^{}]*\}\{[^{}]*\}))", r"\\binom "),
)


class UnsupportedError(ValueError):
    """A formula that would not be set as it was meant."""


def normalised(latex: str) -> str:
    if len(latex) > LONGEST_FORMULA:
        raise UnsupportedError("too long")
    _check_nesting(latex)
    for pattern, replacement in _REWRITES:
        latex = re.sub(pattern, replacement, latex)
    if _REFUSED.search(latex):
        raise UnsupportedError("a macro or a comment")
    latex = _ENVIRONMENT.sub(_environment, _TEXT.sub(_text, latex))
    latex = _THOUSANDS.sub(lambda match: match[1] or "{,}", latex)
    if r"\begin" not in latex and re.search(r"(?<!\\)&\s*=", latex):
        return rf"\begin{{align*}}{latex}\end{{align*}}"
    return latex


def _check_nesting(latex: str) -> None:
    """The converter would close an open brace by itself, and draw a surplus one."""
    depth = 0
    for match in _NESTING.finditer(latex):
        depth += bool(match[1]) - bool(match[2])
        if not 0 <= depth <= DEEPEST_FORMULA:
            raise UnsupportedError("unbalanced, or nested too deeply")
    if depth:
        raise UnsupportedError("unbalanced")


def _environment(match: re.Match[str]) -> str:
    if match[2] not in _OPENINGS:
        raise UnsupportedError("an unknown environment")
    opening = _OPENINGS[match[2]]
    if match[1] == "begin" or not opening:
        return opening
    return opening[: opening.index("}") + 1].replace("begin", "end")


def _text(match: re.Match[str]) -> str:
    """The converter copies text into its XML as it is, escapes and angle brackets included."""
    if re.search(r"(?<!\\)\$", match[2]):
        raise UnsupportedError("a formula within text")
    return match[1] + re.sub(r"\\[$%&#_ ]|[<&]", lambda sign: f"&#{ord(sign[0][-1])};", match[2])
