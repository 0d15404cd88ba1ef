"""What the second release stored still opens. tests/data/README.md describes the files."""

import json
import shutil
import zipfile

import pytest

from tests.storage.samples import DATA
from tokenglass.storage.archive import Archive

CHAT = "7fbcae13f53d"
# As the second release computed them, when it wrote the replay.
P_MODEL = [0.0065, 0.0103, 0.0051, 0.0079, 0.0108, 0.0892, 0.1235, 0.006, 0.0342, 0.0082]


def assert_whole(cli):
    with zipfile.ZipFile(DATA / "all-chats-v1.zip") as archive:
        saved = json.loads(archive.read(f"Who-is-the-contractor-{CHAT}.json"))
    assert json.loads(cli("chats", "export", CHAT).out) == saved
    with Archive() as archive:
        assert [(chat.id, chat.pinned) for chat in archive.search("Norrland")] == [(CHAT, True)]


def test_a_version_2_database_keeps_its_pin_passages_constraints_and_changes(cli, home):
    home.mkdir()
    shutil.copyfile(DATA / "chats-v2.db", home / "chats.db")
    assert_whole(cli)


def test_a_version_1_export_of_all_chats_brings_the_same(cli):
    assert cli("chats", "import", DATA / "all-chats-v1.zip").status == 0
    assert_whole(cli)


def test_a_replay_keeps_its_schema_its_changes_and_its_kernels(cli):
    file = DATA / "replay-v1-second-release.json"
    result = cli("run", "--replay", file, "--model", DATA / "model-v1", "--json")
    _, *tokens, _ = result.lines
    assert [token["id"] for token in tokens] == json.loads(file.read_text())["ids"]
    assert [token["p_model"] for token in tokens] == pytest.approx(P_MODEL, abs=0.001)
    assert "head 0.1 off; steered towards the sea" in result.err and "differs" not in result.err


def test_a_version_2_lens_is_used_and_not_fitted_again(cli, home, tmp_path):
    model = shutil.copytree(DATA / "model-v1", tmp_path / "model")
    shutil.copyfile(DATA / "lens-v2.safetensors", model / "lens.safetensors")
    found = cli("inspect", "layers", "Hi", "--lens", "calibrated", "--model", model, "--json").json
    leader = found["layers"][0]["top"][0]
    assert (leader["id"], leader["p"]) == (63, pytest.approx(0.0403, abs=0.001))
    assert not (home / "lenses").exists()
