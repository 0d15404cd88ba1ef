"""The JSON that `run --replay` reads. docs/formats.md describes its fields."""

import json
from dataclasses import asdict
from typing import Any

from tokenglass.chat.replay import Replay
from tokenglass.chat.reply import Reply
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError
from tokenglass.model.changes import history_json
from tokenglass.storage.documents import reading_json
from tokenglass.storage.rows import options_json
from tokenglass.validation import Fault

FORMAT, VERSION = "tokenglass-replay", 1


def replay_json(reply: Reply) -> str:
    """A reply that is still running, or whose process died, is saved as stopped where it is."""
    # The window's thread may be adding to the reply. Read in this order, the ending is never ahead of the records.
    ending, records = reply.ending, list(reply.records)
    samplings = [record.odds.sampling for record in records] or [Sampling()]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "model": asdict(reply.model),
        "prompt": {
            "text": reply.prompt.text,
            "ids": reply.prompt.ids,
            "dropped_messages": reply.prompt.dropped,
            **reading_json(reply.prompt.reading),
            **({"raw": reply.prompt.raw} if reply.options.constraints.has_grammar else {}),
        },
        "stepped": sorted(reply.begun.split.stepped()) if reply.begun else [],
        **{key: value for key, value in options_json(reply.options).items() if key != "listed"},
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
        **history_json(reply.changes),
    }
    return json.dumps(document) + "\n"


def parse_replay(value: Any, name: str) -> Replay:
    if not isinstance(value, dict) or value.get("format") != FORMAT:
        raise InputError(f'{name} is not a replay. "Copy as command", under a reply in the window, saves one.')
    if type(value.get("version")) is int and value["version"] > VERSION:
        raise InputError(f"{name} is from a newer version of Tokenglass. Update Tokenglass to replay it.")
    from tokenglass.storage.replay_reader import replay_from_json  # Its structs are not built at launch.

    try:
        return replay_from_json(value)
    except InputError as error:
        cause = f'"{error.place}" {error.problem}.' if isinstance(error, Fault) else error
        raise InputError(f"{name} cannot be replayed: {cause} Copy the command from the window again.") from error
