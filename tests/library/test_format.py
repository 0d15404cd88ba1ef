"""A model that is on the disk stays usable, offline, whatever a later version changes."""

import json
import zlib
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.mock_hub import MockHub
from tests.tiny_export import CONTEXT, LAYERS, VOCABULARY, WEIGHTS, WIDTH, true_logits, write_json, write_text_files
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import TokenglassError
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported


def write_format_1(folder, name, weights="model.onnx.data"):
    """Format 1 as docs/formats.md gives it, with no help from the converter. Never change this to suit new code."""
    caches = [f"{n}.{part}" for n in range(LAYERS) for part in ("key", "value")]
    inputs = "int64[1, t] input_ids, int32[1] last_position, int32 total_length, int64[i] inspect_rows"
    inputs += ", int64[r] logit_rows" + "".join(f', float[1, 1, capacity, {WIDTH}] "past.{c}"' for c in caches)
    outputs = f"float[1, r, {VOCABULARY}] logits, float[5, i, {WIDTH}] states, float[2, i, {3 * WIDTH}] qkv"
    outputs += "".join(f', float[1, 1, capacity, {WIDTH}] "present.{c}"' for c in caches)
    layers = "".join(
        f"""w{n} = Concat<axis=1>(wq{n}, wk{n}, wv{n})  packed{n} = MatMul(s{n}, w{n})
        a{n}, "present.{n}.key", "present.{n}.value" = com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1>
            (packed{n}, "", "", "past.{n}.key", "past.{n}.value", last_position, total_length)
        s{n + 1} = Add(s{n}, a{n}) """
        for n in range(LAYERS)
    )
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1], producer_name: "tokenglass">
        decoder ({inputs}) => ({outputs}) <int64 one = {{1}}> {{
            shape = Shape(input_ids)  count = Gather(shape, one)  end = Cast<to=7>(total_length)
            start = Sub(end, count)  positions = Range(start, end, one)
            words = Gather(table, input_ids)  order = Gather(near, positions)  s0 = Add(words, order)
            {layers}
            every = Concat<axis=0>(s0, s1, s1, s2, s2)  states = Gather<axis=1>(every, inspect_rows)
            both = Concat<axis=0>(packed0, packed1)  qkv = Gather<axis=1>(both, inspect_rows)
            rows = Gather<axis=1>(s2, logit_rows)  logits = MatMul(rows, head)
        }}""")
    model.graph.initializer.extend(numpy_helper.from_array(array, key) for key, array in WEIGHTS.items())
    write_text_files(folder)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data")
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        entry.value = weights if entry.key == "location" else entry.value
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    files = {path.name: [path.stat().st_size, zlib.crc32(path.read_bytes())] for path in folder.iterdir()}
    manifest = {"format": 1, "name": name, "title": "Old", "precision": "fp32", "context": CONTEXT, "files": files}
    write_json(folder / "tokenglass.json", manifest)
    return folder


def assert_opens_offline(source, folder):
    with MockHub(folder) as hub:
        assert store.install(source, "fp32", unreported) == folder
        model = load_model(ModelChoice(source, "fp32", "cpu", 1), unreported)
    assert hub.requests == []
    np.testing.assert_allclose(model.decoder.prefill([4, 5, 6], Interrupt()), true_logits([4, 5, 6])[-1], atol=1e-3)
    assert model.info.name == source.name


def test_a_format_1_folder_opens_although_the_catalogue_pins_another_revision(home):
    source = resolve("smollm2-135m")
    folder = write_format_1(home / "models" / "smollm2-135m.fp32", source.name)
    assert_opens_offline(replace(source, entry=replace(source.entry, revision="f" * 40)), folder)


def test_a_model_fetched_by_its_hub_id_is_found_once_the_catalogue_lists_it(home):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    folder = write_format_1(home / "models" / "huggingfacetb--smollm2-135m-instruct.fp32", name)
    assert_opens_offline(resolve(name), folder)


def test_a_bundled_model_is_used_where_it_is(home, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "bundled", lambda path: tmp_path / "app" / path)
    folder = write_format_1(tmp_path / "app" / "models" / "smollm2-135m.fp32", "smollm2-135m")
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "app").rglob("*")}
    assert_opens_offline(resolve("smollm2-135m"), folder)
    assert [path for path, _ in store.installed()] == [folder]
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "app").rglob("*")} == before
    assert not home.exists()


def test_a_conversion_records_its_format(published):
    folder = store.install(resolve(str(published)), "int8", unreported)
    assert json.loads((folder / "tokenglass.json").read_text())["format"] == 1


@pytest.mark.parametrize("weights", ["../outside", "{}/outside", "link"])
def test_a_converted_graph_cannot_read_weights_from_outside_its_folder(tmp_path, weights):
    folder = write_format_1(tmp_path / "model", "model", weights.format(tmp_path))
    (tmp_path / "outside").write_bytes((folder / "model.onnx.data").read_bytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    with pytest.raises(TokenglassError, match=r"(?i)escapes|absolute path"):
        load_model(ModelChoice(resolve(str(folder)), device="cpu"), unreported)
