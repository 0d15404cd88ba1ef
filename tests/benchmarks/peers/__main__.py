"""Tokenglass beside llama.cpp, onnxruntime-genai and transformers: `python -m tests.benchmarks.peers`.

Run it on a machine that is doing nothing else. The first run builds llama.cpp, makes each engine's files and scores
them. All that is kept in .peers/; delete .peers/benchmark/ to do it afresh.
"""

import argparse
import os
import platform

import psutil

from tests.benchmarks.peers import speed, tables
from tests.benchmarks.peers.fidelity import Judge
from tests.benchmarks.peers.preparing import Files
from tests.benchmarks.peers.texts import long_prompt

# Rounds of timing, and windows of each kind of text. The larger models get fewer, to end within minutes.
EFFORT = dict.fromkeys(["smollm2-135m", "smollm2-360m", "granite4-350m"], (9, 3))
EFFORT |= dict.fromkeys(["smollm2-1.7b", "smollm3-3b"], (3, 1))
ENGINES = ["tokenglass", "llama-cpp", "genai", "transformers"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=EFFORT, default="smollm2-360m")
    parser.add_argument("--threads", type=int, default=psutil.cpu_count(logical=False))
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parts = {"choices": ["fidelity", "speed", "growth"], "default": ["fidelity", "speed"]}
    parser.add_argument("--parts", nargs="+", **parts, help="growth is our time and memory up to 8,192 tokens")
    parser.add_argument("--depths", nargs="*", type=int, choices=speed.DEPTHS, default=speed.DEPTHS)
    arguments = parser.parse_args()
    os.environ.setdefault("CMAKE_ARGS", "-DLLAVA_BUILD=OFF")  # The build is native by default, and needs no vision.

    files, threads, (rounds, windows) = Files(arguments.model), arguments.threads, EFFORT[arguments.model]
    contenders = files.contenders(arguments.engines)
    ids = long_prompt(files.checkpoint, 8192)
    print(f"{files.entry.title}, {threads} threads, {platform.system()} on {platform.machine()}\n")
    if "fidelity" in arguments.parts:
        judge = Judge(files, windows, threads)
        scores = {each.title: judge.measure(each) for each in contenders if each.engine != "transformers"}
        tables.print_fidelity(scores, {each.title: each.size for each in contenders})
        print(f"KL is the mean over {judge.tokens:,} one-token steps, in nats.")
        if "llama-cpp" in arguments.engines:
            print(f"The F16 GGUF that was quantised has a KL of {judge.check_gguf():.1g}.")
        print()
    if "speed" in arguments.parts:
        speeds = speed.race(contenders, ids, threads, rounds, arguments.depths)
        tables.print_speeds(speeds)
        lengths = (speed.SHORT, *arguments.depths)
        ours = [each for each in contenders if each.engine == "tokenglass"]
        if read := {each.title: speed.bytes_read(each, threads, lengths) for each in ours}:
            tables.print_bandwidth(speeds, read, speed.memory_bandwidth(threads))
        for contender in {each.engine: each for each in contenders}.values():
            with contender.running(threads) as ask:
                print(f"- {ask('version')}")
        print()
    if "growth" in arguments.parts:
        tables.print_growth(contenders[0].title, speed.growth(contenders[0], ids, threads))


if __name__ == "__main__":
    main()
