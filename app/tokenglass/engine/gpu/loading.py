"""Loads a model on one GPU, and tries it against the CPU the first time."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnx

from tokenglass.engine.cpu import open_cpu_graph
from tokenglass.engine.decoder import Decoder
from tokenglass.engine.gpu import crashes, verdicts
from tokenglass.engine.gpu.attention_check import longest_sound_pass
from tokenglass.engine.gpu.backend import Gpu
from tokenglass.engine.gpu.device_graph import DeviceGraph
from tokenglass.engine.gpu.sessions import open_converted
from tokenglass.engine.gpu.trial import RunTrial, Trial, fault, warm_up
from tokenglass.engine.gpu.verdicts import Verdict
from tokenglass.engine.graphs.converted import ConvertedGraph
from tokenglass.engine.graphs.protocol import Dialect, Graph
from tokenglass.engine.placement import DeviceError, DeviceTakenError, Placement
from tokenglass.engine.runtime import session_options
from tokenglass.errors import Cancelled, DamagedModelError
from tokenglass.progress import Report

# The most that a probability may differ from the CPU's. Each device rounds a quantised model's activations its own way.
QUANTISED_TOLERANCE, FLOAT_TOLERANCE = 0.1, 0.02
# Beyond this many times the tolerance, not even a GPU that was asked for by name is used.
FAR_OFF = 2


@dataclass(frozen=True)
class GpuLoader:
    """Opens one model's graph on whichever GPU it is given."""

    path: Path
    context: int
    threads: int | None
    dialect: Dialect
    report: Report
    run_trial: RunTrial

    def load(self, gpu: Gpu, *, insist: bool) -> Decoder:
        """Unless told to `insist`, it refuses a GPU that is slower than the CPU or has failed before."""
        adapter = gpu.adapter
        verdict = verdicts.recall(self.path, adapter)
        if verdict and verdict.objection and not insist:
            raise DeviceError(f"{verdict.objection} Choose it by name to {'try again' if verdict.fault else 'use it'}.")
        if verdict and not verdict.fault:
            with self._starting(gpu):
                decoder = self._open(gpu, verdict.longest_pass)
                warm_up(decoder.graph, self.report)  # A driver may fall only when it compiles its first kernels.
            return decoder
        # The CPU goes first and is let go. A fault of the model is then not laid on the GPU, nor is memory doubled.
        reference = self._reference()
        try:
            with self._starting(gpu):
                decoder, verdict = self._try(gpu, reference)
        except DeviceError as error:
            if not isinstance(error, DeviceTakenError):
                verdicts.remember(self.path, adapter, Verdict(str(error)))
            raise
        verdicts.remember(self.path, adapter, verdict)
        if objection := verdict.fault if insist else verdict.objection:
            del decoder  # The error's traceback would keep the GPU's memory.
            raise DeviceError(objection)
        return decoder

    @contextlib.contextmanager
    def _starting(self, gpu: Gpu) -> Iterator[None]:
        with crashes.watching(gpu.adapter.name, f"it loaded a model on {gpu.adapter.title}"):
            try:
                yield
            except (Cancelled, DeviceTakenError):
                raise
            except Exception as error:  # ONNX Runtime's exceptions have no common base.
                raise DeviceError(f"{str(error).strip().rstrip('.')}.") from error

    def _reference(self) -> Trial:
        graph, _ = open_cpu_graph(self.path, self.context, threads=self.threads, dialect=self.dialect)
        trial = self.run_trial(graph, self.report)
        if not np.isfinite(trial.logits).all():
            raise DamagedModelError("The model gave logits that are not numbers. Its weights may be damaged.")
        return trial

    def _open(self, gpu: Gpu, longest_pass: int) -> Decoder:
        graph: Graph
        open_hooked = None
        if self.dialect is ConvertedGraph:
            session = open_converted(self.path, gpu, self.threads)
            graph = DeviceGraph(session, self.context, gpu, longest_pass)
            open_hooked = cache(partial(self._open_hooked, gpu, longest_pass))
        else:
            session = gpu.open_session(self.path, session_options(self.threads))
            graph = self.dialect(session, self.context)
        left = gpu.backend.heavy_nodes_on_cpu(session)
        note = f"{len(left):,} operators ({', '.join(sorted(set(left)))}) have no kernel there, and run on the CPU."
        return Decoder(
            graph, Placement(gpu.adapter.name, gpu.adapter.title, note if left else ""), open_hooked=open_hooked
        )

    def _open_hooked(self, gpu: Gpu, longest_pass: int) -> Graph:
        try:
            return DeviceGraph(open_converted(self.path, gpu, self.threads, hooked=True), 1, gpu, longest_pass)
        except DeviceError as error:
            raise DeviceError(f"A changed model needs a second copy of the weights on the GPU. {error}") from error

    def _try(self, gpu: Gpu, reference: Trial) -> tuple[Decoder, Verdict]:
        tolerance, longest_pass = QUANTISED_TOLERANCE, 0
        if self.dialect is ConvertedGraph:
            graph = onnx.load(self.path, load_external_data=False).graph
            longest_pass = longest_sound_pass(graph, gpu)
            if all(node.op_type not in ("MatMulNBits", "MatMulIntegerToFloat") for node in graph.node):
                tolerance = FLOAT_TOLERANCE
        decoder = self._open(gpu, longest_pass)
        trial = self.run_trial(decoder.graph, self.report)
        wrong, doubt = (fault(trial, reference, limit) for limit in (FAR_OFF * tolerance, tolerance))
        return decoder, Verdict(wrong, doubt, trial.speed, reference.speed, longest_pass)
