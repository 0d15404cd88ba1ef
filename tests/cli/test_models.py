"""`models list`, `models pull` and `models remove`, and the model that the window opens with."""

import json
import os
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from filelock import FileLock

from tests.mock_hub import MockHub
from tests.short_tokenizer import write_short_tokenizer
from tests.tiny_export import write_export
from tests.tiny_model import write_tiny_llama
from tokenglass.cli.inputs import window_model
from tokenglass.cli.parser import parse
from tokenglass.library import store

GIB = 2**30


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, checkpoint):
    text = write_short_tokenizer(tmp_path_factory.mktemp("text"), checkpoint)
    return write_tiny_llama(tmp_path_factory.mktemp("tiny"), text)


@pytest.fixture
def own(tiny, tmp_path):
    """A checkpoint in a folder of the user's."""
    return shutil.copytree(tiny, tmp_path / "my model")


def listed(cli, *flags):
    return {row["name"]: row for row in cli("models", "list", "--json", *flags).json}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_catalogue_is_listed_with_sizes_and_licences(cli, home):
    rows = listed(cli)
    assert list(rows)[:4] == ["smollm2-135m", "smollm2-360m", "smollm2-1.7b", "gpt2"]  # As the first release had them.
    assert [name for name, row in rows.items() if row["recommended"]] == ["granite4-350m"]
    assert [name for name, row in rows.items() if row["default"]] == ["smollm2-360m"]
    lines = {line.split()[0]: " ".join(line.split()) for line in cli("models", "list").out.splitlines() if line}
    assert list(lines)[:2] == ["NAME", "granite4-350m"]
    assert lines["smollm2-360m"].startswith("smollm2-360m (default) 692 MiB Apache-2.0")
    assert [name for name in rows if "not run with real weights" in lines[name]] == [
        name for name, row in rows.items() if not row["tried"]
    ]
    assert not home.exists()


def test_each_model_is_listed_with_its_context_and_its_use(cli):
    row = listed(cli)["smollm3-3b"]
    assert row["context"] == 32_768 and "real work" in row["good_for"]
    (line,) = (line for line in cli("models", "list").out.splitlines() if line.startswith("smollm3-3b"))
    assert "32,768" in line and row["good_for"] in line and "--precision int4" in line


def test_the_memory_of_a_model_outside_the_catalogue_counts_its_tokenizer(cli, tmp_path, checkpoint):
    """Gemma 3's tokenizer, of this size, was measured at 455 MiB."""
    folder = write_tiny_llama(tmp_path / "wide", checkpoint, vocab_size=262_144)
    assert cli("models", "pull", folder).status == 0
    row = listed(cli)[str(folder)]
    assert (row["recommended"], row["good_for"], row["context"]) == (False, None, None)
    assert row["memory_bytes"] - row["installed"][0]["bytes"] >= (400 + 455) * 2**20


def test_whether_a_model_fits_depends_on_the_machine_and_the_precision(cli, monkeypatch):
    """1.7 billion weights take about 1.8 GiB in 8-bit and 6.4 GiB in fp32, and 2,048 tokens of cache 0.75 GiB."""
    own_memory = psutil.Process().memory_info().rss
    machine = SimpleNamespace(total=4 * GIB, available=1.5 * GIB - own_memory)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    rows = listed(cli)
    assert (rows["smollm2-135m"]["fits"], rows["smollm2-1.7b"]["fits"]) == ("yes", "tight")
    assert 2.5 * GIB < rows["smollm2-1.7b"]["memory_bytes"] < 3.2 * GIB
    assert listed(cli, "--precision", "fp32")["smollm2-1.7b"]["fits"] == "no"


def test_a_pulled_model_is_listed(cli, tiny, home):
    with MockHub(tiny):
        result = cli("models", "pull", "smollm2-135m", "--precision", "fp32", "--json")
    assert "Apache-2.0" in result.err
    assert Path(result.json["folder"]).is_relative_to(home)
    copies = {row["name"]: row["installed"] for row in cli("--json", "models", "list").json}
    size = sum(map(len, contents(Path(result.json["folder"])).values()))
    assert copies.pop("smollm2-135m") == [{"precision": "fp32", "folder": result.json["folder"], "bytes": size}]
    assert not any(copies.values())


def test_a_failed_pull_exits_with_1_and_an_unknown_model_with_2(cli, tiny):
    with MockHub(tiny, status=500) as hub:
        cli("models", "pull", "someone/tiny").assert_failed(1, "500")
        hub.status, hub.error_code = 401, "RepoNotFound"
        cli("models", "pull", "someone/tiny").assert_failed(2, "someone/tiny")


def test_a_damaged_model_is_repaired_by_the_command_that_the_error_gives(cli, tiny):
    run = ("run", "Hi", "--max-tokens", 1, "--model", "someone/tiny")
    with MockHub(tiny):
        folder = Path(cli("models", "pull", "someone/tiny", "--json").json["folder"])
        os.truncate(folder / "model.onnx", 10)
        result = cli(*run)
        result.assert_failed(1, "damaged", "model.onnx")
        assert cli(*shlex.split(result.err.partition("run: tokenglass ")[2])).status == 0
        assert cli(*run).status == 0


def test_one_precision_can_be_removed_and_then_the_rest_but_never_the_users_folder(cli, own, home):
    before = contents(own)
    int8, fp32 = (Path(cli("models", "pull", own, "--precision", p, "--json").json["folder"]) for p in ("int8", "fp32"))
    size = sum(map(len, contents(fp32).values()))
    assert cli("models", "remove", own, "--precision", "fp32", "--json").json["freed_bytes"] == size
    assert (int8.exists(), fp32.exists()) == (True, False)
    assert "Your own folder was not touched" in cli("models", "remove", own).out
    assert not any(contents(home).values())
    assert contents(own) == before
    cli("models", "remove", own).assert_failed(2, "not installed")


def test_a_folder_that_is_used_in_place_is_only_forgotten(cli, tiny, tmp_path):
    own = shutil.move(cli("models", "pull", tiny, "--json").json["folder"], tmp_path / "converted")
    before = contents(own)
    cli("models", "pull", own)
    assert listed(cli)[str(own)]["disk_bytes"] == 0
    cli("models", "remove", own, "--precision", "int8").assert_failed(2, "your own folder")
    assert cli("models", "remove", own, "--json").json["freed_bytes"] == 0
    assert (str(own) in listed(cli), contents(own)) == (False, before)


def test_an_export_is_listed_with_each_graph_once_and_one_graph_can_be_added_alone(cli, tmp_path):
    write_export(tmp_path / "export", "onnx/model_fp16.onnx", half=True)
    folder = write_export(tmp_path / "export", "onnx/model.onnx")
    before, names = contents(folder), [str(folder), str(folder / "onnx" / "model_fp16.onnx")]
    for name in names:
        assert cli("models", "pull", name).status == 0
    rows = listed(cli)
    assert [[copy["precision"] for copy in rows[name]["installed"]] for name in names] == [["fp32"], ["fp16"]]
    assert cli("models", "remove", names[1]).status == 0
    assert ([name in listed(cli) for name in names], contents(folder)) == ([True, False], before)


def test_one_downloaded_graph_that_serves_every_precision_is_counted_and_removed_once(cli, tmp_path, home):
    with MockHub(write_export(tmp_path / "export", "onnx/model.onnx")):
        cli("models", "pull", "someone/export")
    size = sum(map(len, contents(home / "models").values()))
    assert [copy["bytes"] for copy in listed(cli)["someone/export"]["installed"]] == [size]
    assert cli("models", "remove", "someone/export", "--precision", "int4", "--json").json["freed_bytes"] == size
    assert contents(home / "models") == {}


def test_the_copy_of_a_folder_that_is_gone_is_listed_and_can_be_removed(cli, own):
    copy = Path(cli("models", "pull", own, "--json").json["folder"])
    shutil.rmtree(own)
    assert "no longer there" in listed(cli)[str(own)]["problem"]
    assert cli("models", "remove", own, "--json").json["freed_bytes"] > 0
    assert (copy.exists(), str(own) in listed(cli)) == (False, False)


def test_a_folder_that_moved_and_left_a_link_is_removed_with_its_copy(cli, own, tmp_path):
    copy = Path(cli("models", "pull", own, "--json").json["folder"])
    moved = own.rename(tmp_path / "elsewhere")
    own.symlink_to(moved, target_is_directory=True)
    before = contents(moved)
    assert cli("models", "remove", own, "--json").json["freed_bytes"] > 0
    assert (copy.exists(), str(moved) in listed(cli), contents(moved)) == (False, False, before)


def test_a_copy_that_a_bundled_one_has_replaced_can_be_removed(cli, tiny, tmp_path, home, monkeypatch):
    monkeypatch.setattr(store, "bundled", lambda path: tmp_path / "app" / path)
    with MockHub(tiny):
        own = Path(cli("models", "pull", "smollm2-360m", "--json").json["folder"])
    bundled = shutil.copytree(own, tmp_path / "app" / "models" / own.name)
    backup = shutil.copytree(own, own.with_name("my backup"))
    assert cli("models", "remove", "smollm2-360m", "--json").json["freed_bytes"] > 0
    assert (own.exists(), bundled.exists(), backup.exists()) == (False, True, True)


def test_the_memory_estimate_counts_no_more_cache_than_the_context_holds(cli):
    weights, cache = 4 * 124_439_808, 1024 * 12 * 2 * 768 * 4  # GPT-2's published sizes
    tokenizer = 50_257 * 1850
    assert listed(cli, "--precision", "fp32")["gpt2"]["memory_bytes"] == weights + cache + tokenizer + 400 * 2**20


def test_a_bundled_model_is_not_removed(cli, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "bundled", lambda path: tmp_path / "app" / path)
    converted = cli("models", "pull", tiny, "--json").json["folder"]
    bundled = shutil.copytree(converted, tmp_path / "app" / "models" / "smollm2-360m.int8")
    cli("models", "remove", "smollm2-360m").assert_failed(2, "came with Tokenglass")
    assert listed(cli)["smollm2-360m"]["installed"][0]["folder"] == str(bundled)


def test_a_stopped_download_is_listed_and_can_be_removed_but_not_while_it_runs(cli, tiny, home):
    with MockHub(tiny, truncate=True):
        cli("models", "pull", "Someone/Tiny").assert_failed(1, "goes on where it stopped")
    kept = sum(map(len, contents(home / "unfinished").values()))
    assert listed(cli)["someone/tiny"]["unfinished_bytes"] == kept > 0
    with FileLock(home / "unfinished" / "someone--tiny.lock"):
        cli("models", "remove", "Someone/Tiny").assert_failed(1, "being installed")
    assert cli("models", "remove", "Someone/Tiny", "--json").json["freed_bytes"] == kept
    assert "someone/tiny" not in listed(cli)


def test_a_copy_with_an_unreadable_manifest_can_be_removed(cli, tiny):
    with MockHub(tiny):
        folder = Path(cli("models", "pull", "someone/tiny", "--json").json["folder"])
    (folder / "tokenglass.json").write_text("{")
    assert cli("models", "remove", "someone/tiny").status == 0
    assert not folder.exists()


@pytest.mark.parametrize(
    ("saved", "flags", "expected"),
    [
        ({}, [], ("gpt2", "int4", "cpu")),
        ({}, ["--precision", "fp32", "--device", "auto"], ("gpt2", "fp32", "auto")),
        ({}, ["--model", "GPT2"], ("gpt2", "int4", "cpu")),
        ({}, ["--model", "smollm2-135m"], ("smollm2-135m", "int8", "cpu")),
        ({"device": "cuda:01"}, [], ("gpt2", "int4", "auto")),
        ({"model": "/no/longer/there"}, [], ("granite4-350m", "int8", "cpu")),
        ({"model": 7, "precision": [], "device": "abacus"}, [], ("granite4-350m", "int8", "auto")),
    ],
)
def test_the_window_opens_with_the_last_model_unless_flags_say_otherwise(home, saved, flags, expected):
    home.mkdir()
    (home / "settings.json").write_text(json.dumps({"model": "gpt2", "precision": "int4", "device": "cpu"} | saved))
    choice = window_model(parse(flags))
    assert (choice.source.name, choice.precision, choice.device) == expected
