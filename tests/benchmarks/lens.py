"""How long a lens takes to fit, and how well it reads other text: `python -m tests.benchmarks.lens [MODEL]`.

The model's files are linked into a scratch data folder, so the lens is fitted afresh and your own is left alone.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.benchmarks.figures import MIB, installed, memory, report, seconds
from tests.held_out import among_final_fifty, held_out_states
from tokenglass.engine.interrupt import Interrupt
from tokenglass.insight.layers import trace
from tokenglass.insight.lens_fitting import calibrated_lens
from tokenglass.library import lens_file
from tokenglass.library.source import resolve
from tokenglass.model.access import ModelAccess
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported


def measure(folder, every):
    model, used = load_model(ModelChoice(resolve(str(folder))), unreported), [memory()]
    access = ModelAccess(model, Interrupt(), lambda _: used.append(memory()))
    began = time.process_time()
    report("Fitting", [seconds(lambda: calibrated_lens(access))], "s", "under 60")
    report("Its processor time", [time.process_time() - began], "s")
    report("Its extra memory, at most", [max(used) - used[0]], "MiB")
    report("The lens's file", [lens_file.location(folder).stat().st_size / MIB], "MiB")

    lens, decoder = calibrated_lens(access), access.scratch(model.tokenizer.encode_raw("The cat sat on the"))
    for name, through in (("plain", None), ("calibrated", lens)):
        looks = [seconds(lambda through=through: trace(decoder, 4, Interrupt(), lens=through)) for _ in range(5)]
        report(f"One look through the {name} lens", [1000 * look for look in looks], "ms")

    states = held_out_states(model, 1000)[:, ::every]
    print(f"The leader is among the final fifty, at {states.shape[1]} positions of other text:")
    layers = range(len(states) - 1)
    plain, fitted = (among_final_fifty(model, states, layers, through) for through in (None, lens))
    for layer in layers:
        print(f"  layer {layer:2}: plain {plain[layer]:4.0%}, calibrated {fitted[layer]:4.0%}")
    middle = slice(len(states) // 3, 2 * len(states) // 3)
    report("In the middle third, plain", 100 * plain[middle], "%")
    report("In the middle third, calibrated", 100 * fitted[middle], "%", "at least 75")
    report("Its mean", [100 * np.mean(fitted[middle])], "%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="granite4-350m")
    parser.add_argument("--every", type=int, default=5, metavar="N", help="score every Nth position")
    arguments = parser.parse_args()
    original = installed(arguments.model).folder
    with tempfile.TemporaryDirectory(dir=original.parent.parent) as scratch:
        os.environ["TOKENGLASS_HOME"] = scratch
        folder = Path(scratch, "model")
        folder.mkdir()
        for file in original.iterdir():
            if file.name != lens_file.NAME:
                (folder / file.name).hardlink_to(file)
        measure(folder, arguments.every)


if __name__ == "__main__":
    main()
