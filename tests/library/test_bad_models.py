"""Each kind of unusable model gets a message of its own, and leaves nothing behind."""

import json
import os
import pickle
import shutil
from types import SimpleNamespace

import onnx
import psutil
import pytest

from tests.mock_hub import MockHub
from tests.tiny_export import VOCABULARY, write_export, write_json, write_text_files
from tests.tiny_model import write_tiny_llama
from tokenglass.errors import DamagedModelError, InputError, TokenglassError
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 269060552\n"
GGUF = b"GGUF\3\0\0\0" + bytes(64)


def load(name):
    choice = ModelChoice(resolve(str(name)), device="cpu", threads=1)
    if not choice.folder.is_dir():
        store.install(choice.source, choice.precision, unreported)
    return load_model(choice, unreported)


def refused(name, message, kind=InputError):
    with pytest.raises(kind, match=message):
        store.install(resolve(str(name)), "int8", unreported)
    with pytest.raises(kind, match=message):
        load(name)
    assert store.installed() == []


@pytest.fixture
def small(tmp_path):
    write_text_files(tmp_path / "text")
    write_json(tmp_path / "text" / "special_tokens_map.json", {})
    return write_tiny_llama(tmp_path / "small", tmp_path / "text", vocab_size=VOCABULARY)


@pytest.fixture
def export(tmp_path):
    return write_export(tmp_path / "export", attention="grouped", external=True)


def change_graph(folder, change):
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    change(model.graph)
    (folder / "model.onnx").write_bytes(model.SerializeToString())


def change_decoder(folder, **values):
    config = json.loads((folder / "genai_config.json").read_text())
    config["model"]["decoder"] |= values
    write_json(folder / "genai_config.json", config)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("pytorch_model.bin", pickle.dumps({}), "is a pickle file"),
        ("adapter_model.safetensors", bytes(64), "LoRA adapter.*Merge the adapter"),
        ("adapter_config.json", b'{"peft_type": "LORA"}', "LoRA adapter.*Merge the adapter"),
    ],
)
def test_a_pickle_and_an_adapter_are_named_as_a_file_in_a_folder_and_in_a_repository(small, name, data, message):
    (small / "model.safetensors").unlink()
    (small / name).write_bytes(data)
    refused(small / name, message)
    refused(small, message)
    with MockHub(small) as hub:
        refused("someone/tiny", message)
    assert hub.downloads == []


def test_a_repository_of_gguf_files_says_to_open_a_downloaded_one(small):
    (small / "model.safetensors").unlink()
    (small / "tiny-Q8_0.gguf").write_bytes(GGUF)
    with MockHub(small) as hub:
        refused("someone/tiny", "is a GGUF file. Tokenglass opens one that is on this computer")
    assert hub.downloads == []


def test_a_renamed_file_is_known_by_its_content(small, export):
    (small / "model.safetensors").write_bytes(b"PK\3\4" + bytes(64))
    refused(small, "is a pickle file")
    (export / "model.onnx").write_bytes(GGUF)
    refused(export, "is a GGUF file")


FILES = pytest.mark.parametrize(
    ("folder", "name"),
    [("small", "model.safetensors"), ("export", "model.onnx"), ("export", "model.onnx_data")],
)
TEXT_FILES = pytest.mark.parametrize("folder", ["small", "export"])


@FILES
def test_a_git_lfs_pointer_is_named(request, folder, name):
    folder = request.getfixturevalue(folder)
    for file in (name, "tokenizer.json"):
        sound = (folder / file).read_bytes()
        (folder / file).write_text(LFS_POINTER)
        refused(folder, f"{file} is a Git LFS pointer")
        (folder / file).write_bytes(sound)


@FILES
@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_truncated_file_is_named(request, folder, name, share):
    path = request.getfixturevalue(folder) / name
    os.truncate(path, int(path.stat().st_size * share))
    refused(path.parent, f"{name} is (damaged or incomplete|cut short)", DamagedModelError)


@FILES
def test_a_link_cannot_lead_out_of_the_folder(request, tmp_path, folder, name):
    folder = request.getfixturevalue(folder)
    for file in (name, "tokenizer_config.json"):
        (folder / file).symlink_to((folder / file).rename(tmp_path / file))
        refused(folder, f"{file} is a link that leads out")
        (tmp_path / file).replace(folder / file)


def test_a_link_cannot_lead_out_of_a_converted_folder(small, tmp_path):
    folder = load(small).folder.rename(tmp_path / "converted")
    (folder / "model.onnx.data").symlink_to((folder / "model.onnx.data").rename(tmp_path / "weights"))
    refused(folder, "is a link that leads out")


@pytest.mark.parametrize("path", ["../beside", "{}/beside", "..\\beside", "C:beside", "inner/../../beside", ""])
def test_a_name_cannot_lead_out_of_the_folder(export, tmp_path, path):
    path = path.format(tmp_path)
    shutil.copyfile(export / "model.onnx_data", tmp_path / "beside")
    change_graph(export, lambda graph: setattr(graph.initializer[0].external_data[0], "value", path))
    refused(export, r"model\.onnx names .* not a file inside")
    change_decoder(export, filename=path)
    refused(export, r"genai_config\.json (names .* not a file inside|has no model\.decoder\.filename)")


def test_missing_external_data_is_named(export):
    (export / "model.onnx_data").unlink()
    refused(export, r"keeps its weights in model\.onnx_data, which is missing")


@TEXT_FILES
def test_a_missing_tokenizer_is_named(request, folder):
    folder = request.getfixturevalue(folder)
    (folder / "tokenizer.json").unlink()
    refused(folder, r"has no tokenizer\.json")


@TEXT_FILES
def test_a_tokenizer_may_not_have_more_ids_than_the_model_except_unused_control_tokens(request, folder):
    folder = request.getfixturevalue(folder)
    write_text_files(folder, [("word", False)])
    refused(folder, "tokenizer has 131 IDs, but the model knows only 130")
    write_text_files(folder, [("<image>", True)])
    assert load(folder).decoder.vocabulary == VOCABULARY
    (folder / "chat_template.jinja").write_text("<image>")
    with pytest.raises(InputError, match="tokenizer has 131 IDs"):
        load(folder)


@pytest.mark.parametrize(
    ("config", "message"),
    [({"model_type": "bert"}, "an encoder model"), ({"model_type": "t5", "is_encoder_decoder": True}, "encoder-dec")],
)
def test_an_encoder_is_known_by_its_configuration_before_its_weights_download(small, export, config, message):
    for folder in (small, export):
        write_json(folder / "config.json", config)
        refused(folder, message)
        with MockHub(folder) as hub:
            refused("someone/tiny", message)
        assert all(name.endswith(".json") for name in hub.downloads)


def test_an_encoder_is_known_by_its_graph(export, tmp_path):
    change_graph(export, lambda graph: setattr(graph.output[0], "name", "last_hidden_state"))
    refused(export, "it is an encoder")
    with pytest.raises(InputError, match="lets a token see later ones"):
        load(write_export(tmp_path / "masked", cache="none", causal=False))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda graph: setattr(graph.node[0], "domain", "my.ops"), r"custom operator my\.ops\.Shape"),
        (lambda graph: setattr(graph.node[0], "op_type", "EPContext"), "code compiled for one chip"),
        (lambda graph: setattr(graph.input[0], "name", "inputs_embeds"), "needs the input inputs_embeds"),
        (lambda graph: setattr(graph.input[0].type.tensor_type.shape.dim[1], "dim_value", 128), "exactly 128 tokens"),
        (lambda graph: setattr(graph.input[3].type.tensor_type, "elem_type", onnx.TensorProto.BFLOAT16), "bf16"),
    ],
)
def test_a_graph_that_cannot_be_run_says_what_it_needs(export, change, message):
    change_graph(export, change)
    refused(export, message)


def test_a_library_that_genai_config_names_is_not_loaded(export):
    (export / "ops.so").write_text("Loading this would fail.")
    change_decoder(export, session_options={"custom_ops_library": str(export / "ops.so")})
    assert load(export).decoder.vocabulary == VOCABULARY


@pytest.mark.parametrize(
    ("module", "name", "room", "message"),
    [
        (shutil, "disk_usage", {"free": 1000}, "of disk space.*TOKENGLASS_HOME"),
        (psutil, "virtual_memory", {"total": 1000, "available": 1000}, "of memory, and this computer has"),
    ],
)
def test_too_little_room_is_found_before_the_weights_download(small, export, monkeypatch, module, name, room, message):
    monkeypatch.setattr(module, name, lambda *_: SimpleNamespace(**room))
    refused(small, message, TokenglassError)
    for repository, folder in [("someone/small", small), ("someone/export", export)]:
        with MockHub(folder) as hub:
            refused(repository, message, TokenglassError)
        assert all(name.endswith(".json") for name in hub.downloads)


def test_memory_that_other_programs_hold_stops_a_load(export, monkeypatch):
    monkeypatch.setattr("tokenglass.library.room.sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2**34, available=1000))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=0))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=1000))
    with pytest.raises(TokenglassError, match="Close other programs"):
        load(export)
