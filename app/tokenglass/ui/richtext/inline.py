"""Emphasis, code spans and links, parsed by markdown-it and tied back to the source."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, image, link

from tokenglass.ui.richtext.blocks import Mark, Run, Runs, Segment, verbatim
from tokenglass.ui.richtext.characters import displayable

_MARKS = {"strong": Mark.BOLD, "em": Mark.ITALIC, "s": Mark.STRUCK}
_MARKUP = re.compile(r"[*_~`\[\\&]|://")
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


_PARSER = _Parser("zero").enable(["escape", "backticks", "strikethrough", "emphasis", "link", "image", "entity"])
_PARSER.inline.ruler.at("image", _literal_image)
_PARSER.inline.ruler.at("link", _measured_link)


def parse_inline(segments: Sequence[Segment], separator: str = "\n") -> list[Runs]:
    """Parse the segments as one text, so that emphasis may span them, and give each its own runs."""
    text = separator.join(segment.text for segment in segments)
    if not _MARKUP.search(text):
        return [verbatim(segment) for segment in segments]
    runs = [part for run in _runs(text) for part in _with_bare_addresses(run)]
    result = []
    low = 0
    for segment in segments:
        high = low + len(segment.text)
        shift = segment.start - low
        own = []
        for run in runs:
            start, end = max(run.start, low), min(run.end, high)
            if start < end and (run.verbatim or start == run.start):
                shown = run.text[start - run.start : end - run.start] if run.verbatim else run.text
                end += not run.verbatim and run.end > high  # An escape that goes on in the next segment.
                own.append(Run(shown, start + shift, end + shift, run.marks, run.link))
        result.append(tuple(own))
        low = high + len(separator)
    return result


def _runs(text: str) -> Iterator[Run]:
    """Tokens carry no positions, but they come in order and each accounts for a known number of characters."""
    position = 0
    marks = [Mark.NONE]
    target = ""
    for token in _PARSER.inline.parse(text, _PARSER, {}, []):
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
        elif token.type == "hardbreak":
            position += 2
        elif token.nesting > 0:
            position += len(token.markup)
            marks.append(marks[-1] | _MARKS[token.tag])
        else:
            position += len(token.markup)
            marks.pop()


def _with_bare_addresses(run: Run) -> Iterator[Run]:
    done = 0
    if run.verbatim and not run.link and Mark.CODE not in run.marks:
        for match in _BARE_ADDRESS.finditer(run.text):
            if _WEB.match(match[0]):
                start, end = run.start + match.start(), run.start + match.end()
                yield Run(run.text[done : match.start()], run.start + done, start, run.marks)
                yield Run(match[0], start, end, run.marks, _PARSER.normalizeLink(match[0]))
                done = match.end()
    yield run._replace(text=run.text[done:], start=run.start + done)
