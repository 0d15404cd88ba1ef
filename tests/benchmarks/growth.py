"""What ten times the usual input costs: `python -m tests.benchmarks.growth [WORD]` runs the cases that WORD names.

Each measurement has a process of its own, and counts processor time, which other programs hardly disturb. The model is
a tiny random one with the real tokenizer and template, so that the figures are those of the code around it.
"""

import os

os.environ.update(ORT_DISABLE_TELEMETRY="1", TOKENGLASS_THREADS="1", OPENBLAS_NUM_THREADS="1", TOKENGLASS_AUTO="cpu")

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.figures import installed
from tests.benchmarks.growth_cases import CASES, measure
from tests.tiny_model import write_tiny_llama


def measured(model, name, size):
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "tests.benchmarks.growth", "--one", model, name, str(size)]
        printed = subprocess.check_output(command, env=os.environ | {"TOKENGLASS_HOME": home})
    return json.loads(printed.splitlines()[-1])


def main(word=""):
    tokenizer_files = installed("smollm2-135m").folder
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TOKENGLASS_HOME"] = scratch
        tiny = write_tiny_llama(Path(scratch) / "tiny", tokenizer_files, max_position_embeddings=8192)
        model = str(installed(str(tiny)).folder)
        print(f"{'':<52}{'usual':>8}{'tenfold':>9}{'ratio':>7}{'added memory':>17}{'longest pause':>15}")
        for name, (_, size) in CASES.items():
            if word in name:
                (time, memory, _), (more_time, more_memory, pause) = (
                    measured(model, name, n) for n in (size // 10, size)
                )
                paused = f"{1000 * pause:,.0f} ms" if pause else ""
                print(
                    f"{name:<52}{time:>6.2f} s{more_time:>7.2f} s{more_time / time:>7.1f}"
                    f"{f'{memory:.0f}, {more_memory:.0f} MiB':>17}{paused:>15}",
                    flush=True,
                )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(measure(sys.argv[2], sys.argv[3], int(sys.argv[4]))))
    else:
        main(*sys.argv[1:])
