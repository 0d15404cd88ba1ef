"""Checks what a Python caller passes, and names the argument that is wrong."""

import contextlib
import os
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tokenglass.engine.constraints import Constraints
from tokenglass.engine.grammar import check_grammar, schema_text
from tokenglass.errors import InputError
from tokenglass.files import MAX_TEXT_BYTES, parse_json, read_json
from tokenglass.model.changes import Changes, parse_steering
from tokenglass.text.messages import Message, check_sendable, parse_messages, with_system
from tokenglass.text.tokenizer import well_formed

T = TypeVar("T")

Messages = str | Sequence[Mapping[str, Any]]
"""A user's message, or a list of `{"role", "content"}`."""

Off = str | Sequence[str]
"""Parts to switch off, such as "3.5" for a head, "3.ff" for a feed-forward part or "3" for a layer."""
Steer = Mapping[str, Any] | None
"""`{"layer", "strength", "towards", "away"}`"""

Schema = Mapping[str, Any] | str | os.PathLike[str] | None
"""A JSON Schema: a dict, JSON text, or the path of a file."""

_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "True or False"}


def checked(name: str, value: object, kind: type[T]) -> T:
    """NumPy's numbers count as Python's, and a whole number is a number."""
    plain = value.item() if isinstance(value, np.generic) else value
    if kind is float and type(plain) is int:
        return plain  # type: ignore[return-value]
    if not isinstance(plain, kind) or (isinstance(plain, bool) and kind is not bool):
        raise InputError(f"{name} must be {_KINDS[kind]}, not {reprlib.repr(value)}.")
    return plain


def optional(name: str, value: object, kind: type[T]) -> T | None:
    return None if value is None else checked(name, value, kind)


def switch(name: str, value: object) -> bool | None:
    """As True and False, or as its flag takes it."""
    return value == "on" if isinstance(value, str) and value in ("on", "off") else optional(name, value, bool)


def changes_of(off: Off, steer: Steer) -> Changes:
    names = [off] if isinstance(off, str) else off
    if not isinstance(names, list | tuple | set) or not all(isinstance(name, str) for name in names):
        raise InputError(f'off must be a list of texts such as "3.5" and "3.ff", not {reprlib.repr(off)}.')
    if isinstance(steer, Mapping):
        steer = {key: value.item() if isinstance(value, np.generic) else value for key, value in steer.items()}
    return Changes.of(names, None if steer is None else parse_steering(steer, "steer"))


def constraints_of(schema: Schema, stop: object) -> Constraints:
    strings = [stop] if isinstance(stop, str) else () if stop is None else stop
    if not isinstance(strings, list | tuple) or not all(isinstance(string, str) for string in strings):
        raise InputError(f"stop must be a text or a list of texts, not {reprlib.repr(stop)}.")
    if isinstance(schema, str | os.PathLike):
        is_json = isinstance(schema, str) and schema.lstrip().startswith("{")
        schema = parse_json(str(schema), "schema") if is_json else read_json(Path(schema), MAX_TEXT_BYTES)
    constraints = Constraints("" if schema is None else schema_text(schema), tuple(map(well_formed, strings)))
    check_grammar(constraints)
    return constraints


def token_of(name: str, value: object) -> str | int:
    return value if isinstance(value, str) else checked(name, value, int)


def messages_of(prompt: Messages, system: str | None) -> list[Message]:
    if isinstance(prompt, str):
        messages = [Message("user", prompt)]
    elif isinstance(prompt, list | tuple):
        messages = parse_messages([dict(one) if isinstance(one, Mapping) else one for one in prompt], "prompt")
    else:
        raise InputError(f'prompt must be text or a list of {{"role", "content"}}, not {reprlib.repr(prompt)}.')
    check_sendable(messages[-1])
    return with_system(messages, optional("system", system, str))


@contextlib.contextmanager
def spelled_as_arguments() -> Iterator[None]:
    """A setting's complaint starts with its name as people write it, such as top-p. Here that is top_p."""
    try:
        yield
    except InputError as error:
        name, _, complaint = str(error).partition(" ")
        raise InputError(f"{name.replace('-', '_')} {complaint}") from None
