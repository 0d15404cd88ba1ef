"""What the shared flags name: the text, the messages, the sampler's settings and the model."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from tokenglass import charsets
from tokenglass.engine.constraints import Constraints
from tokenglass.engine.grammar import check_grammar, schema_text
from tokenglass.engine.runtime import check_device
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError
from tokenglass.files import MAX_BYTES, MAX_TEXT_BYTES, opened, parse_json, read_limited
from tokenglass.library.defaults import command_source, window_name
from tokenglass.library.source import resolve
from tokenglass.model.loaded import ModelInfo
from tokenglass.model.loading import ModelChoice
from tokenglass.storage.importing import is_export, parse_import
from tokenglass.storage.preferences import last_model
from tokenglass.terminal import warn
from tokenglass.text.messages import Message, check_sendable, parse_messages, with_system
from tokenglass.text.tokenizer import well_formed


def given_text(arguments: Namespace, *, exact: bool = True) -> str:
    """Raw text is `exact`, since each kind of line end has its own tokens. A chat message need not be."""
    if (arguments.text is None) == (arguments.file is None):
        raise InputError("Give the text once: as TEXT, as - for standard input, or with --file F.")
    if not arguments.file and arguments.text != "-":
        return str(arguments.text)
    text = _read(arguments.file, MAX_TEXT_BYTES, arguments)
    return text if exact else charsets.with_plain_line_ends(text)


def given_messages(arguments: Namespace) -> list[Message]:
    """The list in --messages, with --system in front of it and TEXT after it."""
    messages = []
    if name := arguments.messages:
        text = charsets.with_plain_line_ends(_read(None if name == "-" else Path(name), MAX_BYTES, arguments))
        name = "standard input" if name == "-" else name
        messages = _messages_in(parse_json(text, name, lines=True), name)
    if not messages or arguments.text is not None or arguments.file:
        messages.append(Message("user", given_text(arguments, exact=False)))
    check_sendable(messages[-1])
    return with_system(messages, arguments.system)


def _messages_in(value: Any, name: str) -> list[Message]:
    """A plain list as it stands. Of an export, ours or another program's, the shown branch with its system message."""
    from tokenglass.storage.histories import importer, reading, sources  # Their structs are not built at launch.

    if is_export(value):
        chat = parse_import(value, name)
    elif chats := reading.foreign_chats(value, sources.Source(name, lambda: value)):
        if len(chats) > 1:
            raise InputError(f"{name} holds {len(chats):,} chats. Import it, and export the one that you want.")
        incoming = chats[0]()
        warn(importer.omissions(incoming.left_out))
        chat = incoming.conversation
    else:
        return parse_messages(value, name)
    if not chat.root.children:
        raise InputError(f"{name} holds a chat with no messages.")
    # The token IDs of a reply are those of the model that made it, which need not be this one.
    return with_system([replace(node.message(), ids=()) for node in chat.path()], chat.settings.system or None)


def given_think(arguments: Namespace) -> bool | None:
    return None if arguments.think is None else bool(arguments.think == "on")


def given_sampling(arguments: Namespace, otherwise: Sampling) -> Sampling:
    flags = {field.name: getattr(arguments, field.name) for field in fields(Sampling)}
    return replace(otherwise, **{name: value for name, value in flags.items() if value is not None})


def given_constraints(arguments: Namespace, otherwise: Constraints) -> Constraints:
    schema = otherwise.schema
    if path := arguments.schema:
        schema = schema_text(parse_json(_read(path, MAX_TEXT_BYTES, arguments), path.name))
    constraints = replace(otherwise, schema=schema, stop=tuple(map(well_formed, arguments.stop)) or otherwise.stop)
    check_grammar(constraints)
    return constraints


def replayed_model(arguments: Namespace, saved: ModelInfo) -> ModelChoice:
    """The model that made a reply, with any flag that was given in place of what was saved."""
    values: dict[str, object] = {"model": saved.name, "precision": saved.precision, "device": saved.device}
    if "model" not in arguments.explicit:  # Another model may not have so long a context.
        values["context"] = saved.context
    return replace(_chosen_over(arguments, values), kernels=saved.kernels)


def window_model(arguments: Namespace) -> ModelChoice:
    """The model that the window last ran, with any flag that was given in place of what was saved."""
    saved = last_model()
    limit = saved.pop("context_limit", None)
    return replace(_last_or_given(arguments, saved), context_limit=limit)


def _last_or_given(arguments: Namespace, saved: dict[str, Any]) -> ModelChoice:
    name = saved.pop("model", None)
    with contextlib.suppress(InputError, OSError):  # Its folder is gone. The window says so.
        if (
            name
            and name == window_name(name)
            and ("model" not in arguments.explicit or resolve(arguments.model).name == name)
        ):
            return _chosen_over(arguments, saved | {"model": resolve(name).name})
    saved.pop("precision", None)  # Another model may not be installed in it.
    return _chosen_over(arguments, saved | {"model": window_name()})


def _chosen_over(arguments: Namespace, saved: Mapping[str, object]) -> ModelChoice:
    defaults = {name: value for name, value in saved.items() if name not in arguments.explicit}
    return chosen_model(Namespace(**(vars(arguments) | defaults)))


def chosen_model(arguments: Namespace) -> ModelChoice:
    check_device(arguments.device)
    source = command_source(arguments.model)
    return ModelChoice(source, arguments.precision, arguments.device, arguments.threads, arguments.context)


def _read(path: Path | None, limit: int, arguments: Namespace) -> str:
    """A file's text, or with no path that of standard input. Among several, --encoding leaves Unicode alone."""
    name = path.name if path else "Standard input"
    with opened(path, limit) if path else contextlib.nullcontext(sys.stdin.buffer) as stream:
        data = read_limited(stream, name, limit)
    given = vars(arguments)
    files = [
        arguments.file or arguments.text == "-",
        given.get("messages"),
        given.get("schema"),
        *given.get("attach", ()),
    ]
    encoding = arguments.encoding
    if encoding and sum(map(bool, files)) > 1 and charsets.is_unicode(data):
        encoding = None
    decoded = charsets.decode(data, name, encoding)
    if decoded.encoding and not encoding:
        warn(charsets.guess_notice(name, decoded.encoding, "--encoding"))
    return decoded.text
