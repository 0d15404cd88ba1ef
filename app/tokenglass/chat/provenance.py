"""What made a reply, in words for a reader who does not have the app. Saved figures and exported pages both use it."""

from tokenglass.chat.conversation import Node
from tokenglass.chat.difference import describe_settings
from tokenglass.chat.reply import Reply
from tokenglass.model.changes import describe

MODEL, SETTINGS = "Model", "Settings"
CHANGED, LEFT_OUT, FORCED = "Changed model", "Left out of the prompt", "Forced"
INTERVENTIONS = (CHANGED, LEFT_OUT, FORCED)
"""The lines that say that a reply is not the real model's own answer to the chat above it."""

_QUOTED = 8


def reply_settings(node: Node, position: int | None = None) -> dict[str, str]:
    """A line of text under each heading. With a `position`, it tells of the reply only as far as that token."""
    reply = node.reply
    assert reply
    settings, options = [describe_settings(node)], reply.options
    if options.max_tokens:
        settings.append(f"up to {options.max_tokens:,} tokens")
    if options.ignore_eos:
        settings.append("end token ignored")
    lines = {
        MODEL: reply.model.label,
        SETTINGS: " · ".join(settings),
        CHANGED: describe(reply.changes) if position is None else str(reply.changes_at(position) or ""),
        LEFT_OUT: ", ".join(f"«{text}»" for text in reply.prompt.left_out),
        FORCED: _forced(reply, reply.length if position is None else position),
    }
    return {heading: text for heading, text in lines.items() if text}


def _forced(reply: Reply, position: int) -> str:
    """The stretches that the user chose in place of the sampler."""
    stretches: list[bytes] = []
    forced = {index for index in reply.forced() if len(reply.prompt.ids) + index <= position}
    for index in sorted(forced):
        before = stretches.pop() if index - 1 in forced else b""
        stretches.append(before + reply.records[index].chosen.piece)
    texts = [f"«{stretch.decode(errors='replace')}»" for stretch in stretches[:_QUOTED]]
    more = f" and {len(stretches) - _QUOTED:,} more" * (len(stretches) > _QUOTED)
    return f"{', '.join(texts)}{more}, chosen by the user and not by the model" if texts else ""
