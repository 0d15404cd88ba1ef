"""A chat's shown branch as Markdown, in which each message stays under its own heading and no text is live HTML."""

import re
from collections.abc import Iterator
from itertools import groupby

from markdown_it import MarkdownIt

from tokenglass.chat.attachment import in_fence
from tokenglass.chat.conversation import Conversation
from tokenglass.chat.reply import Reply, record_spans
from tokenglass.model.changes import describe
from tokenglass.storage.rows import UNTITLED

# The first reads a message as it will be once its HTML is escaped, and the second as any other program would.
_BLOCKS = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["reference", "inline"])
_READER = MarkdownIt("commonmark").enable("table")

_ESCAPE = "\0"  # Stands for a backslash of ours until the text's own have been escaped.
_CODE_SPAN = r"(`++)(?:(?:[^`\n]|\n(?!\s*\n)|(?!\1(?!`))`++)*+\1(?!`))?"
# A tag or a comment; an image, which a reader would fetch; a link's definition, which would reach other messages.
_LIVE = r"<(?=[A-Za-z/!?])|(?<=!)\[|\[(?=[^\[\]]*+\]:)"
# What a user typed is shown as typed, so it has no emphasis, links, entities or escapes either.
_MARKUP = r"\*(?! )|(?<=\S)\*|(?<![^\W_])_|\[|~(?=~)|&(?=#?\w++;)|\\(?=[^\w ]|_)"
_IN_REPLY = re.compile(rf"{_CODE_SPAN}|\\.|(?P<sign>{_LIVE})")
_IN_TYPED = re.compile(rf"{_CODE_SPAN}|(?P<sign>{_LIVE}|{_MARKUP})")


def markdown_text(conversation: Conversation) -> Iterator[str]:
    yield f"# {_line(conversation.title) or UNTITLED}\n"
    if conversation.settings.system.strip() and not conversation.raw:
        yield _section("System", conversation.settings.system, typed=True)
    for node in conversation.path():
        heading = node.role.capitalize() + (f" ({_author(node.reply)})" if node.reply else "")
        yield _section(heading, node.content, typed=node.role != "assistant")


def _author(reply: Reply) -> str:
    """The model, and whatever in the reply was not the real model's own doing."""
    records = vars(reply).get("records") or reply.unpack_records()
    # By their spans, since a token that is half a character has no text of its own.
    runs = groupby(zip(records, record_spans(records), strict=True), key=lambda pair: pair[0].forced)
    whole, spans = "".join(record.text for record in records), [[s for _, s in run] for by_user, run in runs if by_user]
    forced = [whole[run[0][0] : run[-1][1]] for run in spans]
    notes = [f"changed model: {describe(reply.changes)}"] if reply.changes else []
    notes += [f"without “{text}”" for text in reply.prompt.left_out]
    notes += [f"“{text.strip()}” chosen by the user" for text in forced]
    return "; ".join(map(_line, [reply.model.title, *notes]))


def _line(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#&])", r"\\\1", " ".join(text.split()).replace("\0", "\ufffd"))


def _section(heading: str, text: str, *, typed: bool) -> str:
    """Escaping can change what is code. A message that still does not keep to itself becomes one code block."""
    # CommonMark reads a NUL as U+FFFD too, and editors take a file with one for binary.
    text = re.sub(r"\r\n?", "\n", text.rstrip()).replace("\0", "\ufffd")
    escaped = _escaped(text, typed=typed)
    return f"\n## {heading}\n\n{escaped if _keeps_to_itself(escaped) else in_fence(text)}\n"


def _escaped(text: str, *, typed: bool) -> str:
    lines, code, closing = text.split("\n"), set[int](), []
    for block in _BLOCKS.parse(text + "\n"):
        start, end = block.map or (0, 0)
        if block.type in ("fence", "code_block"):
            code.update(range(start, end))
            if block.type == "fence" and end == len(lines) == start + 1 + block.content.count("\n"):
                # The reply was cut inside a code block, which may stand in a list or a quote.
                closing = [re.sub(r"[^\s>]", " ", lines[start].partition(block.markup)[0]) + block.markup]
        elif block.type == "heading_open" and (typed or block.markup in "-="):
            lines[end - 1] = lines[end - 1].replace(block.markup[0], _ESCAPE + block.markup[0], 1)
        elif block.type == "heading_open":  # The first two levels are the chat's own.
            lines[start] = lines[start].replace(block.markup, f"##{block.markup}"[:6], 1)
    signs, parts = _IN_TYPED if typed else _IN_REPLY, []
    for is_code, numbers in groupby(range(len(lines)), code.__contains__):
        part = "\n".join(lines[number] for number in numbers)
        parts.append(part if is_code else signs.sub(lambda found: "\\" * bool(found["sign"]) + found[0], part))
    return "\n".join(parts + closing).replace(_ESCAPE, "\\")


def _keeps_to_itself(text: str) -> bool:
    """Whether the next message's heading would be the only one of its rank, with nothing live before it."""
    defined: dict[str, object] = {}
    blocks = _READER.parse(f"{text}\n\n## Next\n", defined)
    kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
    ranked = [block for block in blocks if block.tag in ("h1", "h2")]
    is_live = bool(defined.get("references") or kinds & {"html_block", "html_inline", "image"})
    return not is_live and len(ranked) == 2 and ranked[1] is blocks[-1]
