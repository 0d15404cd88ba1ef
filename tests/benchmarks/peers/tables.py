"""The results as Markdown."""

import statistics

from tests.benchmarks.peers.preparing import OURS_4, OURS_8, Q4_0, Q4_K_M, Q8_0

MIB = 2**20


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def print_speeds(speeds):
    titles = next(iter(speeds.values()))
    rows = [[title, *(_spread(row[title], 1) if title in row else "–" for row in speeds.values())] for title in titles]
    for ours, theirs in _rivals(titles):
        # Each ratio is of two runs in the same round.
        ratios = ([a / b for a, b in zip(row[ours], row[theirs], strict=True)] for row in speeds.values())
        rows.append([f"{ours} ÷ {theirs}", *(_spread(values, 2) for values in ratios)])
    print_table(["Tokens a second: median (range)", *speeds], rows)


def print_bandwidth(speeds, read, bandwidth):
    """`read` has, for each title and row, the bytes that a step reads."""
    rows = [
        [title, *(f"{size * statistics.median(speeds[row][title]) / bandwidth:.0%}" for row, size in sizes.items())]
        for title, sizes in read.items()
    ]
    print_table([f"Share of the memory's {bandwidth / 1e9:.1f} GB/s", *next(iter(read.values()))], rows)


def print_fidelity(scores, sizes):
    kinds = ("prose", "code", "chat", "all")
    rows = [
        [title, f"{sizes[title] / MIB:,.0f}", *(f"{score[kind]:.4f}" for kind in kinds), f"{score['top']:.1%}"]
        for title, score in scores.items()
    ]
    for ours, theirs in _rivals(scores):
        ratios = [sizes[ours] / sizes[theirs], *(scores[ours][kind] / scores[theirs][kind] for kind in kinds)]
        rows.append([f"{ours} ÷ {theirs}", *(f"{ratio:.2f}" for ratio in ratios), ""])
    print_table(["Against fp32", "MiB", *(f"KL, {kind}" for kind in kinds), "Same top token"], rows)


def print_growth(title, measured):
    rows = [
        [f"{length:,}", f"{seconds:.1f}", f"{speed:.1f}", f"{memory / MIB:,.0f}"]
        for length, seconds, speed, memory in measured
    ]
    print_table([f"{title}: tokens in context", "Seconds to read them", "Decoding, tokens/s", "Memory, MiB"], rows)


def _rivals(titles):
    return [pair for pair in ((OURS_8, Q8_0), (OURS_4, Q4_0), (OURS_4, Q4_K_M)) if set(pair) <= set(titles)]


def _spread(values, digits):
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f}–{max(values):.{digits}f})"
