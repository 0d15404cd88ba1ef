"""What the app remembers between launches, apart from the chats."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.runtime import is_device_name
from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.library.folder import PRECISIONS
from tokenglass.storage.settings_file import read_settings, settings_path, write_settings


@dataclass
class Preferences:
    """`geometry` and `layout` are Qt's own, in base64. `defaults` is what a new chat starts with.

    `model`, `precision` and `device` are those that last loaded, as their flags take them.
    """

    scheme: str = "system"
    zoom: float = 1.0
    geometry: str = ""
    layout: str = ""
    last_chat: str | None = None
    token_view: bool = False
    tour_offered: bool = False
    defaults: ChatSettings = field(default_factory=ChatSettings)
    presets: dict[str, ChatSettings] = field(default_factory=dict)
    model: str | None = None
    precision: str = "int8"
    device: str = "auto"


def _is_base64(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch("[A-Za-z0-9+/]*={0,2}", value) is not None


_PLAIN: dict[str, Callable[[Any], bool]] = {
    "scheme": lambda value: value in ("system", "light", "dark"),
    "zoom": lambda value: type(value) in (int, float) and 0.8 <= value <= 2,
    "geometry": _is_base64,
    "layout": _is_base64,
    "last_chat": lambda value: isinstance(value, str) and value.isprintable(),
    "token_view": lambda value: isinstance(value, bool),
    "tour_offered": lambda value: isinstance(value, bool),
    "model": lambda value: isinstance(value, str) and "\0" not in value,
    "precision": lambda value: isinstance(value, str) and value in PRECISIONS,
    "device": lambda value: isinstance(value, str) and is_device_name(value),
}


def last_model() -> dict[str, str]:
    """Those of `model`, `precision` and `device` that were saved. A damaged file is left for `load_preferences`."""
    try:
        saved = read_json_object(settings_path())
    except InputError:
        return {}
    return {name: saved[name] for name in ("model", "precision", "device") if _PLAIN[name](saved.get(name))}


def load_preferences() -> tuple[Preferences, str | None]:
    """Never raises. A value that cannot be used takes its default, and the message names it."""
    saved, message = read_settings()
    saved = {name: value for name, value in saved.items() if value is not None}
    bad = [name for name, usable in _PLAIN.items() if name in saved and not usable(saved[name])]
    preferences = Preferences(**{name: saved[name] for name in _PLAIN if name in saved and name not in bad})
    preferences.defaults = _chat_settings(saved.get("defaults", {}), "defaults", bad)
    for name, value in _entries(saved.get("presets", {}), "presets", bad).items():
        preferences.presets[name] = _chat_settings(value, f"presets.{name}", bad)
    if bad:
        message = f"Some values in {settings_path()} cannot be used and are back at their defaults: {', '.join(bad)}."
    return preferences, message


def save_preferences(preferences: Preferences) -> None:
    """Raises `TokenglassError`. It waits for the disk, so the window calls it in another thread, on a copy."""
    values = {name: getattr(preferences, name) for name in _PLAIN}
    presets = {name: preset.to_json() for name, preset in preferences.presets.items()}
    write_settings(values | {"defaults": preferences.defaults.to_json(), "presets": presets})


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
