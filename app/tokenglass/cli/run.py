"""`run`: streams one reply, a new one or one that was saved for replay."""

import contextlib
from argparse import Namespace
from dataclasses import replace
from functools import partial

from tokenglass.chat.context import fit_chat, fit_raw
from tokenglass.chat.replay import Replay, replay_events, replay_prompt
from tokenglass.chat.reply import Reply
from tokenglass.chat.settings import ChatSettings
from tokenglass.chat.turn import ReplyOptions, Request, reply_to
from tokenglass.cli.inputs import given_messages, given_sampling, given_text, replayed_model
from tokenglass.cli.loading import loaded, ready_model
from tokenglass.cli.output import warn
from tokenglass.cli.saving import SavedChat
from tokenglass.cli.stream import Stream
from tokenglass.engine.generation import Decision
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError
from tokenglass.files import read_json
from tokenglass.storage.archive import Archive
from tokenglass.storage.replay_file import parse_replay
from tokenglass.text.messages import Message
from tokenglass.text.tokenizer import well_formed


def run(arguments: Namespace) -> None:
    """Everything that can be refused without the model is checked before it loads."""
    if arguments.replay:
        _replay(arguments)
    else:
        _new_reply(arguments)


def _new_reply(arguments: Namespace) -> None:
    settings = ChatSettings("", given_sampling(arguments, Sampling()), arguments.seed, arguments.max_tokens)
    options = replace(
        settings.reply_options(),
        ignore_eos=arguments.ignore_eos,
        listed=arguments.top,
        speculate=not arguments.no_draft,
    )
    if arguments.raw and (arguments.messages or arguments.system is not None):
        raise InputError("--raw uses no template, so it cannot be combined with --messages or --system.")
    messages = [Message("user", well_formed(given_text(arguments)))] if arguments.raw else given_messages(arguments)
    model = ready_model(arguments)
    prompt = fit_raw(model, messages[0].content) if arguments.raw else fit_chat(model, messages)
    warn(model.tokenizer.warning(prompt.text))
    if prompt.dropped:
        warn(f"The oldest {prompt.dropped} messages were left out to fit the context.")

    request = Request(prompt, options)
    stream = Stream(model, prompt, options.seed, as_json=arguments.json)
    with contextlib.ExitStack() as stack:
        chat = None
        if arguments.save:
            archive = stack.enter_context(Archive())
            chat = SavedChat(archive, settings, messages, Reply.start(model.info, request), raw=arguments.raw)
        stream.run(partial(reply_to, model, request, lambda *_: Decision(settings.sampling)), chat)


def _replay(arguments: Namespace) -> None:
    inputs = (arguments.text, arguments.file, arguments.messages, arguments.system)
    if arguments.raw or arguments.save or any(value is not None for value in inputs):
        raise InputError(
            "--replay takes its prompt from the file, so it cannot be combined with TEXT, --file, --messages, "
            "--system, --raw or --save."
        )
    replay = _overridden(parse_replay(read_json(arguments.replay), arguments.replay.name), arguments)
    model = loaded(replayed_model(arguments, replay.model))
    stream = Stream(model, replay_prompt(model, replay), replay.options.seed, as_json=arguments.json)
    stream.run(partial(replay_events, model, replay))
    saved = replay.ids[: len(stream.ids)] if stream.interrupted else replay.ids
    if tuple(stream.ids) != saved:
        pairs = enumerate(zip(stream.ids, saved, strict=False))
        first = next((index for index, (new, old) in pairs if new != old), min(len(saved), len(stream.ids)))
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
    )
    settings = tuple((start, given_sampling(arguments, sampling)) for start, sampling in replay.settings)
    if (limit := arguments.max_tokens) is not None and limit < len(replay.ids):
        replay = replace(replay, ids=replay.ids[:limit], inherited=min(replay.inherited, limit), reason="length")
    return replace(replay, options=options, settings=settings)
