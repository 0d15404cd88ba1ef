"""Where a figure's numbers came from: the prompt, the model and the settings, as the lines of its caption."""

from collections.abc import Mapping

from tokenglass.chat.conversation import Node
from tokenglass.chat.provenance import CHANGED, MODEL, SETTINGS, reply_settings
from tokenglass.model.changes import UNCHANGED, Changes
from tokenglass.model.loaded import ModelInfo
from tokenglass.text.pieces import piece_text
from tokenglass.text.prompt import Prompt
from tokenglass.ui.panels.subject import Subject
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.wording import counted

Origin = Mapping[str, str]
"""A line of text under each heading. An empty line is left out, and a very long one loses its middle."""

WRITTEN = "Reply so far"
AS_TYPED = "Read as it is, with no chat template. Nothing was sampled."


def of_texts(
    model: ModelInfo | None, texts: Origin, settings: str = AS_TYPED, changes: Changes = UNCHANGED
) -> dict[str, str]:
    """For a panel's own `texts`, such as `{"Prompt": "The cat sat"}`."""
    return {**texts, MODEL: model.label if model else "", SETTINGS: settings, CHANGED: str(changes or "")}


def of_focus(focus: Focus | None) -> dict[str, str]:
    """For a token or a phrase of the chat."""
    if focus is None:
        return {}
    return _of_reply(focus.node, focus.position + focus.length - 1) | {CHANGED: str(focus.changes or "")}


def of_subject(workspace: Workspace, subject: Subject | None) -> dict[str, str]:
    """For the subject whose numbers are on show: a typed sentence, or a token of the chat."""
    if subject is None:
        return {}
    if subject.typed:
        return of_texts(subject.made_by, {"Prompt": piece_text(b"".join(subject.pieces))}, changes=subject.changes)
    # Two replies can have the same tokens, so the one in focus is tried first.
    for node in filter(None, (workspace.selection.node, *workspace.session.conversation.path())):
        reply = node.reply
        if reply and reply.model == subject.made_by and tuple(reply.context(len(subject.ids))) == subject.ids:
            return _of_reply(node, subject.position) | {CHANGED: str(subject.changes or "")}
    context = piece_text(b"".join(subject.pieces[: subject.position + 1]))
    return of_texts(subject.made_by, {"Prompt": context}, "", subject.changes)


def _of_reply(node: Node, position: int) -> dict[str, str]:
    reply = node.reply
    assert reply
    written = piece_text(b"".join(reply.pieces()[len(reply.prompt.ids) : position + 1]))
    return {**_of_prompt(reply.prompt), WRITTEN: written, **reply_settings(node, position)}


def _of_prompt(prompt: Prompt) -> dict[str, str]:
    """From the reply's own record, since messages can be deleted and the system message changed."""
    messages = [segment.text for segment in prompt.segments if segment.origin in ("message", "reply")]
    size = counted(len(prompt.ids), "token")
    if prompt.raw or not messages:
        return {"Prompt": prompt.text, "Context": size + ", with no chat template" * prompt.raw}
    earlier = f" and {counted(len(messages) - 1, 'earlier message')}" * (len(messages) > 1)
    context = f"{size}, with the chat template{earlier}"
    return {"Earlier": " / ".join(messages[:-1]), "Prompt": messages[-1], "Context": context}
