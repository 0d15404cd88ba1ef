"""Generates a reply again, bit for bit, from a file that holds everything it depended on."""

import hashlib
import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tokenglass.atomic import write_private
from tokenglass.chat.model import Model
from tokenglass.chat.replay_file import Replay, replay_json
from tokenglass.chat.reply import Reply
from tokenglass.chat.turn import Ending, Event, Request, Step, reply_to
from tokenglass.engine.generation import Decision, Rules, Steer, generate
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import Cancelled, InputError, TokenglassError
from tokenglass.folders import data_folder
from tokenglass.progress import Report, unreported
from tokenglass.text.detokenizer import Detokenizer
from tokenglass.text.prompt import Prompt, Segment

__all__ = ["replay_events", "replay_json", "replay_prompt", "save_replay", "shell_command"]


def save_replay(reply: Reply) -> str:
    """Write the reply's file, and return the shell command that replays it. Raises `TokenglassError`."""
    text = replay_json(reply)
    # Named by its content, so that a command copied earlier still gives what it gave.
    path = data_folder() / "replays" / f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.json"
    try:
        write_private(path, text)
    except OSError as error:
        raise TokenglassError(f"The replay could not be saved in {path.parent}: {error.strerror or error}.") from error
    home = data_folder() if os.environ.get("TOKENGLASS_HOME") else None
    return shell_command([*_program(), "run", "--replay", str(path)], home, windows=sys.platform == "win32")


def shell_command(words: Sequence[str], home: Path | None, *, windows: bool) -> str:
    """For PowerShell or a POSIX shell. A terminal knows nothing of the window's `home`, where the model is."""
    if not windows:
        return shlex.join([*(["env", f"TOKENGLASS_HOME={home}"] if home else []), *words])

    def quoted(word: str) -> str:
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"  # PowerShell takes curly quotes for straight ones.

    command = " ".join(word if re.fullmatch("[a-z-]+", word) else quoted(word) for word in words)
    return (f"$env:TOKENGLASS_HOME = {quoted(str(home))}; " if home else "") + f"& {command}"


def _program() -> list[str]:
    """By its full path, since an app that was started with a click is seldom on a terminal's PATH."""
    if script := shutil.which("tokenglass", path=sysconfig.get_path("scripts")):
        return [str(Path(script).absolute())]
    python = Path(sys.executable)
    if python.stem.lower() in ("tokenglass", "tokenglassw"):  # An installer's launcher.
        return [str(python.with_stem("tokenglass"))]
    return [str(python.with_name(python.name.replace("pythonw", "python"))), "-m", "tokenglass"]


def replay_prompt(model: Model, replay: Replay) -> Prompt:
    if max(replay.prompt_ids + replay.ids) >= model.decoder.vocabulary:
        raise InputError(
            f"The replay has a token ID outside this model's vocabulary of {model.decoder.vocabulary:,}. "
            f"It was made with {replay.model.name}."
        )
    pieces = model.tokenizer.pieces(replay.prompt_ids)
    return Prompt((Segment("message", replay.prompt_text),), replay.prompt_ids, pieces, dropped=replay.dropped)


def replay_events(model: Model, replay: Replay, stop: Interrupt, report: Report = unreported) -> Iterator[Event]:
    """A `Step` for every token of the reply, the inherited ones too, and then the `Ending`.

    Inherited and forced tokens are given. The others are drawn again, so they differ if the logits do.
    """
    prompt = replay_prompt(model, replay)
    try:
        yield from _inherited_steps(model, replay, stop, report)
    except Cancelled:
        yield Ending("stopped")
        return
    remaining = len(replay.ids) - replay.inherited
    if not remaining:
        yield Ending(replay.reason)
        return
    # A reply that was cut is cut at the same token. One that ended by itself has to do so again.
    cut = replay.reason != "eos"
    options = replace(replay.options, max_tokens=remaining) if cut else replay.options
    request = Request(prompt, options, replay.ids[: replay.inherited], replay.stepped)
    for event in reply_to(model, request, _steer(replay), stop, report):
        if cut and isinstance(event, Ending) and event.reason == "length":
            event = replace(event, reason=replay.reason)
        yield event


def _steer(replay: Replay) -> Steer:
    def decide(index: int, logits: object) -> Decision:
        given = index < replay.inherited or index in replay.forced
        return Decision(replay.sampling_at(index), replay.ids[index] if given else None)

    return decide


def _inherited_steps(model: Model, replay: Replay, stop: Interrupt, report: Report) -> Iterator[Step]:
    """The run that was saved read these tokens without scoring them. Reading one at a time writes the same rows."""
    detokenizer = Detokenizer(model.tokenizer.piece, silent=model.end_tokens)
    for index in range(replay.inherited):
        given = replay.prompt_ids + replay.ids[:index]
        logits = model.decoder.read(given, stop, unreported if index else report, replay.stepped)
        rules = Rules(_steer(replay), replay.options.seed, index, frozenset(), 1, replay.options.listed)
        record, _ = next(generate(model.decoder, detokenizer, given, logits, rules, stop))
        yield Step(replace(record, forced=index in replay.forced), logits)
