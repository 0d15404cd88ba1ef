"""Emphasis, code spans, links and formulas, parsed by markdown-it and tied back to the source."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, image, link

from tokenglass.ui.richtext.blocks import LINE_BREAK, Mark, Run, Runs, Segment, verbatim
from tokenglass.ui.richtext.characters import displayable
from tokenglass.ui.richtext.emphasis import careful_emphasis, careful_escape
from tokenglass.ui.richtext.maths.formulas import formula_at, is_unfinished

_MARKS = {"strong": Mark.BOLD, "em": Mark.ITALIC, "s": Mark.STRUCK}
_MARKUP = re.compile(r"[*_~`\[\\&$<]|://")
_HTML_BREAK = re.compile(r"<br ?/?> *", re.IGNORECASE)
_WEB = re.compile(r"https?://[^\s/?#]", re.IGNORECASE)
_BARE_ADDRESS = re.compile(
    r"""(?<![A-Za-z0-9])https?://(?:[^\s<>"`()\u3000-\u303f\uff00-\uffef]|\([^\s<>"`()]*\))+(?<![.,;:!?'*\]])""",
    re.IGNORECASE,
)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A link that fails this is left as the text it was written as."""
        return _WEB.match(url) is not None


def _literal_image(state: StateInline, silent: bool) -> bool:
    """Without this rule an image would be read as an exclamation mark and a link."""
    start = state.pos
    if not image(state, True):
        return False
    if not silent:
        state.push("text", "", 0).content = state.src[start : state.pos]
    return True


def _measured_link(state: StateInline, silent: bool) -> bool:
    """A link's tokens do not say how long its hidden target was."""
    found = link(state, silent)
    if found and not silent:
        state.tokens[-1].meta["end"] = state.pos
    return found


def _formula(state: StateInline, silent: bool) -> bool:
    """One that is still being written is left as it is, up to the end of the text."""
    if state.src[state.pos] not in "$\\":
        return False
    text = state.src[: state.posMax]
    formula = formula_at(text, state.pos)
    if formula:
        source = formula.source
    elif is_unfinished(text, state.pos):
        source = text[state.pos :]
    elif text.startswith("$$", state.pos):
        source = "$$"  # Or else its second half could open a formula.
    else:
        return False
    if not silent:
        token = state.push("formula" if formula else "text", "", 0)
        token.content, token.meta["formula"] = source, formula
    state.pos += len(source)
    return True


def _break_in_cell(state: StateInline, silent: bool) -> bool:
    """A table's cell has no other way to break a line. Elsewhere, or alone, the tag is what is being talked about."""
    match = _HTML_BREAK.match(state.src, state.pos, state.posMax) if state.env["in_cell"] else None
    if not match or match[0] == state.src:
        return False
    if not silent:
        state.push("break", "", 0).markup = match[0]
    state.pos = match.end()
    return True


_PARSER = _Parser("zero").enable(["escape", "backticks", "strikethrough", "emphasis", "link", "image", "entity"])
_PARSER.inline.ruler.at("image", _literal_image)
_PARSER.inline.ruler.at("link", _measured_link)
_PARSER.inline.ruler.at("escape", careful_escape)
_PARSER.inline.ruler.at("emphasis", careful_emphasis)
_PARSER.inline.ruler.before("escape", "formula", _formula)
_PARSER.inline.ruler.push("break", _break_in_cell)


def parse_line(segment: Segment) -> Runs:
    return parse_inline([segment])[0] or ()


def parse_inline(segments: Sequence[Segment], *, in_cell: bool = False) -> list[Runs | None]:
    """Parse the lines of a paragraph, or the pieces of a cell, as one text, and give each its own runs.

    A formula that spans lines joins them: the first gets their runs, and the others None.
    """
    separator = "" if in_cell else "\n"
    text = separator.join(segment.text for segment in segments)
    if not _MARKUP.search(text):
        return [verbatim(segment) for segment in segments]
    lows = list(accumulate((len(segment.text) + len(separator) for segment in segments[:-1]), initial=0))
    own: list[list[Run]] = [[] for _ in segments]
    owners = list(range(len(segments)))
    for run in (part for whole in _runs(text, in_cell) for part in _with_bare_addresses(whole) if part.text):
        first, last = bisect_right(lows, run.start) - 1, bisect_right(lows, run.end - 1) - 1
        if run.formula or not run.verbatim:
            start, end = run.start + segments[first].start - lows[first], run.end + segments[last].start - lows[last]
            own[owners[first]].append(run._replace(start=start, end=end))
            owners[first : last + 1] = [owners[first]] * (last + 1 - first)
            continue
        for index in range(first, last + 1):
            start, end = max(run.start, lows[index]), min(run.end, lows[index] + len(segments[index].text))
            if start < end:
                shown, shift = run.text[start - run.start : end - run.start], segments[index].start - lows[index]
                own[owners[index]].append(Run(shown, start + shift, end + shift, run.marks, run.link))
    return [tuple(runs) if owners[index] == index else None for index, runs in enumerate(own)]


def _runs(text: str, in_cell: bool) -> Iterator[Run]:
    """Tokens carry no positions, but they come in order and each accounts for a known number of characters."""
    position = 0
    marks = [Mark.NONE]
    target = ""
    for token in _PARSER.inline.parse(text, _PARSER, {"in_cell": in_cell}, []):
        start = position
        if token.type == "text":
            position += len(token.content)
            yield Run(token.content, start, position, marks[-1], target)
        elif token.type == "text_special":
            position += len(token.markup)
            yield Run(re.sub("[\r\n]", " ", displayable(token.content)), start, position, marks[-1], target)
        elif token.type == "code_inline":
            start += len(token.markup)
            padding = int(not text.startswith(token.markup, start + len(token.content)))
            end = start + padding + len(token.content)
            position = end + padding + len(token.markup)
            yield Run(token.content, start + padding, end, marks[-1] | Mark.CODE, target)
        elif token.type == "link_open":
            position += 1
            target = str(token.attrs["href"])
        elif token.type == "link_close":
            position = token.meta["end"]
            target = ""
        elif token.type == "formula":
            position += len(token.content)
            shown = token.content.replace("\n", LINE_BREAK)
            yield Run(shown, start, position, marks[-1], target, formula=token.meta["formula"])
        elif token.type == "break":
            position += len(token.markup)
            yield Run(LINE_BREAK, start, position, marks[-1])
        elif token.nesting > 0:
            position += len(token.markup)
            marks.append(marks[-1] | _MARKS[token.tag])
        else:
            position += len(token.markup)
            marks.pop()


def _with_bare_addresses(run: Run) -> Iterator[Run]:
    done = 0
    if run.verbatim and not run.link and not run.formula and Mark.CODE not in run.marks:
        for match in _BARE_ADDRESS.finditer(run.text):
            if _WEB.match(match[0]):
                start, end = run.start + match.start(), run.start + match.end()
                yield Run(run.text[done : match.start()], run.start + done, start, run.marks)
                yield Run(match[0], start, end, run.marks, _PARSER.normalizeLink(match[0]))
                done = match.end()
    yield run._replace(text=run.text[done:], start=run.start + done)
