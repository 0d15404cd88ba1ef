"""`run`: streams one reply."""

import signal
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from tokenglass.chat.context import fit_chat, fit_raw
from tokenglass.chat.model import Model, ModelChoice, load_model
from tokenglass.chat.turn import Ending, Event, ReplyOptions, Request, Step, reply_to
from tokenglass.cli.inputs import chosen_model, given_messages, given_text
from tokenglass.cli.models import ensure_installed, repair_advice
from tokenglass.cli.output import ProgressLine, print_json, warn
from tokenglass.engine.generation import Decision
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.records import Candidate, TokenRecord
from tokenglass.engine.sampler import Sampling, new_seed
from tokenglass.errors import DamagedModelError, InputError
from tokenglass.text.pieces import piece_text
from tokenglass.text.prompt import Prompt

_EARLY_ENDS = {
    "length": "The reply ended at the length limit.",
    "context": "The reply ended because the context is full.",
    "stopped": "Stopped.",
}


def run(arguments: Namespace) -> None:
    # Everything that can be refused without the model is checked before it loads.
    sampling = Sampling(
        arguments.temperature, arguments.top_p, arguments.top_k, arguments.min_p, arguments.repeat_penalty
    )
    seed = new_seed() if arguments.seed is None else arguments.seed
    options = ReplyOptions(seed, arguments.max_tokens, arguments.ignore_eos, arguments.top)
    if arguments.raw and (arguments.messages or arguments.system is not None):
        raise InputError("--raw uses no template, so it cannot be combined with --messages or --system.")
    fit = (
        partial(fit_raw, text=given_text(arguments))
        if arguments.raw
        else partial(fit_chat, messages=given_messages(arguments))
    )
    model = _load(chosen_model(arguments))
    prompt = fit(model)
    warn(model.tokenizer.warning(prompt.text))
    if prompt.dropped:
        warn(f"The oldest {prompt.dropped} messages were left out to fit the context.")

    stop = Interrupt()
    # Python runs a signal's handler between passes only, so the model gets a thread and Ctrl+C can interrupt it.
    previous = signal.signal(signal.SIGINT, lambda *_: stop.set())
    try:
        with ProgressLine() as progress, ThreadPoolExecutor(1) as thread:
            events = reply_to(model, Request(prompt, options), lambda *_: Decision(sampling), stop, progress)
            show = partial(_print_events, model, prompt, seed) if arguments.json else partial(_print_text, progress)
            printing = thread.submit(show, events)
            while not wait([printing], 0.05).done:
                pass
            printing.result()
    finally:
        signal.signal(signal.SIGINT, previous)


def _load(choice: ModelChoice) -> Model:
    ensure_installed(choice)
    try:
        with ProgressLine() as progress:
            return load_model(choice, progress)
    except DamagedModelError as error:
        raise DamagedModelError(f"{error} {repair_advice(choice)}") from error


def _print_text(progress: ProgressLine, events: Iterator[Event]) -> None:
    for event in events:
        progress.clear()
        if isinstance(event, Step):
            print(event.record.text, end="", flush=True)
        elif isinstance(event, Ending):
            print(flush=True)
            warn(_EARLY_ENDS.get(event.reason))


def _print_events(model: Model, prompt: Prompt, seed: int, events: Iterator[Event]) -> None:
    print_json({"event": "prompt", "text": prompt.text, "ids": prompt.ids, "dropped_messages": prompt.dropped})
    texts = []
    for event in events:
        if isinstance(event, Step):
            texts.append(event.record.text)
            print_json(_token_event(event.record))
        if not isinstance(event, Ending):
            continue
        print_json(
            {
                "event": "done",
                "reason": event.reason,
                "text": "".join(texts),
                "device": model.decoder.device,
                "prompt_tokens": len(prompt.ids),
                "new_tokens": len(texts),
                "first_token_seconds": event.first_token_seconds,
                "tokens_per_second": event.tokens_per_second,
                "seed": seed,
            }
        )


def _token_event(record: TokenRecord) -> dict[str, Any]:
    def fields(candidate: Candidate, text: str) -> dict[str, Any]:
        return {"id": candidate.id, "text": text, "p_model": candidate.p_model, "p_sampled": candidate.p_sampled}

    return {
        "event": "token",
        **fields(record.chosen, record.text),
        "entropy": record.odds.entropy,
        "kept": record.odds.kept,
        "top": [fields(candidate, piece_text(candidate.piece)) for candidate in record.odds.top],
    }
