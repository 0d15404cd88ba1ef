"""`bench`: the speed and memory of this model on this machine."""

import statistics
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from itertools import count, cycle, islice

import psutil

from tokenglass.api.loading import ensure_installed, loaded
from tokenglass.chat.timing import decoding_speed, prefill_speed
from tokenglass.cli.inputs import chosen_model
from tokenglass.cli.output import print_json
from tokenglass.library.folder import PRECISION_NAMES
from tokenglass.progress import Progress
from tokenglass.terminal import ProgressLine

_ROUNDS, _PROMPT, _SHORT_PROMPT, _STEPS = 3, 512, 4, 32
_TEXT = "A language model reads a text one token at a time, and gives the odds of each token that might come next. "


def bench(arguments: Namespace) -> None:
    choice = chosen_model(arguments)
    ensure_installed(choice)
    began = time.perf_counter()
    model = loaded(choice)
    load_seconds = time.perf_counter() - began

    info = model.info
    steps = min(_STEPS, info.context // 4)
    ids = list(islice(cycle(model.tokenizer.encode(_TEXT)), min(_PROMPT, info.context - steps - 1)))
    with ProgressLine() as progress:
        runs = count(1)

        def rounds(measure: Callable[[], float]) -> dict[str, float]:
            speeds = []
            for _ in range(_ROUNDS):
                progress(Progress("time", next(runs), 3 * _ROUNDS))
                speeds.append(measure())
            return {"median": statistics.median(speeds), "min": min(speeds), "max": max(speeds)}

        decoding = rounds(lambda: decoding_speed(model, ids[:_SHORT_PROMPT], steps))
        reading = rounds(lambda: prefill_speed(model, ids))
        after_prompt = rounds(lambda: decoding_speed(model, ids, steps))
    memory, per_token = psutil.Process().memory_info().rss, model.decoder.cache_bytes_per_token

    if arguments.json:
        print_json(
            {
                "model": info.name,
                "precision": info.precision,
                "device": info.device,
                "load_seconds": load_seconds,
                "prompt_tokens": len(ids),
                "prompt_tokens_per_second": reading,
                "tokens_per_second": decoding,
                "tokens_per_second_after_prompt": after_prompt,
                "memory_bytes": memory,
                "cache_bytes_per_token": per_token,
                "kernels": asdict(model.decoder.kernels),
            }
        )
        return
    rows = {
        "Loading": f"{load_seconds:.1f} s",
        f"Reading {len(ids):,} tokens": _speed(reading),
        "Decoding": _speed(decoding),
        f"Decoding after {len(ids):,}": _speed(after_prompt),
        "Memory in use": f"{memory / 2**20:,.0f} MiB",
        "Cache for 1,000 tokens": f"{1000 * per_token / 2**20:,.0f} MiB",
        "Kernels": str(model.decoder.kernels),
    }
    print(f"{info.title}, {PRECISION_NAMES.get(info.precision, info.precision)}, {model.decoder.placement.title}")
    for label, value in rows.items():
        print(f"{label:<24}{value}")
    print(f"Speeds are medians of {_ROUNDS} runs, with their range. They include sampling, and no speculation.")


def _speed(speeds: dict[str, float]) -> str:
    return "{median:,.1f} tokens/s ({min:,.1f} to {max:,.1f})".format(**speeds)
