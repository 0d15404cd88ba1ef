"""Tokens a second. In each round every engine takes its turn, so a slow spell of the machine hits them all."""

import contextlib
import json
import statistics

from tests.benchmarks.peers.preparing import note

SHORT, PROMPT, DEPTH = 16, 512, 2048
DECODING, DEEP, READING = "Decoding", f"Decoding at {DEPTH:,}", f"Reading {PROMPT}"
_STEPS = 32


def race(contenders, ids, threads, rounds, best):
    """`{row: {title: speeds}}`. `best` gives llama.cpp's settings for each row."""
    speeds = {}
    for row in (DECODING, READING, DEEP):
        note(row)
        # transformers would take minutes to get so deep, and is far behind by then.
        entered = [
            contender.using(**best.get(contender.title, {}).get(row, {}))
            for contender in contenders
            if (contender.engine, row) != ("transformers", DEEP)
        ]
        found = _interleaved(entered, row, ids, threads, (rounds + 1) // 2 if row == READING else rounds)
        speeds[row] = {contender.title: values for contender, values in zip(entered, found, strict=True)}
    return speeds


def best_settings(contender, ids, threads, stored):
    """llama.cpp's fastest settings for each row. They are found once for each number of threads."""
    if not stored.exists():
        note(f"Finding the best settings of {contender.title}")

        def fastest(row, choices, rounds):
            found = _interleaved([contender.using(**choice) for choice in choices], row, ids, threads, rounds)
            for choice, speeds in zip(choices, found, strict=True):
                note(f"{row}, {choice}: {statistics.median(speeds):.1f} tokens/s")
            return max(zip(choices, found, strict=True), key=lambda pair: statistics.median(pair[1]))[0]

        attention = [{"flash_attention": flash} for flash in (False, True)]
        best = {DECODING: fastest(DECODING, attention, 5), DEEP: fastest(DEEP, attention, 3)}
        best[READING] = fastest(READING, [choice | {"batch": size} for choice in attention for size in (128, 512)], 2)
        stored.write_text(json.dumps(best), encoding="utf-8")
    return json.loads(stored.read_bytes())


def _interleaved(contenders, row, ids, threads, rounds):
    given = ids[: DEPTH if row == DEEP else SHORT]
    question = ("prefill_speed", ids[:PROMPT]) if row == READING else ("decoding_speed", given, _STEPS)
    with contextlib.ExitStack() as stack:
        engines = [stack.enter_context(contender.running(threads)) for contender in contenders]
        for ask in engines:
            ask("decoding_speed", given, 4)  # Loads the model, fills the cache and warms up.
        speeds = [[] for _ in engines]
        for first in range(rounds):
            for turn in range(first, first + len(engines)):
                speeds[turn % len(engines)].append(engines[turn % len(engines)](*question))
    return speeds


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
