"""CUDA's graph and the device-side cache, run on the CPU provider."""

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file, save_file

from tests.convert.graphs import convert
from tests.device_checks import IDS, assert_close, cache_of, softmax
from tests.pretend_gpu import PretendGpu
from tests.replies import answer, ask
from tests.tiny_export import write_text_files
from tests.tiny_model import write_tiny_gemma, write_tiny_gpt2, write_tiny_llama
from tokenglass.engine.decoder import Decoder
from tokenglass.engine.gpu.device_buffers import DeviceRows
from tokenglass.engine.gpu.device_graph import DeviceGraph
from tokenglass.engine.gpu.sessions import open_converted
from tokenglass.engine.gpu.trial import run_trial
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.opening import open_decoder
from tokenglass.engine.runtime import open_session
from tokenglass.errors import TokenglassError
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported


def as_for_cuda(graph):
    gpu = PretendGpu().reached()
    return Decoder(DeviceGraph(open_converted(graph, gpu, threads=1), 100, gpu))


def on_cpu(graph):
    return open_decoder(graph, 100, "cpu", threads=1, kernels="stock")


@pytest.mark.parametrize(
    ("write", "precision", "tolerance"),
    [(write_tiny_llama, "int4", 0.07), (write_tiny_gemma, "int8", 0.05), (write_tiny_gpt2, "fp32", 2e-3)],
)
def test_cudas_graph_gives_the_cpus_numbers(tmp_path, checkpoint, write, precision, tolerance):
    """A GPU rounds the inputs of 8-bit matrices in its own way, which shows most in the narrow Llama."""
    graph = convert(write(tmp_path / "Zoë 李", checkpoint), precision)
    decoder = as_for_cuda(graph)
    assert_close(decoder, on_cpu(graph), tolerance)
    assert 2 * decoder.cache_bytes_per_token == on_cpu(graph).graph.bytes_per_token


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.005), ("int8", 0.1)])
def test_cudas_graph_gives_the_real_models_probabilities_throughout_the_trial(request, precision, tolerance):
    model = request.getfixturevalue(f"{precision}_model")
    ours, theirs = (run_trial(d.graph, unreported).logits for d in (as_for_cuda(model.graph_file), model.decoder))
    np.testing.assert_allclose(softmax(ours), softmax(theirs), rtol=0, atol=tolerance)


def test_a_residual_stream_beyond_fp16s_range_does_no_harm(tmp_path, checkpoint):
    folder = write_tiny_llama(tmp_path, checkpoint, dtype="fp32", vocab_size=300)
    tensors = load_file(folder / "model.safetensors")
    tensors["model.layers.0.mlp.down_proj.weight"] *= 1e6
    save_file(tensors, folder / "model.safetensors")
    graph = convert(folder, "fp32")
    decoder = as_for_cuda(graph)
    assert_close(decoder, on_cpu(graph), 2e-3)
    assert np.abs(decoder.inspect(range(3), Interrupt()).states).max() > np.finfo(np.float16).max


def test_cudas_attention_reads_only_fp16_and_the_weights_stay_in_a_file(int8_model):
    gpu, given = PretendGpu(), []
    gpu.miscompile = lambda graph: given.append(graph) or graph
    open_converted(int8_model.graph_file, gpu.reached(), threads=1)
    model = onnx.load_from_string(given[0])
    half = {value.name for value in model.graph.input if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
    casts = [node for node in model.graph.node if node.op_type == "Cast"]
    half |= {node.output[0] for node in casts if node.attribute[0].i == onnx.TensorProto.FLOAT16}
    read = {name for node in model.graph.node if node.op_type == "GroupQueryAttention" for name in node.input}
    assert read - half == {"", "last_position", "total_length"}
    assert model.ByteSize() < int8_model.graph_file.with_suffix(".onnx.data").stat().st_size / 50


def test_the_copy_of_an_8_bit_model_is_removed_and_so_is_one_that_a_crash_left(tmp_path, checkpoint, home):
    graph = convert(write_tiny_llama(tmp_path, checkpoint, vocab_size=300), "int8")
    (home / "gpu-weights").mkdir(parents=True)
    (home / "gpu-weights" / "left.data").write_bytes(bytes(100))
    as_for_cuda(graph)
    assert list(home.rglob("*.data")) == []


def test_no_room_for_that_copy_is_explained_and_not_held_against_the_gpu(tmp_path, checkpoint, home, monkeypatch):
    graph = convert(write_tiny_llama(tmp_path, checkpoint, vocab_size=300), "int8")
    monkeypatch.delenv("TOKENGLASS_AUTO", raising=False)
    home.mkdir()
    (home / "gpu-weights").write_text("in the way")
    assert "needs room for a copy" in open_decoder(graph, 100, threads=1, gpus=PretendGpu().launch()).placement.note
    (home / "gpu-weights").unlink()
    assert open_decoder(graph, 100, threads=1, gpus=PretendGpu().launch()).device == "cuda"


def test_a_cache_that_grows_and_passes_cut_in_pieces_give_the_same_numbers(tmp_path, checkpoint):
    gpu = PretendGpu().reached()
    gpu.backend.first_capacity = 8
    graph = convert(write_tiny_llama(tmp_path, checkpoint, vocab_size=300), "fp32")
    decoder = Decoder(DeviceGraph(open_session(graph, threads=1), 100, gpu, longest_pass=13))
    decoder.prefill(IDS[:10], Interrupt())
    assert decoder.graph.capacity == 16
    assert_close(decoder, on_cpu(graph), 1e-5)
    assert decoder.graph.capacity == 100


def test_a_cache_that_cannot_double_says_so_and_the_chat_goes_on_when_it_can(tmp_path, checkpoint):
    def out_of_memory():
        raise RuntimeError("Failed to allocate memory")

    write_text_files(folder := write_tiny_llama(tmp_path / "tiny", checkpoint, vocab_size=300))
    store.install(source := resolve(str(folder)), "fp32", unreported)
    gpu = PretendGpu()
    gpus = gpu.launch()
    gpus.backends[0].first_capacity = 64
    model, plain = (load_model(ModelChoice(source, "fp32", device, 1), unreported, gpus) for device in ("cuda", "cpu"))
    conversation, question = ask("Hi")
    answer(model, conversation, question, tokens=1)
    prompt = model.decoder.ids
    before = cache_of(model.decoder)
    ask("More, please. " * 5, conversation)
    follow_up = conversation.path()[-1]

    gpu.on_allocate = out_of_memory
    with pytest.raises(TokenglassError, match=r"no memory for more than 64 tokens\. Nothing is lost"):
        answer(model, conversation, follow_up)
    assert model.decoder.ids == prompt
    assert np.array_equal(cache_of(model.decoder), before)

    del gpu.on_allocate
    ours, theirs = [], []
    answer(model, conversation, follow_up, tokens=1, logits=ours)
    answer(plain, conversation, follow_up, tokens=1, logits=theirs)
    np.testing.assert_allclose(ours, theirs, atol=0.02)


def test_a_larger_cache_that_silently_lost_the_rows_is_not_used(tmp_path, checkpoint):
    class Forgetful(DeviceRows):
        def copy_in(self, buffers, rows, copies):
            pass

    gpu = PretendGpu().reached()
    gpu.backend.first_capacity = 16
    session = open_session(convert(write_tiny_llama(tmp_path, checkpoint, vocab_size=300), "fp32"), threads=1)
    _, heads, _, head_size = next(value.shape for value in session.get_inputs() if value.name.startswith("past."))
    decoder = Decoder(DeviceGraph(session, 100, gpu, rows=Forgetful(gpu, heads, head_size, np.float32)))
    decoder.prefill(IDS[:10], Interrupt())
    before = cache_of(decoder)
    with pytest.raises(TokenglassError, match="no memory for more than 16 tokens"):
        decoder.prefill(IDS, Interrupt())
    assert np.array_equal(cache_of(decoder), before)
