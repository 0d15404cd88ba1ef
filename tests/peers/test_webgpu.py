"""The WebGPU path on lavapipe, against the CPU."""

import importlib
import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.convert.graphs import convert
from tests.device_checks import IDS, assert_close, cache_of, softmax
from tests.peers import lavapipe
from tests.replies import GREEDY, answer, ask, steady
from tests.tiny_export import true_logits, write_export, write_text_files
from tests.tiny_model import CONFIG, write_tiny_gemma, write_tiny_gpt2, write_tiny_llama
from tokenglass.engine.devices import Gpus
from tokenglass.engine.gpu.webgpu import WebGpuBackend
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.opening import open_decoder
from tokenglass.engine.runtime import heavy_nodes_on_cpu
from tokenglass.errors import Cancelled
from tokenglass.insight.attention import attention_row, read_architecture
from tokenglass.insight.contributions import contributions
from tokenglass.library import store
from tokenglass.library.fit import GPU_LOAD_PEAK
from tokenglass.library.source import resolve
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import Changes, Steering
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

# lavapipe's memory is the process's own, so this is the peak of both. The driver is started first, and not counted.
PEAK = """
import pathlib, re, sys
from tokenglass.engine.gpu.backend import Gpu
from tokenglass.engine.gpu.device_buffers import DeviceRows
from tokenglass.engine.gpu.device_graph import DeviceGraph
from tokenglass.engine.gpu.sessions import open_converted
from tokenglass.engine.gpu.webgpu import WebGpuBackend
def kib(name):
    return int(re.search(name + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
backend = WebGpuBackend()
gpu = Gpu(backend, backend.adapters()[0])
rows = DeviceRows(gpu, 1, 64, "float32")
rows.fetch(rows.zeros(1, 4)[0], 1)
before = kib("VmRSS")
DeviceGraph(open_converted(pathlib.Path(sys.argv[1]), gpu, threads=1), 16, gpu).keys(0, 1)
print(1024 * (kib("VmHWM") - before))
"""


@pytest.fixture(scope="module", autouse=True)
def driver(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(pytestconfig.rootpath / "packaging")
        for name, value in lavapipe.variables(importlib.import_module("system_packages")).items():
            patch.setenv(name, value)
        patch.delenv("TOKENGLASS_AUTO", raising=False)
        yield


@pytest.fixture
def gpus():
    """A search of its own, since an earlier one may have come before the driver."""
    return Gpus([WebGpuBackend()])


def tokenglass(*arguments, **variables):
    command = [sys.executable, "-m", "tokenglass", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | variables)


def assert_on_the_device(decoder):
    assert (decoder.device, decoder.placement.note) == ("webgpu", "")
    assert "llvmpipe" in decoder.placement.title
    assert heavy_nodes_on_cpu(decoder.graph.session) == []
    assert all(buffer.device_name().lower() == "webgpu" for buffer in decoder.graph.on_device)


def chat(model, forced):
    """A streamed reply, an attention row, and a branch from the reply's second token. `forced` keeps two in step."""
    conversation, question = ask("What is the capital of France?")
    conversation.settings = replace(conversation.settings, system="Be brief.")  # The default one is long.
    logits = []
    reply = answer(model, conversation, question, steady(GREEDY, forced), tokens=3, logits=logits).reply
    before = cache_of(model.decoder)
    architecture = read_architecture(model.decoder, model.folder)
    row = attention_row(model.decoder, architecture, len(reply.prompt.ids) - 2, Interrupt())
    assert np.array_equal(cache_of(model.decoder), before)
    (word,) = model.tokenizer.encode(" city")
    decide = steady(GREEDY, {1: word})
    answer(model, conversation, question, decide, tokens=2, inherited=reply.records[:1], logits=logits)
    return reply.ids, softmax(np.array(logits)), row.weights


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("int8", 0.1)])
def test_the_real_model_streams_branches_and_attends_as_on_the_cpu(request, gpus, precision, tolerance):
    source = resolve(str(request.getfixturevalue(f"{precision}_folder")))
    on_cpu, on_gpu = (load_model(ModelChoice(source, device=device), unreported, gpus) for device in ("cpu", "webgpu"))
    assert_on_the_device(on_gpu.decoder)
    ids, probabilities, attention = chat(on_cpu, {})
    _, gpu_probabilities, gpu_attention = chat(on_gpu, enumerate(ids))
    assert len(probabilities) == 5
    np.testing.assert_allclose(gpu_probabilities, probabilities, rtol=0, atol=tolerance)
    np.testing.assert_allclose(gpu_attention, attention, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("write", "precision", "tolerance"),
    [(write_tiny_gemma, "fp32", 1e-4), (write_tiny_gpt2, "fp32", 1e-4), (write_tiny_llama, "int4", 0.05)],
)
def test_each_kind_of_graph_gives_the_cpus_numbers_as_its_cache_grows(
    tmp_path, checkpoint, monkeypatch, gpus, write, precision, tolerance
):
    gpus.backends[0].first_capacity = 36
    monkeypatch.setitem(CONFIG, "vocab_size", 300)
    graph = convert(write(tmp_path / "Zoë 李", checkpoint), precision)
    decoder = open_decoder(graph, 100, "webgpu", gpus=gpus)
    assert_on_the_device(decoder)
    decoder.prefill(IDS[:20], Interrupt())
    assert_close(decoder, open_decoder(graph, 100, "cpu"), tolerance)


def test_loading_an_8_bit_model_takes_at_most_twice_its_file(int8_folder):
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK, int8_folder / "model.onnx"]))
    assert 1 < peak / (int8_folder / "model.onnx.data").stat().st_size < GPU_LOAD_PEAK == 2


def test_a_stopped_look_changes_nothing_and_the_model_goes_on(tmp_path, checkpoint, gpus):
    graph = convert(write_tiny_llama(tmp_path, checkpoint, vocab_size=300), "fp32")
    decoder, on_cpu = (open_decoder(graph, 100, device, gpus=gpus) for device in ("webgpu", "cpu"))
    decoder.prefill(IDS[:20], Interrupt())
    before, stop = cache_of(decoder), Interrupt()
    stop.set()
    with pytest.raises(Cancelled):
        decoder.score(range(4, 9), stop)
    assert np.array_equal(cache_of(decoder), before)
    np.testing.assert_allclose(decoder.prefill(IDS, Interrupt()), on_cpu.prefill(IDS, Interrupt()), atol=1e-3)


def test_someone_elses_export_runs_there_too(tmp_path, gpus):
    write_export(tmp_path / "export")
    decoder = load_model(ModelChoice(resolve(str(tmp_path / "export")), device="webgpu"), unreported, gpus).decoder
    ids = [token % 128 for token in IDS]
    decoder.prefill(ids[:-1], Interrupt())
    assert decoder.device == "webgpu"
    np.testing.assert_allclose(decoder.step(ids[-1], Interrupt()), true_logits(ids)[-1], atol=1e-3)


def test_the_command_line_runs_there_when_told_to_and_auto_explains_why_it_does_not(tmp_path, checkpoint):
    write_text_files(folder := write_tiny_llama(tmp_path / "tiny", checkpoint, vocab_size=300))
    run = ("run", "Hi", "--model", folder, "--max-tokens", 2, "--json")
    named, auto = tokenglass(*run, "--device", "webgpu"), tokenglass(*run)
    assert (named.returncode, auto.returncode) == (0, 0), named.stderr + auto.stderr
    assert [json.loads(result.stdout.splitlines()[-1])["device"] for result in (named, auto)] == ["webgpu", "cpu"]
    assert "software adapter" in auto.stderr


def test_a_missing_driver_is_explained():
    listed = json.loads(tokenglass("devices", "--json", VK_DRIVER_FILES=os.devnull).stdout)
    (webgpu,) = (device for device in listed if device["name"] == "webgpu")
    assert not webgpu["available"]
    assert "Vulkan driver" in webgpu["reason"]


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("int8", 0.15)])
def test_a_changed_model_and_its_contributions_are_the_cpus(tmp_path, checkpoint, gpus, precision, tolerance):
    """The text takes several passes, of which only the first leaves a position unsteered."""
    source = resolve(str(write_tiny_llama(tmp_path / "tiny", checkpoint)))
    store.install(source, precision, unreported)
    changes = Changes.of(["0.1", "1.ff"], Steering(0, 2, ("The sea is deep.",), ("The road is long.",)))
    found = []
    for device in ("cpu", "webgpu"):
        access = ModelAccess(load_model(ModelChoice(source, precision, device), unreported, gpus), Interrupt())
        changed = access.under(changes)
        logits = changed.model.decoder.prefill(IDS, access.interrupt)
        borrowed = changed.aside(IDS)
        assert borrowed.ids == list(IDS)
        found.append((logits, borrowed.prefill(IDS, access.interrupt), contributions(changed, IDS, 7).heads))
    assert_on_the_device(changed.model.decoder)
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)
