"""Finding the graph in other people's folders and repositories."""

import hashlib
import shutil

import numpy as np
import pytest

from tests.mock_hub import MockHub
from tests.tiny_export import true_logits, write_export, write_json
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError
from tokenglass.library import store
from tokenglass.library.onnx import layout
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

COMMUNITY = [f"onnx/model{end}.onnx" for end in ("", "_bnb4", "_fp16", "_int8", "_q4", "_q4f16", "_uint8")]
OPTIMUM = ["decoder_model.onnx", "decoder_model_merged.onnx", "decoder_with_past_model.onnx"]
PHI = [f"{folder}/genai_config.json" for folder in ("cpu_and_mobile/cpu-int4-rtn", "cuda/cuda-fp16", "npu/qnn-int4")]
TEXT = ["config.json", "tokenizer.json", "tokenizer_config.json"]


def opened(name, precision="int8"):
    choice = ModelChoice(resolve(str(name)), precision, "cpu", 1)
    assert store.install(choice.source, precision, unreported) == choice.folder
    model = load_model(choice, unreported)
    np.testing.assert_allclose(model.decoder.prefill([4, 5, 6], Interrupt()), true_logits([4, 5, 6])[-1], atol=0.2)
    return model


@pytest.fixture
def community(tmp_path):
    write_export(tmp_path / "Zoë's export", "onnx/model_fp16.onnx", half=True, external=True)
    return write_export(tmp_path / "Zoë's export", "onnx/model.onnx", external=True)


@pytest.mark.parametrize(
    ("names", "precision", "chosen"),
    [
        (COMMUNITY, "int8", "onnx/model_int8.onnx"),
        (COMMUNITY, "int4", "onnx/model_q4.onnx"),
        (COMMUNITY, "fp32", "onnx/model.onnx"),
        (["onnx/model_q4f16.onnx", "onnx/model_fp16.onnx"], "int8", "onnx/model_fp16.onnx"),
        (OPTIMUM, "int8", "decoder_model_merged.onnx"),
        ([*OPTIMUM, "decoder_model_merged_quantized.onnx"], "int8", "decoder_model_merged_quantized.onnx"),
        (PHI, "fp32", PHI[0]),
        (["genai_config.json", "phi.onnx"], "int8", "genai_config.json"),
        (["old/model.onnx", "model.onnx_data"], "int8", None),
    ],
)
def test_the_precision_picks_among_several_graphs(names, precision, chosen):
    assert layout.choose(names, precision) == chosen


def test_a_folder_opens_where_it_is_by_any_of_its_names(community, home):
    before = sorted(community.rglob("*"))
    for name, precision in [("", "fp32"), ("onnx", "fp32"), ("onnx/model_fp16.onnx", "fp16")]:
        info = opened(community / name).info
        assert (info.title, info.precision) == (community.name, precision)
        assert opened(info.name, info.precision).info == info
        assert store.text_folder(resolve(info.name), unreported) == community
    assert sorted(community.rglob("*")) == before
    assert not home.exists()


def test_only_the_chosen_graph_is_downloaded_and_only_once(community):
    with MockHub(community) as hub:
        info = opened("someone/Tiny-ONNX").info
        assert sorted(name.rpartition("/")[2] for name in hub.downloads) == sorted(
            [*TEXT, "model.onnx", "model.onnx_data"]
        )
        assert opened("someone/Tiny-ONNX/onnx/model_fp16.onnx").info.precision == "fp16"
        hub.requests.clear()
        assert opened(info.name, info.precision).info == opened(info.name, "int4").info == info
        assert opened("someone/Tiny-ONNX/onnx/model_fp16.onnx", "fp16").info.precision == "fp16"
        assert hub.requests == []


def test_a_genai_model_is_found_in_a_subfolder(tmp_path):
    write_export(tmp_path / "phi", "cuda/cuda-fp16/phi.onnx", attention="grouped", half=True)
    folder = write_export(tmp_path / "phi", "cpu_and_mobile/cpu-fp32/phi.onnx", attention="grouped", external=True)
    assert opened(folder).info.precision == "fp32"
    with MockHub(folder):
        assert (store.text_folder(resolve("someone/phi"), unreported) / "tokenizer.json").is_file()
        assert opened("someone/phi").end_tokens == {7, 129}


def test_a_repository_that_lacks_its_external_data_is_refused(community):
    (community / "onnx" / "model.onnx_data").unlink()
    with MockHub(community), pytest.raises(InputError, match=r"has no onnx/model\.onnx_data"):
        opened("someone/tiny")


def test_safetensors_win_over_a_graph_unless_they_cannot_be_converted(published, community):
    shutil.copytree(community / "onnx", published / "onnx")
    assert not resolve(str(published)).foreign
    shutil.copy(published / "model.safetensors", community)
    write_json(community / "config.json", {"model_type": "mamba"})
    assert resolve(str(community)).foreign
    with MockHub(community) as hub:
        opened("someone/tiny")
    assert "model.safetensors" not in hub.downloads


@pytest.mark.parametrize("shared", [False, True], ids=["own blobs", "blobs shared by the cache"])
def test_a_snapshot_in_the_hub_cache_opens_through_its_links_and_has_its_repositorys_name(community, tmp_path, shared):
    repository = tmp_path / "hub" / "models--someone--Tiny-ONNX"
    snapshot = repository / "snapshots" / ("0123" * 10)
    for file in filter(lambda path: path.is_file(), list(community.rglob("*"))):
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        link, blob = snapshot / file.relative_to(community), repository / "blobs" / digest
        real = tmp_path / "hub" / "blobs" / digest[:2] / digest if shared else blob
        for path in (link, blob, real):
            path.parent.mkdir(parents=True, exist_ok=True)
        file.rename(real)
        link.symlink_to(blob)
        if shared:
            blob.symlink_to(real)
    assert opened(snapshot).info.title == opened(snapshot / "onnx" / "model_fp16.onnx").info.title == "Tiny-ONNX"


def test_an_export_whose_graph_was_replaced_has_other_weights(tmp_path):
    write_export(folder := tmp_path / "export")
    before = opened(folder).info
    assert opened(folder).info == before
    write_export(folder, external=True)
    assert opened(folder).info.weights != before.weights
