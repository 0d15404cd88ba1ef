"""A GPU that is really the CPU provider. It is called cuda, and gets CUDA's graph and the device-side cache."""

from dataclasses import dataclass, replace

from tokenglass.engine import runtime
from tokenglass.engine.devices import Gpus
from tokenglass.engine.gpu.backend import Adapter, Backend, Gpu
from tokenglass.engine.gpu.device_graph import DeviceGraph
from tokenglass.engine.gpu.trial import run_trial

ADAPTER = Adapter("cuda", "Pretend (CUDA)", "driver 1")


@dataclass
class PretendGpu:
    """The hardware, which outlasts a launch. A test replaces the methods that say how it misbehaves.

    `speed` is against the CPU's 10. `spoil` changes a trial's logits; the others run in its driver.
    """

    adapter: Adapter = ADAPTER
    speed: float = 20
    trials: int = 0
    sessions: int = 0

    def spoil(self, logits):
        return logits

    def miscompile(self, graph):
        return graph

    def on_load(self):
        pass

    def on_search(self):
        pass

    def on_allocate(self):
        pass

    def launch(self):
        """What a new process would have, on a computer with this GPU."""
        return Gpus([PretendBackend(self)], self.run_trial)

    def reached(self):
        """For code that takes one GPU."""
        return Gpu(PretendBackend(self), self.adapter)

    def run_trial(self, graph, report):
        trial = run_trial(graph, report)
        if not isinstance(graph, DeviceGraph):
            return replace(trial, speed=10)
        self.trials += 1
        return replace(trial, speed=self.speed, logits=self.spoil(trial.logits))


class PretendBackend(Backend):
    kind, title, half_attention = "cuda", "CUDA", True

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def absence(self):
        return ""

    def search(self):
        self.gpu.on_search()
        return [self.gpu.adapter]

    def open_session(self, device, graph, options):
        self.gpu.sessions += 1
        self.gpu.on_load()
        return runtime.open_on_cpu(self.gpu.miscompile(graph), options)

    def to_device(self, device, session, array):
        self.gpu.on_allocate()
        return runtime.copy_to("cpu", array)

    def heavy_nodes_on_cpu(self, session):
        return []
