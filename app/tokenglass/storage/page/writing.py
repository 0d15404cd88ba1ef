"""Fills the page's template. Text is escaped and made legible as it goes in, and the page may load nothing."""

import base64
import hashlib
import re
import time
import tomllib
from collections.abc import Iterator

from jinja2 import Environment, StrictUndefined

from tokenglass.chat.conversation import Conversation
from tokenglass.chat.provenance import INTERVENTIONS
from tokenglass.folders import resource_text
from tokenglass.progress import counted
from tokenglass.storage.page.messages import entries
from tokenglass.storage.page.tokens import TINTS
from tokenglass.storage.rows import UNTITLED
from tokenglass.text.legible import legible

_ATTACHMENT_CHARACTERS = 10_000


def page_text(conversation: Conversation) -> Iterator[str]:
    """The page of a chat's shown branch, in small parts."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=_as_text, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["counted"] = counted
    style, script = _style(), resource_text("page/page.js")
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    replies = [node.reply for node in conversation.path() if node.reply]
    return environment.from_string(resource_text("page/page.html")).generate(
        chat=conversation,
        title=" ".join(conversation.title.split()) or UNTITLED,
        date=time.strftime("%Y-%m-%d", time.localtime(conversation.updated)),
        models=list(dict.fromkeys(reply.model.title for reply in replies)),
        entries=entries(conversation),
        interventions=INTERVENTIONS,
        attachment_characters=_ATTACHMENT_CHARACTERS,
        policy=policy,
        style=style,
        script=script,
    )


def _as_text(value: object) -> object:
    is_text = isinstance(value, str) and not hasattr(value, "__html__")
    return legible(str(value).replace("\r\n", "\n")) if is_text else value


def _style() -> str:
    """The style sheet, with the window's own colours, so that each means the same in both."""
    sheet = resource_text("page/page.css")
    used = sorted(set(re.findall(r"var\(--(\w+)\)", sheet)))

    def colours(scheme: str) -> str:
        theme = tomllib.loads(resource_text(f"themes/{scheme}.toml"))
        return "".join(f"--{name}:{theme[name]};" for name in used if name in theme)

    tints = "".join(f".t{tint}{{--doubt:{tint / (TINTS - 1):.2f}}}" for tint in range(TINTS))
    dark = f"@media screen and (prefers-color-scheme:dark){{:root{{color-scheme:dark;{colours('dark')}}}}}"
    return f":root{{{colours('light')}}}\n{dark}\n{tints}\n{sheet}"


def _digest(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
