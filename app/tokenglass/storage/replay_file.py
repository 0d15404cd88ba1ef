"""The JSON that `run --replay` reads. docs/command-line.md describes its fields."""

import json
from dataclasses import asdict
from typing import Any, TypeVar, get_args

from tokenglass.chat.replay import Replay
from tokenglass.chat.reply import Reply
from tokenglass.chat.settings import sampling_from_json
from tokenglass.chat.turn import ReplyOptions
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.generation import Reason
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError
from tokenglass.files import as_whole
from tokenglass.model.loaded import ModelInfo

FORMAT, VERSION = "tokenglass-replay", 1

T = TypeVar("T")
_KINDS = {dict: "an object", list: "a list", str: "text", int: "a whole number", bool: "true or false"}


def replay_json(reply: Reply) -> str:
    """A reply that is still running, or whose process died, is saved as stopped where it is."""
    # The window's thread may be adding to the reply. Read in this order, the ending is never ahead of the records.
    ending, records = reply.ending, list(reply.records)
    samplings = [record.odds.sampling for record in records] or [Sampling()]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "model": asdict(reply.model),
        "prompt": {"text": reply.prompt.text, "ids": reply.prompt.ids, "dropped_messages": reply.prompt.dropped},
        "stepped": sorted(reply.begun.split.stepped()) if reply.begun else [],
        "seed": reply.options.seed,
        "max_tokens": reply.options.max_tokens,
        "ignore_eos": reply.options.ignore_eos,
        "draft": reply.options.speculate,
        "ids": [record.chosen.id for record in records],
        "inherited": min(reply.inherited, len(records)),
        "forced": [index for index, record in enumerate(records) if record.forced],
        "settings": [
            {"from": index, **asdict(sampling)}
            for index, sampling in enumerate(samplings)
            if index == 0 or sampling != samplings[index - 1]
        ],
        "tokens": len(records),
        "reason": ending.reason if ending else "stopped",
    }
    return json.dumps(document) + "\n"


def parse_replay(value: Any, name: str) -> Replay:
    if not isinstance(value, dict) or value.get("format") != FORMAT:
        raise InputError(f'{name} is not a replay. "Copy as command", under a reply in the window, saves one.')
    if type(value.get("version")) is int and value["version"] > VERSION:
        raise InputError(f"{name} is from a newer version of Tokenglass. Update Tokenglass to replay it.")
    try:
        return _parse(value)
    except InputError as error:
        raise InputError(f"{name} cannot be replayed: {error} Copy the command from the window again.") from error


def _parse(document: dict[str, Any]) -> Replay:
    _require(_field(document, "version", int) == VERSION, f'"version" must be {VERSION}.')
    model, prompt = _field(document, "model", dict), _field(document, "prompt", dict)
    name, title, precision, device = (_field(model, key, str) for key in ("name", "title", "precision", "device"))
    ids, prompt_ids = _counts(document, "ids"), _counts(prompt, "ids")
    _require(bool(prompt_ids), "the prompt has no tokens.")
    _require(_field(document, "tokens", int) == len(ids), '"tokens" must be the length of "ids".')
    inherited, forced = _field(document, "inherited", int), _counts(document, "forced")
    _require(0 <= inherited <= len(ids), '"inherited" must be from 0 to the length of "ids".')
    _require(all(index < len(ids) for index in forced), '"forced" must hold indices into "ids".')
    changes = _field(document, "settings", list)
    samplings = [sampling_from_json(change) for change in changes]
    starts = [_field(change, "from", int) for change in changes]
    _require(starts[:1] == [0] and starts == sorted(set(starts)), '"settings" must start from 0 and be in order.')
    reason: Any = document.get("reason")
    _require(reason in get_args(Reason), f'"reason" must be one of {", ".join(get_args(Reason))}.')
    return Replay(
        model=ModelInfo(name, title, precision, device, _field(model, "context", int), str(model.get("weights") or "")),
        prompt_text=_field(prompt, "text", str),
        prompt_ids=prompt_ids,
        dropped=_field(prompt, "dropped_messages", int),
        split=PassSplit.of(_counts(document, "stepped")),
        options=ReplyOptions(
            _field(document, "seed", int),
            as_whole(document.get("max_tokens")),
            _field(document, "ignore_eos", bool),
            speculate=_field(document, "draft", bool),
        ),
        ids=ids,
        inherited=inherited,
        forced=frozenset(forced),
        settings=tuple(zip(starts, samplings, strict=True)),
        reason=reason,
    )


def _field(document: dict[str, Any], key: str, kind: type[T]) -> T:
    value: T = as_whole(document.get(key))
    _require(type(value) is kind, f'"{key}" must be {_KINDS[kind]}.')
    return value


def _counts(document: dict[str, Any], key: str) -> tuple[int, ...]:
    values = list(map(as_whole, _field(document, key, list)))
    _require(all(type(value) is int and value >= 0 for value in values), f'"{key}" must hold whole numbers from 0 up.')
    return tuple(values)


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InputError(fault)
