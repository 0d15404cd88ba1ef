"""What the app remembers between launches, apart from the chats."""

import contextlib
from dataclasses import asdict, dataclass, field, fields
from typing import Annotated, Any

from msgspec import Meta

from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.runtime import is_device_name
from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.library.folder import PRECISIONS
from tokenglass.model.loading import MIN_CONTEXT
from tokenglass.storage.server_settings import ServerSettings
from tokenglass.storage.settings_file import read_settings, settings_path, write_settings
from tokenglass.validation import convert

_Base64 = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9+/]*={0,2}\Z")]


@dataclass
class Preferences:
    """The values in settings.json. Each is read as its type says, and must pass the test `usable` if it has one.

    `geometry` and `layout` are Qt's own. `defaults` is what a new chat starts with. `model`, `precision`, `device`
    and `context_limit` are those that last loaded. `announced_model` is the recommended one that the user has been told
    of.
    """

    scheme: Annotated[str, Meta(pattern=r"\A(system|light|dark)\Z")] = "system"
    zoom: Annotated[float, Meta(ge=0.8, le=2)] = 1.0
    geometry: _Base64 = ""
    layout: _Base64 = ""
    last_chat: str | None = field(default=None, metadata={"usable": str.isprintable})
    token_view: bool = False
    tour_offered: bool = False
    announced_model: str = ""
    defaults: ChatSettings = field(default_factory=ChatSettings)
    presets: dict[str, ChatSettings] = field(default_factory=dict)
    model: Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")] | None = None
    precision: str = field(default="int8", metadata={"usable": lambda name: name in PRECISIONS})
    device: str = field(default="auto", metadata={"usable": is_device_name})
    context_limit: Annotated[int, Meta(ge=MIN_CONTEXT)] | None = None
    embedding_offered: bool = False
    serving: bool = False
    server: ServerSettings = field(default_factory=ServerSettings)


def last_model() -> dict[str, Any]:
    """What was saved of the model that last loaded, and how. A damaged file is left for `load_preferences`."""
    try:
        saved = read_json_object(settings_path())
    except InputError:
        return {}
    return _usable({name: saved.get(name) for name in ("model", "precision", "device", "context_limit")}, [])


def load_preferences() -> tuple[Preferences, str | None]:
    """Never raises. A value that cannot be used takes its default, and the message names it."""
    saved, message = read_settings()
    saved = {name: value for name, value in saved.items() if value is not None}
    bad: list[str] = []
    preferences = Preferences(**_usable(saved | {"defaults": None, "presets": None}, bad))
    preferences.defaults = _chat_settings(saved.get("defaults", {}), "defaults", bad)
    for name, value in _entries(saved.get("presets", {}), "presets", bad).items():
        preferences.presets[name] = _chat_settings(value, f"presets.{name}", bad)
    if bad:
        message = f"Some values in {settings_path()} cannot be used and are back at their defaults: {', '.join(bad)}."
    return preferences, message


def save_preferences(preferences: Preferences) -> None:
    """Raises `TokenglassError`. It waits for the disk, so the window calls it in another thread, on a copy."""
    presets = {name: preset.to_json() for name, preset in preferences.presets.items()}
    write_settings(asdict(preferences) | {"defaults": preferences.defaults.to_json(), "presets": presets})


def _usable(saved: dict[str, Any], bad: list[str]) -> dict[str, Any]:
    """The saved fields of `Preferences`, each converted alone. The names of those that fail are added to `bad`."""
    values = {}
    for declared in fields(Preferences):
        if (value := saved.get(declared.name)) is not None:
            with contextlib.suppress(InputError):
                value = convert(value, declared.type)
                if "usable" not in declared.metadata or declared.metadata["usable"](value):
                    values[declared.name] = value
            if declared.name not in values:
                bad.append(declared.name)
    return values


def _chat_settings(value: Any, where: str, bad: list[str]) -> ChatSettings:
    """Each field is tried alone, so that one bad number does not cost the user a long system message."""

    def usable(name: str, settings: dict[str, Any]) -> bool:
        try:
            ChatSettings.from_json(settings)
        except InputError:
            bad.append(f"{where}.{name}")
            return False
        return True

    given = {name: item for name, item in _entries(value, where, bad).items() if item is not None}
    sampling = _entries(given.pop("sampling", {}), f"{where}.sampling", bad)
    sampling = {name: item for name, item in sampling.items() if usable(f"sampling.{name}", {"sampling": {name: item}})}
    given = {name: item for name, item in given.items() if usable(name, {name: item})}
    return ChatSettings.from_json(given | {"sampling": sampling})


def _entries(value: Any, where: str, bad: list[str]) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    bad.append(where)
    return {}
