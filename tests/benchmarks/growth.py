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
import time
from pathlib import Path

import psutil

from tests.benchmarks import growth_cases, growth_inputs
from tests.benchmarks.figures import MIB, installed, memory
from tests.tiny_model import write_tiny_llama

CASES = growth_cases.CASES | growth_inputs.CASES


def measure(model, name, size):
    """Seconds of processor time, MiB that the peak adds, and the window's longest pause in seconds."""
    work = CASES[name][0](model, size)
    before, began = memory(), processor_time()
    pause = work()
    return processor_time() - began, peak_memory() - before, pause if isinstance(pause, float) else None


def processor_time():
    """With that of the parsers' processes."""
    return time.process_time() + sum(os.times()[2:4])


def peak_memory():
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    used = psutil.Process().memory_info()
    return getattr(used, "peak_wset", used.rss) / MIB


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
                (usual, added, _), (tenfold, more_added, pause) = (measured(model, name, n) for n in (size // 10, size))
                paused = f"{1000 * pause:,.0f} ms" if pause else ""
                print(
                    f"{name:<52}{usual:>6.2f} s{tenfold:>7.2f} s{tenfold / usual:>7.1f}"
                    f"{f'{added:.0f}, {more_added:.0f} MiB':>17}{paused:>15}",
                    flush=True,
                )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(measure(sys.argv[2], sys.argv[3], int(sys.argv[4]))))
    else:
        main(*sys.argv[1:])
