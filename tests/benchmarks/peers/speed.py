"""Tokens a second. In each round every engine takes its turn, so a slow spell of the machine hits them all."""

import contextlib
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tests.benchmarks.peers.preparing import note

SHORT, PROMPT, DEPTHS = 16, 512, (2048, 6144)
READING = f"Reading {PROMPT}"
_STEPS = 32


def decoding(length):
    """The name of the row for decoding after so many tokens."""
    return "Decoding" if length == SHORT else f"At {length:,}"


def race(contenders, ids, threads, rounds, depths):
    """`{row: {title: speeds}}`. llama.cpp runs with flash attention and without, and each row has the faster."""
    entered = [variant for contender in contenders for variant in _variants(contender)]
    with contextlib.ExitStack() as stack:
        engines = [(contender, stack.enter_context(contender.running(threads))) for contender in entered]
        for _, ask in engines:
            ask("decoding_speed", ids[:SHORT], 4)  # Loads the model and warms up.
        note(READING)
        reading, speeds = _interleaved(engines, ("prefill_speed", ids[:PROMPT]), (rounds + 1) // 2), {}
        for length in (SHORT, *depths):
            note(decoding(length))
            # transformers would take minutes to get deep, and is far behind by then.
            running = [(each, ask) for each, ask in engines if length == SHORT or each.engine != "transformers"]
            for _, ask in running:
                ask("decoding_speed", ids[:length], 4)  # Fills the cache.
            speeds[decoding(length)] = _interleaved(running, ("decoding_speed", ids[:length], _STEPS), rounds)
    return speeds | {READING: reading}


def _variants(contender):
    if contender.engine != "llama-cpp":
        return [contender]
    return [contender.using(flash_attention=flash) for flash in (False, True)]


def _interleaved(engines, question, rounds):
    speeds = [[] for _ in engines]
    for first in range(rounds):
        for turn in range(first, first + len(engines)):
            speeds[turn % len(engines)].append(engines[turn % len(engines)][1](*question))
    fastest = {}
    for (contender, _), found in zip(engines, speeds, strict=True):
        note(f"{contender.title} {contender.settings}: {statistics.median(found):.1f} tokens/s")
        fastest[contender.title] = max(fastest.get(contender.title, found), found, key=statistics.median)
    return fastest


def memory_bandwidth(threads):
    """Bytes a second: the best of several tries at reading 1 GiB, with one stream for each thread and with two."""
    parts = np.ones((threads, 2, 2**27 // threads), np.float32)
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for read in (np.max, lambda part: np.dot(*part)) * 10:
            began = time.perf_counter()
            list(pool.map(read, parts))
            seconds.append(time.perf_counter() - began)
    return parts.nbytes / min(seconds)


def bytes_read(contender, threads, lengths):
    """`{row: bytes}`: what one step of ours has to read."""
    with contender.running(threads) as ask:
        return {decoding(length): ask("bytes_per_step", length) for length in lengths}


def growth(contender, ids, threads):
    """For each length of context: the seconds to read that far, the decoding speed there, and the process's memory."""
    seconds = 0
    with contender.running(threads) as ask:
        ask("decoding_speed", ids[:2], 4)
        for length in (128, 512, 1024, 2048, 4096, 8192):
            note(f"{contender.title} at {length:,} tokens")
            given = ids[: length - _STEPS - 1]  # The reply has to fit too.
            seconds += ask("seconds_to_read", given)
            speed = statistics.median(ask("decoding_speed", given, _STEPS) for _ in range(3))
            yield length, seconds, speed, ask("memory")
