"""Typesets one formula with ziamath. That takes tens of milliseconds, and its import hundreds."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from xml.etree import ElementTree

from tokenglass.ui.richtext.maths.latex import UnsupportedError, normalised

# ziamath's default size, from which it also takes its smallest script size.
UNITS_PER_EM = 24
# In ems. A bracket is assembled from pieces, however tall it has to be.
_LARGEST_LENGTH, _TALLEST = 100, 60
# A few seconds at most, for which the formulas after it wait.
_MOST_WORK = 6000
_SIGNS, _BEFORE_A_SIGN = set("−+±"), set("=<>≤≥≠≈→,([×⋅·")
_RULE = 0.05 * UNITS_PER_EM


@dataclass(frozen=True, eq=False)
class Picture:
    """A typeset formula in black. The SVG's origin is on the baseline, and the other lengths are in ems."""

    svg: bytes
    left: float
    width: float
    ascent: float
    descent: float


def typeset(latex: str, *, display: bool) -> Picture | None:
    """None if the formula is faulty, beyond the limits, or has something that would be drawn wrongly."""
    try:
        return _typeset(normalised(latex), display)
    except Exception:  # ziamath and its converter raise a dozen unrelated kinds for bad input.
        return None


def _typeset(latex: str, display: bool) -> Picture:
    # It finds its font by a deprecated call, which must not fail where warnings are errors.
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="zia(math|font)")
    from ziamath.config import config
    from ziamath.tex import tex2mml
    from ziamath.zmath import Math

    # QtSvg silently leaves out glyphs that are defined as SVG 2 symbols.
    config.svg2 = False
    mathml = ElementTree.fromstring(tex2mml(latex, inline=not display))
    if _work(mathml) > _MOST_WORK:
        raise UnsupportedError("too much work")
    for element in mathml.iter():
        _prepare(element)
    formula = Math(mathml, size=UNITS_PER_EM)
    for node in _nodes(formula.node):
        if getattr(node, "mtag", "") == "mtable":
            _add_rules(node)
        elif hasattr(node, "glyph") and node.glyph.index == 0:
            raise UnsupportedError("a character that the font lacks")
    box = formula.node.bbox
    left, right, bottom, top = (edge / UNITS_PER_EM for edge in (box.xmin, box.xmax, box.ymin, box.ymax))
    if right <= left or not 0 < top - bottom <= _TALLEST:
        raise UnsupportedError("empty, or too tall")
    return Picture(formula.svg().encode(), left, right - left, top, -bottom)


def _prepare(element: ElementTree.Element) -> None:
    # The converter passes an unknown command on as a name.
    if re.search(r"\\.", element.text or ""):
        raise UnsupportedError("an unknown command")
    # A formula takes the colour of its text, which can be read in either theme.
    for name, neutral in (("mathcolor", "black"), ("mathbackground", "none")):
        if name in element.attrib:
            element.set(name, neutral)
    if any(float(number) > _LARGEST_LENGTH for number in re.findall(r"\d+\.?\d*", " ".join(element.attrib.values()))):
        raise UnsupportedError("too large")
    for before, sign in pairwise(element):
        # ziamath spaces every sign within a row as a subtraction or an addition.
        if sign.text in _SIGNS and before.text in _BEFORE_A_SIGN:
            sign.set("form", "prefix")
    if element.tag.endswith("mtable") and "displaystyle" not in element.attrib:
        element.attrib.setdefault("columnspacing", "0.9em")


def _work(element: ElementTree.Element) -> int:
    """How many nodes ziamath will lay out. It lays each row out twice, so nesting costs exponentially."""
    inner = sum(map(_work, element))
    return 1 + (2 * inner if element.tag.endswith(("mrow", "mtd")) else inner)


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    for child in list(getattr(node, "nodes", ())):
        yield from _nodes(child)


def _add_rules(table: Any) -> None:
    """ziamath leaves out an array's rules, such as the bar of an augmented matrix or the line above a sum."""
    from ziamath.drawable import HLine, VLine

    cells = iter(zip(table.nodes, table.nodexy, strict=True))
    rows = [[next(cells) for _ in row] for row in table.element]
    box = table.bbox
    for column, line in enumerate(table.element.get("columnlines", "").split()):
        pairs = [row[column : column + 2] for row in rows if len(row) > column + 1]
        if line != "none" and pairs:
            left = max(x + cell.bbox.xmax for (cell, (x, _)), _ in pairs)
            right = min(x for _, (_, (x, _)) in pairs)
            table.nodes.append(VLine(box.ymax - box.ymin, _RULE))
            table.nodexy.append(((left + right) / 2, -box.ymax))
    for above, below, line in zip(rows, rows[1:], table.element.get("rowlines", "").split(), strict=False):
        if line != "none":
            top = max(y - cell.bbox.ymin for cell, (_, y) in above)
            bottom = min(y - cell.bbox.ymax for cell, (_, y) in below)
            table.nodes.append(HLine(box.xmax, _RULE))
            table.nodexy.append((0, (top + bottom - _RULE) / 2))
