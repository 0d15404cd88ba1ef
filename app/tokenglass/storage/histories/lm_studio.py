"""Reads LM Studio's *.conversation.json: a list of turns, each with its versions."""

from pathlib import PurePosixPath
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from tokenglass.storage.histories.sources import Source
from tokenglass.storage.histories.tree import FILE, IMAGE, OTHER, TOOL_CALL, Entry, ForeignChat, Key, Stamp, seconds
from tokenglass.validation import convert, whole


class Part(Struct, rename="camel"):
    type: str = "text"
    text: str = ""
    file_type: str = ""


class Style(Struct):
    type: str = ""


class Step(Struct, rename="camel"):
    type: str = ""
    content: list[Part] = []
    style: Style = field(default_factory=Style)
    role_override: str = ""


class Version(Struct):
    role: str
    content: list[Part] = []
    steps: list[Step] = []


class Turn(Struct, rename="camel"):
    versions: Annotated[list[Version], Meta(min_length=1, description="a list with at least one version")]
    currently_selected: int = 0


class Setting(Struct):
    key: str
    value: Any = None


class Config(Struct):
    fields: list[Setting] = []


class Chat(Struct, rename="camel"):
    messages: list[Any]
    name: str = ""
    pinned: bool = False
    created_at: Stamp = None
    user_last_messaged_at: Stamp = None
    assistant_last_messaged_at: Stamp = None
    system_prompt: str = ""
    per_chat_prediction_config: Config = field(default_factory=Config)


def recognises(record: dict[str, Any]) -> bool:
    turns = record.get("messages")
    return isinstance(turns, list) and (
        "perChatPredictionConfig" in record or any(isinstance(turn, dict) and "versions" in turn for turn in turns)
    )


def read(value: Any, source: Source) -> ForeignChat:
    chat = convert(value, Chat)
    entries: list[Entry] = []
    current: Key | None = None
    for index, item in enumerate(chat.messages):
        turn, first = convert(item, Turn, "messages", index), len(entries)
        convert(turn.currently_selected, whole(0, len(turn.versions) - 1), "messages", index, "currentlySelected")
        entries += [_entry(first + number, current, version) for number, version in enumerate(turn.versions)]
        current = first + turn.currently_selected
    settings = {setting.key: setting.value for setting in chat.per_chat_prediction_config.fields}
    system = convert(settings.get("llm.prediction.systemPrompt") or chat.system_prompt, str, "the system prompt")
    return ForeignChat(
        [PurePosixPath(source.name).name, chat.created_at],  # A chat has no ID but its file's name.
        chat.name,
        entries,
        current,
        system=system,
        created=chat.created_at,
        updated=max(seconds(chat.user_last_messaged_at) or 0, seconds(chat.assistant_last_messaged_at) or 0),
        pinned=chat.pinned,
    )


def _entry(key: int, parent: Key | None, version: Version) -> Entry:
    entry = Entry(key, parent, version.role)
    texts: list[str] = []
    thoughts: list[str] = []
    for step in [Step("contentBlock", version.content), *version.steps]:
        if step.type != "contentBlock" or "tool" in (version.role, step.role_override):
            continue
        (thoughts if step.style.type == "thinking" else texts).append("".join(part.text for part in step.content))
        for part in step.content:
            if part.type == "file":
                entry.left_out.append(IMAGE if part.file_type == "image" else FILE)
            elif part.type not in ("text", "toolCallResult"):
                entry.left_out.append(TOOL_CALL if part.type == "toolCallRequest" else OTHER)
    entry.text, entry.reasoning = "\n\n".join(filter(None, texts)), "\n\n".join(thoughts)
    return entry
