"""The text of a web page, as a reader sees it: paragraphs, lists, tables by row, and code with its lines."""

import re
from collections.abc import Iterator
from typing import Any

from justhtml import JustHTML

from tokenglass.documents.document import Document
from tokenglass.errors import InputError

_UNSEEN_NAMES = """
    #comment !doctype head iframe noscript script select style svg template annotation
"""
_UNSEEN = frozenset(_UNSEEN_NAMES.split())
_BLOCK_NAMES = """
    address article aside blockquote caption dd details div dl dt fieldset figcaption figure footer form h1 h2 h3 h4
    h5 h6 header hr legend main nav p section summary table tbody tfoot thead
"""
_BLOCKS = frozenset(_BLOCK_NAMES.split())
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
# XHTML closes these so. HTML does not, and would hide the rest of the page in them.
_SELF_CLOSED = re.compile(r"<(?:title|script|style|iframe|textarea)(?:\s[^<>]*)?/>")
_SPACES = re.compile(r"[ \t\n\r\f\xa0]+")


def parse(data: bytes, name: str) -> Document:
    try:
        return Document(name, visible_text(_SELF_CLOSED.sub("", data.decode())))
    except RecursionError as error:
        raise InputError(f"{name} is nested too deeply to read. Print it to PDF, and attach that.") from error


def visible_text(html: str) -> str:
    # Nothing is ever shown or run as HTML, so there is nothing to sanitise.
    return "\n\n".join(_paragraphs(JustHTML(html, sanitize=False).root))


class _Block(str):
    """Text that stands as a paragraph of its own. An empty one only ends the paragraph before it."""


def _paragraphs(node: Any) -> Iterator[str]:
    running: list[str] = []
    for piece in (*(piece for child in node.children or () for piece in _pieces(child)), _Block()):
        if not isinstance(piece, _Block):
            running.append(piece)
            continue
        lines = (_SPACES.sub(" ", line).strip() for line in "".join(running).split("\n"))
        yield from filter(str.strip, ("\n".join(lines).strip(), piece))
        running = []


def _pieces(node: Any) -> Iterator[str]:
    if node.name == "#text":
        yield _SPACES.sub(" ", node.data)
    elif _is_hidden(node):
        return
    elif node.name == "br":
        yield "\n"
    elif node.name == "pre":
        yield _Block("".join(_verbatim(node)).strip("\n"))
    elif node.name in ("ul", "ol"):
        yield _Block("\n".join(_items(node)))
    elif node.name in ("tbody", "thead", "tfoot"):
        yield _Block("\n".join(filter(None, map(_row, _seen_children(node)))))
    elif node.name == "sup":  # Joined to its base, the 2 of 10² would make a hundred and two.
        raised = " ".join(_paragraphs(node))
        yield f"^{raised}" if raised.lstrip("-−+").isdecimal() else raised
    else:
        edge = [_Block()] if node.name in _BLOCKS or node.name == "li" else []
        yield from edge
        for child in node.children or ():
            yield from _pieces(child)
        yield from edge


def _is_hidden(node: Any) -> bool:
    if node.name in _UNSEEN:
        return True
    attributes = getattr(node, "attrs", None) or {}
    return "hidden" in attributes or bool(_HIDDEN.search(attributes.get("style") or ""))


def _seen_children(node: Any) -> list[Any]:
    return [child for child in node.children if child.name != "#text" and not _is_hidden(child)]


def _verbatim(node: Any) -> Iterator[str]:
    for child in node.children or ():
        if child.name in ("#text", "br"):
            yield "\n" if child.name == "br" else child.data
        elif not _is_hidden(child):
            yield from _verbatim(child)


def _items(node: Any) -> Iterator[str]:
    start = node.attrs.get("start") or ""
    number = int(start) if re.fullmatch("[0-9]{1,9}", start) else 1
    for child in node.children:
        if child.name != "li":
            if stray := "".join(_pieces(child)).strip():
                yield stray
        elif not _is_hidden(child) and (text := "\n".join(_paragraphs(child))):
            yield (f"{number}. " if node.name == "ol" else "- ") + text.replace("\n", "\n  ")
            number += 1


def _row(node: Any) -> str:
    cells = [" ".join(_paragraphs(cell)) for cell in _seen_children(node)]
    return " | ".join(cells) if any(cells) else ""
