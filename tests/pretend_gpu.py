"""A GPU that is really the CPU provider. It is called cuda, so it gets CUDA's graph and the device-side cache."""

from dataclasses import dataclass, replace

from tokenglass.engine import devices, runtime
from tokenglass.engine.gpu import adapters, loading
from tokenglass.engine.gpu.adapters import Adapter
from tokenglass.engine.gpu.device_graph import DeviceGraph


@dataclass
class PretendGpu:
    """`speed` is against the CPU's 10. `spoil` changes a trial's logits; the others run in its driver."""

    adapter: Adapter
    speed: float = 20
    trials: int = 0
    sessions: int = 0

    def spoil(self, logits):
        return logits

    def on_load(self):
        pass

    def on_search(self):
        pass


def install(patch):
    gpu = PretendGpu(Adapter("cuda", "Pretend (CUDA)", "driver 1"))
    real_trial = loading.run_trial

    def search():
        gpu.on_search()
        return [gpu.adapter]

    def open_on_gpu(graph, device, options):
        gpu.sessions += 1
        gpu.on_load()
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        return runtime.onnxruntime.InferenceSession(graph, options, providers=[runtime.CPU])

    def run_trial(graph, report):
        trial = real_trial(graph, report)
        if not isinstance(graph, DeviceGraph):
            return replace(trial, speed=10)
        gpu.trials += 1
        return replace(trial, speed=gpu.speed, logits=gpu.spoil(trial.logits))

    patch.delenv("TOKENGLASS_AUTO", raising=False)
    patch.setattr(devices, "_found", {})
    patch.setattr(runtime, "has_cuda", lambda: True)
    patch.setattr(adapters, "webgpu_expected", lambda: False)
    patch.setattr(adapters, "cuda_adapters", search)
    patch.setattr(runtime, "_open_on_gpu", open_on_gpu)
    patch.setattr(
        "tokenglass.engine.gpu.device_buffers.to_device", lambda s, _, array: runtime.to_device(s, "cpu", array)
    )
    patch.setattr(loading, "heavy_nodes_on_cpu", lambda session: [])
    patch.setattr(loading, "run_trial", run_trial)
    return gpu
