"""`run`: streams one reply, a new one or one that was saved for replay."""

from argparse import Namespace
from dataclasses import replace

from tokenglass.api.attachments import index_files, read_files
from tokenglass.chat import plans
from tokenglass.chat.context import allowance, think_notice
from tokenglass.chat.replay import Replay, replay_plan
from tokenglass.chat.settings import ChatSettings
from tokenglass.chat.turn import ReplyOptions
from tokenglass.cli.changes import given_changes
from tokenglass.cli.inputs import (
    chosen_model,
    given_constraints,
    given_messages,
    given_sampling,
    given_text,
    given_think,
    replayed_model,
)
from tokenglass.cli.serving import serving
from tokenglass.cli.stream import Printer
from tokenglass.engine.constraints import UNCONSTRAINED
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError
from tokenglass.files import read_json
from tokenglass.model.changes import describe
from tokenglass.storage.replay_file import parse_replay
from tokenglass.terminal import warn
from tokenglass.text.messages import Message


def run(arguments: Namespace) -> None:
    """Everything that can be refused without the model is checked before it loads."""
    if arguments.replay:
        _replay(arguments)
    else:
        _new_reply(arguments)


def _new_reply(arguments: Namespace) -> None:
    settings = ChatSettings(
        "",
        given_sampling(arguments, Sampling()),
        arguments.seed,
        arguments.max_tokens,
        given_think(arguments),
        constraints=given_constraints(arguments, UNCONSTRAINED),
    )
    options = replace(
        settings.reply_options(),
        ignore_eos=arguments.ignore_eos,
        listed=arguments.top,
        speculate=not arguments.no_draft,
    )
    if arguments.raw and (arguments.messages or arguments.system is not None or arguments.think):
        raise InputError("--raw uses no template, so it cannot be combined with --messages, --system or --think.")
    messages = [Message("user", given_text(arguments))] if arguments.raw else given_messages(arguments)
    files = read_files(arguments.attach, arguments.encoding, warn)
    plan = plans.respond(messages, settings, options, raw=arguments.raw, attachments=files)
    plan = replace(plan, changes=given_changes(arguments))
    with serving(chosen_model(arguments)) as (service, model):
        warn(think_notice(model.template, settings.think))
        if plan.read:
            index_files(plan.conversation.path(), allowance(model, settings), warn)
        Printer(service, model, as_json=arguments.json).run(plan, save=arguments.save)


def _replay(arguments: Namespace) -> None:
    inputs = (arguments.text, arguments.file, arguments.messages, arguments.system, arguments.think)
    if arguments.raw or arguments.save or arguments.attach or any(value is not None for value in inputs):
        raise InputError(
            "--replay takes its prompt from the file, so it cannot be combined with TEXT, --file, --messages, "
            "--attach, --system, --think, --raw or --save."
        )
    replay = _overridden(parse_replay(read_json(arguments.replay), arguments.replay.name), arguments)
    with serving(replayed_model(arguments, replay.model)) as (service, model):
        printer = Printer(service, model, as_json=arguments.json)
        if replay.changes:
            warn(f"The model is changed: {describe(replay.changes)}.")
        printer.run(replay_plan(replay))
    saved = replay.ids[: len(printer.ids)] if printer.interrupted else replay.ids
    if tuple(printer.ids) != saved:
        pairs = enumerate(zip(printer.ids, saved, strict=False))
        first = next((index for index, (new, old) in pairs if new != old), min(len(saved), len(printer.ids)))
        warn(
            f"This reply differs from the saved one, starting at token {first + 1:,} of {len(replay.ids):,}. That "
            f"one was made by {replay.model.name} ({replay.model.precision}, {replay.model.device}); another model, "
            "precision, processor, release or setting gives other numbers."
        )


def _overridden(replay: Replay, arguments: Namespace) -> Replay:
    """The replay with each flag that was given in place of the saved value."""
    saved = replay.options
    options = ReplyOptions(
        saved.seed if arguments.seed is None else arguments.seed,
        saved.max_tokens if arguments.max_tokens is None else arguments.max_tokens,
        saved.ignore_eos or arguments.ignore_eos,
        arguments.top,
        saved.speculate and not arguments.no_draft,
        given_constraints(arguments, saved.constraints),
    )
    settings = tuple((start, given_sampling(arguments, sampling)) for start, sampling in replay.settings)
    if changes := given_changes(arguments):
        replay = replace(replay, changes=((0, changes),))
    if (limit := arguments.max_tokens) is not None and limit < len(replay.ids):
        replay = replace(replay, ids=replay.ids[:limit], inherited=min(replay.inherited, limit), reason="length")
    return replace(replay, options=options, settings=settings)
