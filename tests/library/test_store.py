"""Models from folders, what names mean, and converted models that were damaged."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tokenglass.errors import DamagedModelError, InputError, TokenglassError
from tokenglass.library import inventory, store
from tokenglass.library.folder import GRAPH, MANIFEST, verify
from tokenglass.library.source import resolve
from tokenglass.progress import unreported


def install(folder, precision="int8"):
    """The converted folder, and whether it had to be made."""
    reports = []
    converted = store.install(resolve(str(folder)), precision, reports.append)
    return converted, any(report.activity == "convert" for report in reports)


def weights_of(folder):
    return max(folder.glob(f"{GRAPH}?*"))


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def test_a_folder_is_converted_once_for_each_precision_and_left_as_it_was(published):
    before = sorted(published.iterdir())
    assert [install(published, precision)[1] for precision in ("int8", "fp32") * 2] == [True, True, False, False]
    assert sorted(manifest.precision for _, manifest in store.installed()) == ["fp32", "int8"]
    assert sorted(published.iterdir()) == before


def test_a_folder_whose_weights_changed_is_converted_again_and_its_old_copy_goes(published):
    install(published)
    os.utime(published / "model.safetensors", (1, 1))
    folder, converted = install(published)
    assert converted
    assert [path for path, _ in store.installed()] == [folder]


def test_a_converted_folder_is_used_where_it_is(published, tmp_path):
    copy = shutil.copytree(install(published)[0], tmp_path / "copy")
    assert install(copy) == (copy, False)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: flip_a_bit(weights_of(folder)), "has changed since it was written"),
        (lambda folder: os.truncate(weights_of(folder), 1000), "has 1,000 bytes instead of"),
        (lambda folder: (folder / GRAPH).unlink(), f"{GRAPH} is missing"),
        (lambda folder: flip_a_bit(folder / "tokenizer.json"), "tokenizer.json has changed"),
        (lambda folder: (folder / MANIFEST).write_text('{"format": 1'), f"{MANIFEST} cannot be read"),
        (lambda folder: (folder / MANIFEST).unlink(), f"{MANIFEST} cannot be read"),
    ],
)
def test_damage_is_named_and_installing_again_repairs_it(published, damage, cause):
    folder, _ = install(published)
    sound = {file.name: file.read_bytes() for file in folder.iterdir()}
    damage(folder)
    with pytest.raises(DamagedModelError, match=cause):
        verify(folder, unreported)
    assert install(published) == (folder, True)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == sound


def test_a_model_from_a_newer_version_is_refused_and_kept(published):
    manifest = install(published)[0] / MANIFEST
    manifest.write_text(json.dumps({"format": 99}))
    with pytest.raises(TokenglassError, match="newer Tokenglass"):
        install(published)
    assert json.loads(manifest.read_text()) == {"format": 99}


def test_what_a_killed_conversion_left_is_not_taken_into_the_model(published, home):
    left = home / "unfinished" / resolve(str(published)).key / "converting"
    left.mkdir(parents=True)
    (left / "stray").write_text("half")
    assert store.installed() == []
    assert not (install(published)[0] / "stray").exists()


def test_a_data_folder_that_cannot_be_made_is_named(published, home):
    home.write_text("a file is in the way")
    with pytest.raises(TokenglassError, match=f"could not be installed in .*{home.name}"):
        install(published)


def test_a_catalogue_name_wins_over_a_folder_and_a_folder_over_a_hub_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "smollm2-135m").mkdir()
    (tmp_path / "mine" / "model").mkdir(parents=True)
    assert resolve("SmolLM2-135M").repository == "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert resolve("./smollm2-135m").folder == tmp_path / "smollm2-135m"
    assert resolve("mine/model").folder == tmp_path / "mine" / "model"
    assert resolve("theirs/model").repository == "theirs/model"
    assert resolve(None).name == "smollm2-360m"


@pytest.mark.parametrize("name", ["", "smollm", "../nowhere", "a/b/c", "~nobody-at-all/model", "x" * 300])
def test_an_unknown_name_is_answered_with_the_known_ones(name):
    with pytest.raises(InputError, match="smollm2-360m, smollm2-135m"):
        resolve(name)


def test_an_old_copy_that_is_in_use_stays_whole_and_listed(published, monkeypatch):
    """Windows neither deletes a mapped file nor renames its folder."""
    old, _ = install(published)
    rename, unlink = Path.rename, os.unlink

    def refuse():
        raise PermissionError(13, "Access is denied")

    os.utime(published / "model.safetensors", (1, 1))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", lambda path, to: refuse() if path == old else rename(path, to))
        patch.setattr(os, "unlink", lambda name, **at: refuse() if str(name).endswith(".data") else unlink(name, **at))
        new, _ = install(published)
    assert verify(old, unreported).name == verify(new, unreported).name
    assert [copy.folder for copy in inventory.find(str(published)).outdated] == [old]
