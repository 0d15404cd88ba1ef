"""Builds a `Replay` from its JSON. The structs declare each field; what relates two fields is checked after them."""

from typing import Any, Literal

from msgspec import Struct, field

from tokenglass.chat.replay import Replay
from tokenglass.chat.turn import ReplyOptions
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.generation import Reason
from tokenglass.engine.kernels.choice import STOCK
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError
from tokenglass.model.changes import parse_history
from tokenglass.model.loaded import ModelInfo
from tokenglass.storage.documents import parse_reading
from tokenglass.validation import Fault, convert, inside


class _Model(Struct):
    name: str
    title: str
    precision: str
    device: str
    context: int
    weights: Any = None
    kernels: str = STOCK


class _Prompt(Struct):
    text: str
    ids: tuple[int, ...]
    dropped_messages: int
    reading: dict[str, Any] = {}
    raw: bool = True


class _Change(Struct):
    """The index from which a sampling is in force. The fields of `Sampling` stand beside it."""

    start: int = field(name="from")


class _Replay(Struct):
    """The other fields of `ReplyOptions` stand beside these, and are read as that class declares them."""

    version: Literal[1]
    model: _Model
    prompt: dict[str, Any]
    stepped: tuple[int, ...]
    seed: int
    ignore_eos: bool
    draft: bool
    ids: tuple[int, ...]
    inherited: int
    forced: tuple[int, ...]
    settings: list[dict[str, Any]]
    tokens: int
    reason: Reason
    changes: list[dict[str, Any]] = []


def replay_from_json(document: dict[str, Any]) -> Replay:
    replay = convert(document, _Replay)
    if replay.prompt.get("ids") == []:
        raise InputError("the prompt has no tokens.")
    model, prompt = replay.model, convert(replay.prompt, _Prompt, "prompt")
    _check_indices(replay, prompt)
    # How many candidates are listed changes no token, so a replay does not keep it.
    options = convert(document | {"speculate": replay.draft, "listed": None}, ReplyOptions)
    return Replay(
        model=ModelInfo(
            model.name,
            model.title,
            model.precision,
            model.device,
            model.context,
            str(model.weights or ""),
            model.kernels,
        ),
        prompt_text=prompt.text,
        prompt_ids=prompt.ids,
        dropped=prompt.dropped_messages,
        split=PassSplit.of(replay.stepped),
        options=options,
        ids=replay.ids,
        inherited=replay.inherited,
        forced=frozenset(replay.forced),
        settings=_settings(replay.settings),
        reason=replay.reason,
        reading=parse_reading(prompt.reading, "prompt", "reading"),
        changes=parse_history(replay.changes),
        raw=prompt.raw,
    )


def _check_indices(replay: _Replay, prompt: _Prompt) -> None:
    lists = {"ids": replay.ids, "prompt.ids": prompt.ids, "forced": replay.forced, "stepped": replay.stepped}
    for key, values in lists.items():
        if min(values, default=0) < 0:
            raise Fault(f"must hold whole numbers from 0 up, not {min(values)}", key)
    if replay.tokens != len(replay.ids):
        raise Fault('must be the length of "ids"', "tokens")
    if not 0 <= replay.inherited <= len(replay.ids):
        raise Fault('must be from 0 to the length of "ids"', "inherited")
    if max(replay.forced, default=-1) >= len(replay.ids):
        raise Fault('must hold indices into "ids"', "forced")


def _settings(changes: list[dict[str, Any]]) -> tuple[tuple[int, Sampling], ...]:
    settings = []
    for index, change in enumerate(changes):
        with inside("settings", index):
            settings.append((convert(change, _Change).start, convert(change, Sampling)))
    starts = [start for start, _ in settings]
    if starts[:1] != [0] or starts != sorted(set(starts)):
        raise Fault("must start from 0 and be in order", "settings")
    return tuple(settings)
