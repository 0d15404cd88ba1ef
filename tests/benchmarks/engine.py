"""What sampling and the inspection outputs cost, and how soon Stop stops: `python -m tests.benchmarks.engine`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import multiprocessing
import random
import shutil
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import onnx

from tests.benchmarks.figures import DEPTH, MIB, installed, long_text, memory, report, seconds
from tokenglass.chat.context import fit_raw
from tokenglass.chat.turn import ReplyOptions, Request, reply_to
from tokenglass.engine.decoder import CHUNK
from tokenglass.engine.generation import Decision
from tokenglass.engine.graphs.buffers import CacheBuffers, Layout
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.runtime import open_session
from tokenglass.engine.sampler import Sampling
from tokenglass.library.folder import GRAPH, read_manifest
from tokenglass.model.loading import load_model
from tokenglass.progress import unreported

ROUNDS, TOKENS = 9, 48


class BareLoop:
    """Nothing but the passes of a stock graph: no sampler, no records, no checks."""

    def __init__(self, graph):
        self.session = open_session(graph)
        self.binding = self.session.io_binding()
        past = [value for value in self.session.get_inputs() if value.name.startswith("past.")]
        self.buffers = CacheBuffers(Layout((1, value.shape[1], 8192, value.shape[3])) for value in past)
        self.buffers.commit(8192)
        for value, buffer in zip(past, self.buffers, strict=True):
            place = ("cpu", 0, np.float32, buffer.shape, buffer.ctypes.data)
            self.binding.bind_input(value.name, *place)
            self.binding.bind_output(value.name.replace("past", "present"), *place)
        self.binding.bind_output("logits")
        self.binding.bind_cpu_input("inspect_rows", np.zeros(0, np.int64))
        self.binding.bind_cpu_input("logit_rows", np.zeros(1, np.int64))

    def run(self, ids, start):
        self.binding.bind_cpu_input("input_ids", np.array([ids], np.int64))
        self.binding.bind_cpu_input("last_position", np.array([start + len(ids) - 1], np.int32))
        self.binding.bind_cpu_input("total_length", np.array(start + len(ids), np.int32))
        self.session.run_with_iobinding(self.binding)

    def speed(self, start):
        return TOKENS / seconds(lambda: [self.run([100 + step], start + step) for step in range(TOKENS)])


def without_inspection(folder, scratch):
    """The same graph, less every node that serves the deeper panels."""
    model = onnx.load(folder / GRAPH, load_external_data=False)
    graph, gone = model.graph, ("states", "qkv", "offered_rows")
    for node in [node for node in graph.node if node.output[0].endswith(".inspected") or node.output[0] in gone]:
        graph.node.remove(node)
    for output in [output for output in graph.output if output.name in gone]:
        graph.output.remove(output)
    next(node for node in graph.node if node.output[0] == "head_rows").input[0] = "final_state"
    (scratch / GRAPH).write_bytes(model.SerializeToString())
    shutil.copy(folder / f"{GRAPH}.data", scratch)
    return scratch / GRAPH


def memory_after_reading(graph):
    loop = BareLoop(graph)
    for start in range(0, 512, CHUNK):
        loop.run(range(100, 100 + CHUNK), start)
    return memory()


def reply(model, prompt, stop, tokens=None):
    request = Request(prompt, ReplyOptions(1, tokens, ignore_eos=True, speculate=False))
    return list(reply_to(model, request, lambda *_: Decision(Sampling()), stop))[-1]


def passes_alone(decoder, start):
    decoder.rewind(start)
    stop = Interrupt()
    return TOKENS / seconds(lambda: [decoder.step(100 + step, stop) for step in range(TOKENS)])


def stop_delay(model, prompt, after):
    stop = Interrupt()
    thread = threading.Thread(target=reply, args=(model, prompt, stop))
    thread.start()
    time.sleep(after)
    return 1000 * seconds(lambda: (stop.set(), thread.join()))


def main():
    choice = installed()
    report("Converted model", [read_manifest(choice.folder).size / MIB], "MiB", "at most 420")
    model = load_model(choice, unreported)
    short = fit_raw(model, "Once upon a time")
    with tempfile.TemporaryDirectory() as scratch:
        graphs = choice.folder / GRAPH, without_inspection(choice.folder, Path(scratch))
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            full, plain = pool.map(memory_after_reading, graphs, chunksize=1)
        report("Memory that the inspection outputs add", [full - plain], "MiB", "at most 40")
        bare, stripped = map(BareLoop, graphs)
        rounds = [
            (
                reply(model, short, Interrupt(), TOKENS + 1).tokens_per_second,
                passes_alone(model.decoder, 4),
                bare.speed(4) / stripped.speed(4),
            )
            for _ in range(ROUNDS + 1)
        ][1:]
        del bare, stripped
    report("Decoding with sampling", [ours for ours, _, _ in rounds], "tokens/s")
    report("Against the passes alone", [ours / bare for ours, bare, _ in rounds], "times", "at least 0.9")
    report("The stock graph against one with no inspection", [ratio for *_, ratio in rounds], "times", "at least 0.97")

    report("Stop in a reply", [stop_delay(model, short, 0.3 + random.random() / 5) for _ in range(10)], "ms", "100")
    long = fit_raw(model, long_text(model.tokenizer, DEPTH))
    model.decoder.rewind(0)
    ending = reply(model, long, Interrupt(), TOKENS)
    report(f"Reading {len(long.ids):,} tokens", [len(long.ids) / ending.first_token_seconds], "tokens/s")
    report("Decoding after them", [ending.tokens_per_second], "tokens/s")
    delays = []
    for _ in range(10):
        model.decoder.rewind(DEPTH - 512)
        delays.append(stop_delay(model, long, 0.1 + random.random() / 2))
    report("Stop in a prompt", delays, "ms", "100")


if __name__ == "__main__":
    main()
