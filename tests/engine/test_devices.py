"""Choosing a device, with a pretended GPU. tests/peers runs the real WebGPU and CUDA packages."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

from tests.convert.graphs import convert
from tests.pretend_gpu import PretendGpu
from tests.tiny_model import write_tiny_gemma
from tokenglass.engine.devices import Gpus, list_devices
from tokenglass.engine.gpu import nvidia, vulkan
from tokenglass.engine.gpu.cuda import CudaBackend
from tokenglass.engine.gpu.webgpu import WebGpuBackend
from tokenglass.engine.opening import open_decoder
from tokenglass.engine.placement import ON_CPU, DeviceError
from tokenglass.engine.runtime import Hardware
from tokenglass.errors import Cancelled

# It stops inside the driver, says so, and waits to be killed.
STUCK = """
import pathlib, sys
from tests.pretend_gpu import PretendGpu
from tokenglass.engine.opening import open_decoder
gpu = PretendGpu()
setattr(gpu, sys.argv[2], lambda: (print("stuck", flush=True), sys.stdin.read()))
open_decoder(pathlib.Path(sys.argv[1]), 64, threads=1, gpus=gpu.launch())
"""
ON_THE_CPU = """
import pathlib, sys
from tokenglass.engine.opening import open_decoder
open_decoder(pathlib.Path(sys.argv[1]), 64, "cpu", threads=1)
print(*sys.modules)
"""


@pytest.fixture(scope="module")
def graph(tmp_path_factory, checkpoint):
    return convert(write_tiny_gemma(tmp_path_factory.mktemp("gemma"), checkpoint, vocab_size=300), "fp32")


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.delenv("TOKENGLASS_AUTO", raising=False)
    return PretendGpu()


@pytest.fixture
def launch(graph, gpu):
    """Where the model runs in what stands for a new process."""

    def launch(device="auto", gpus=None, **options):
        return open_decoder(graph, 64, device, threads=1, gpus=gpus or gpu.launch(), **options).placement

    return launch


@pytest.fixture
def stuck(graph, pytestconfig):
    def start(where):
        command = [sys.executable, "-c", STUCK, graph, where]
        process = subprocess.Popen(command, cwd=pytestconfig.rootpath, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdout.readline().strip() == b"stuck"
        return process

    return start


def kill(process):
    process.kill()
    process.communicate()


def test_the_cpu_needs_neither_onnx_nor_a_gpus_plugin(graph):
    imported = set(subprocess.check_output([sys.executable, "-c", ON_THE_CPU, graph], text=True).split())
    assert imported & {"onnxruntime", "onnx", "onnxruntime_ep_webgpu"} == {"onnxruntime"}


def test_with_no_gpu_auto_loads_no_plugin_writes_nothing_and_says_nothing(launch, monkeypatch, home, capfd):
    virtual_screen = Hardware(0x1234, "", "", discrete=False)
    webgpu = WebGpuBackend(
        display_hardware=lambda: [virtual_screen], plugin_version=lambda: pytest.fail("The plugin was loaded.")
    )
    gpus = Gpus([CudaBackend(installed=lambda: False), webgpu])
    for name in ("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "TOKENGLASS_AUTO"):
        monkeypatch.delenv(name, raising=False)
    assert launch(gpus=gpus) == ON_CPU
    assert [(device.name, device.available) for device in list_devices(gpus)] == [
        ("cpu", True),
        ("webgpu", False),
        ("cuda", False),
    ]
    with pytest.raises(DeviceError, match=r"webgpu cannot be used\. No GPU was found"):
        launch("webgpu", gpus)
    assert not home.exists()
    assert capfd.readouterr() == ("", "")


def test_webgpu_offers_the_discrete_gpu_first_and_software_only_when_there_is_no_other(monkeypatch):
    def offered(*types):
        found = [vulkan.PhysicalDevice(f"GPU {index}", kind, 1) for index, kind in enumerate(types)]
        backend = WebGpuBackend(vulkan_devices=lambda: found, plugin_version=lambda: "1")
        return [(adapter.name, adapter.title, adapter.software) for adapter in backend.search()]

    monkeypatch.setattr(sys, "platform", "linux")
    assert offered(vulkan.SOFTWARE, vulkan.INTEGRATED, vulkan.DISCRETE, vulkan.DISCRETE) == [
        ("webgpu", "GPU 2 (WebGPU)", False),
        ("webgpu:1", "GPU 1 (WebGPU)", False),
    ]
    assert offered(vulkan.SOFTWARE) == [("webgpu", "GPU 0 (WebGPU)", True)]
    with pytest.raises(DeviceError, match="Vulkan driver"):
        offered()


def test_auto_keeps_a_faster_gpu_and_tries_it_once_for_each_model_and_driver(gpu, launch, graph):
    assert [launch().title, launch().title, launch("cuda").title] == ["Pretend (CUDA)"] * 3
    assert gpu.trials == 1
    gpu.adapter = replace(gpu.adapter, versions="driver 2")
    launch()
    os.utime(graph, ns=(0, graph.stat().st_mtime_ns + 10**10))
    launch()
    assert gpu.trials == 3


def test_auto_passes_over_a_slower_gpu_which_can_still_be_named(gpu, launch):
    gpu.speed = 4
    first, sessions, second = launch(), gpu.sessions, launch()
    for placement in (first, second):
        assert placement.device == "cpu"
        assert "4.0 tokens a second, and the CPU 10.0" in placement.note
    assert gpu.sessions == sessions
    assert launch("cuda").device == "cuda"


@pytest.mark.parametrize("driver", [12080, 13000])
def test_a_card_too_old_for_cuda_is_refused_and_auto_goes_on_to_webgpu(gpu, launch, driver):
    cards = [nvidia.Card("GeForce GTX 1060", (6, 1))]
    gpu.adapter = replace(gpu.adapter, name="webgpu")
    other = gpu.launch()
    gpus = replace(
        other, backends=[CudaBackend(installed=lambda: True, cuda_devices=lambda: (cards, driver)), *other.backends]
    )
    with pytest.raises(DeviceError, match=r"GTX 1060 is too old for CUDA 13.*--device webgpu"):
        launch("cuda", gpus)
    listed, placement = list_devices(gpus)[-1], launch(gpus=gpus)
    assert (listed.name, listed.available, placement.device) == ("cuda", False, "webgpu")
    assert "too old" in listed.reason and "too old" in placement.note


def test_an_old_card_does_not_rule_out_a_newer_one_beside_it():
    cards = [nvidia.Card("Titan V", (7, 0)), nvidia.Card("GeForce GTX 1650", (7, 5))]
    gpus = Gpus([CudaBackend(installed=lambda: True, cuda_devices=lambda: (cards, 13000))])
    assert [(device.name, device.available) for device in list_devices(gpus)[1:]] == [("cuda", False), ("cuda:1", True)]


def test_auto_never_opens_a_software_adapter(gpu, launch):
    gpu.adapter = replace(gpu.adapter, software=True)
    assert "software adapter" in launch().note
    assert gpu.sessions == 0


def test_the_environment_can_keep_auto_on_the_cpu(gpu, launch, monkeypatch):
    monkeypatch.setenv("TOKENGLASS_AUTO", "cpu")
    assert (launch(), launch("cuda").device) == (ON_CPU, "cuda")


def sure_of_one_token(logits):
    logits[20, 7] += 20
    return logits


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda logits: logits * np.nan, "not numbers"),
        (sure_of_one_token, "probabilities differ"),
        (lambda logits: logits * 0.65, "differ|far from"),
    ],
)
def test_wrong_numbers_are_caught_at_load_and_naming_the_gpu_tries_again(gpu, launch, spoil, words):
    gpu.spoil = spoil
    with pytest.raises(DeviceError, match=words):
        launch("cuda")
    del gpu.spoil
    assert launch().device == "cpu"
    assert [launch("cuda").device, launch().device] == ["cuda", "cuda"]


def test_numbers_that_are_a_little_off_are_not_for_auto(gpu, launch):
    def a_little_off(logits):
        row = logits[20]
        p = np.exp(row) / np.exp(row).sum()
        token = p.argmax()
        wanted = p[token] + 0.03
        row[token] += np.log(wanted / (1 - wanted) * (1 - p[token]) / p[token])
        return logits

    gpu.spoil = a_little_off
    assert re.search(r"by up to 0\.0(3|29).*the limit is 0\.02", launch().note)
    assert launch("cuda").device == "cuda"


def test_a_gpu_that_ignores_the_sliding_window_is_refused(gpu, launch):
    def without_windows(graph):
        model = onnx.load_from_string(graph)
        for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
            if attribute.name == "local_window_size":
                attribute.i = -1
        return model.SerializeToString()

    gpu.miscompile = without_windows
    assert "attention gives other numbers" in launch().note


def test_a_gpu_that_cannot_load_the_model_is_explained(gpu, launch):
    def fail():
        raise RuntimeError("out of memory")

    gpu.on_load = fail
    assert "Pretend (CUDA) is not used. out of memory." in launch().note
    with pytest.raises(DeviceError, match="only cuda"):
        launch("cuda:1")


def test_a_cancelled_trial_counts_neither_as_a_verdict_nor_as_a_crash(gpu, launch):
    def report(progress):
        if gpu.sessions:
            raise Cancelled

    with pytest.raises(Cancelled):
        launch(report=report)
    assert launch().device == "cuda"


def test_damaged_notes_or_a_folder_that_cannot_be_written_cost_only_a_new_trial(gpu, launch, home):
    home.mkdir()
    (home / "devices").write_text("in the way")
    assert launch().device == "cuda"
    (home / "devices").unlink()
    launch()
    for note in [*(home / "devices").iterdir(), home / "devices" / "crash.json"]:
        note.write_text('{"speed": [')
    assert (launch().device, gpu.trials) == ("cuda", 3)


def test_a_process_that_dies_in_the_driver_keeps_only_the_next_launch_on_the_cpu(gpu, launch, stuck):
    process = stuck("on_load")
    try:
        assert launch().device == "cuda"  # The other process is alive.
    finally:
        kill(process)
    next_launch = gpu.launch()
    sessions, placement = gpu.sessions, launch(gpus=next_launch)
    assert (placement.device, gpu.sessions) == ("cpu", sessions)
    assert "ended while it loaded a model on Pretend (CUDA)" in placement.note
    assert launch(gpus=next_launch).device == "cpu"
    assert launch().device == "cuda"


def test_two_deaths_in_a_row_keep_auto_off_the_gpu_until_it_is_named(gpu, launch, stuck):
    gpu.on_search = lambda: pytest.fail("The driver was asked again.")
    kill(stuck("on_search"))
    assert "looked for a GPU" in list_devices(gpu.launch())[-1].reason
    with pytest.raises(DeviceError, match="may have crashed"):
        launch("cuda")
    kill(stuck("on_search"))
    for _ in range(2):
        assert "2 times in a row" in launch().note
    del gpu.on_search
    assert [launch("cuda").device, launch().device] == ["cuda", "cuda"]


def test_a_gpu_that_only_this_process_cannot_use_is_tried_at_the_next_launch(gpu, launch):
    webgpu = WebGpuBackend()
    webgpu.claim("webgpu:1")
    gpu.on_load = lambda: webgpu.claim("webgpu")
    assert "keeps one GPU" in launch().note
    del gpu.on_load
    assert launch().device == "cuda"
