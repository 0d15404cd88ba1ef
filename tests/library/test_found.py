"""Finding the models that other programs hold."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.other_programs import add_to_hub_cache, add_to_ollama, fingerprint, write_header
from tests.short_tokenizer import SIZE, write_short_tokenizer
from tests.tiny_gguf import write_gguf
from tests.tiny_model import write_tiny_llama
from tokenglass.errors import Cancelled
from tokenglass.library import found, store
from tokenglass.library.source import resolve
from tokenglass.progress import unreported

LIBRARY = "registry.ollama.ai/library"


@pytest.fixture(scope="module")
def text_files(tmp_path_factory, checkpoint):
    return write_short_tokenizer(tmp_path_factory.mktemp("text"), checkpoint)


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    return write_gguf(tmp_path_factory.mktemp("gguf") / "Tiny-Q8_0.gguf", kind="Q8_0", layers=1)


@pytest.fixture
def ollama(user_home):
    return user_home / ".ollama" / "models"


@pytest.fixture
def cache(user_home):
    return user_home / ".cache" / "huggingface" / "hub"


@pytest.fixture
def studio(user_home):
    folder = user_home / ".lmstudio" / "models" / "maker" / "Tiny-GGUF"
    folder.mkdir(parents=True)
    return folder


def search():
    return {model.title: model for model in found.search(found.places())}


def test_a_test_sees_none_of_this_computers_own_folders(user_home, checkpoint):
    assert all(place.folder.is_relative_to(user_home) for place in found.places())
    assert search() == {}


def test_each_programs_model_is_found_and_converts_and_their_folders_are_unchanged(
    user_home, ollama, studio, cache, gguf, text_files, tmp_path
):
    add_to_ollama(ollama, f"{LIBRARY}/tiny/1b", model=gguf)
    shutil.copy(gguf, studio / "Studio-Q8_0.gguf")
    add_to_hub_cache(cache, "someone/Tiny-GGUF", [gguf])
    add_to_hub_cache(
        cache, "someone/Plain", write_tiny_llama(tmp_path / "plain", text_files, vocab_size=SIZE).iterdir()
    )
    before, models = fingerprint(user_home), search()

    assert {title: model.program for title, model in models.items()} == {
        "tiny:1b": "Ollama",
        "Studio-Q8_0": "LM Studio",
        "Tiny-Q8_0": "the Hugging Face cache",
        "Plain": "the Hugging Face cache",
    }
    for title, model in models.items():
        assert (model.appraisal.problem, model.appraisal.context) == ("", 512)
        store.install(resolve(str(model.path)), "int8", unreported)
        assert store.examine(model.source, "int8").title == title
    assert fingerprint(user_home) == before


@pytest.mark.parametrize(
    ("manifest", "name"),
    [
        (f"{LIBRARY}/llama3.2/latest", "llama3.2:latest"),
        ("registry.ollama.ai/someone/own/q8", "someone/own:q8"),
        ("hf.co/maker/Tiny-GGUF/Q8_0", "hf.co/maker/Tiny-GGUF:Q8_0"),
    ],
)
def test_ollamas_models_are_named_as_ollama_lists_them(ollama, gguf, manifest, name):
    blob = add_to_ollama(ollama, manifest, model=gguf)
    assert list(search()) == [resolve(str(blob)).title] == [name]


def test_folders_that_were_moved_are_followed(user_home, monkeypatch, tmp_path):
    def folders():
        return {place.folder for place in found.places()}

    for variable in ("OLLAMA_MODELS", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(variable, raising=False)
    usual = ".ollama/models", ".lmstudio/models", ".cache/lm-studio/models", ".cache/huggingface/hub"
    assert {user_home / name for name in usual} | {Path("/usr/share/ollama/.ollama/models")} <= folders()
    for variable, below in {"XDG_CACHE_HOME": "huggingface/hub", "HF_HOME": "hub", "HF_HUB_CACHE": ""}.items():
        monkeypatch.setenv(variable, str(tmp_path / variable))
        assert tmp_path / variable / below in folders()
    (moved := tmp_path / "Zoë's disk").mkdir()
    user_home.mkdir()
    (user_home / ".lmstudio-home-pointer").write_text(f"{moved}\r\n", encoding="utf-8")
    (moved / "settings.json").write_text(json.dumps({"downloadsFolder": str(tmp_path / "big")}))
    assert {moved / "models", tmp_path / "big"} <= folders()


def test_what_is_no_language_model_is_left_out(ollama, studio, cache, gguf, tmp_path):
    headers = {
        "mmproj-F16": ("llama", {}),
        "eyes": ("clip", {}),
        "tuned": ("llama", {"general.type": "adapter"}),
        "nomic": ("nomic-bert", {"nomic-bert.block_count": 1}),
        "vectors": ("qwen3", {"qwen3.block_count": 1, "qwen3.pooling_type": 3}),
        "pictures": ("flux", {}),
        "Big-00002-of-00002": ("llama", {}),
    }
    for name, (architecture, keys) in headers.items():
        write_header(studio / f"{name}.gguf", architecture, keys)
    add_to_ollama(ollama, f"{LIBRARY}/nomic/latest", model=studio / "nomic.gguf")
    add_to_ollama(ollama, f"{LIBRARY}/remote/cloud")
    add_to_ollama(ollama, f"{LIBRARY}/sees/7b", projector=studio / "eyes.gguf", model=gguf)
    config, weights, adapter = (tmp_path / n for n in ("config.json", "model.safetensors", "adapter_config.json"))
    weights.touch()
    adapter.touch()
    repositories = {"BertModel": [weights], "WhisperForConditionalGeneration": [weights]}
    for kind, files in (repositories | {"LlamaForCausalLM": [], "Qwen2ForCausalLM": [weights, adapter]}).items():
        config.write_text(json.dumps({"architectures": [kind]}))
        add_to_hub_cache(cache, f"someone/{kind}", [config, *files])
    assert list(search()) == ["sees:7b"]


def test_a_model_that_cannot_be_opened_says_why(ollama, studio, cache, gguf, text_files, tmp_path):
    write_header(studio / "Snake.gguf", "mamba", {"mamba.block_count": 1})
    shutil.copy(gguf, studio / "Big-00001-of-00002.gguf")
    (studio / "Cut.gguf").write_bytes(gguf.read_bytes()[:-500])
    add_to_ollama(ollama, f"{LIBRARY}/tuned/latest", model=gguf, adapter=gguf)
    add_to_ollama(ollama, f"{LIBRARY}/gone/latest", model=gguf).unlink()
    shards = write_tiny_llama(tmp_path / "shards", text_files, shards=2)
    add_to_hub_cache(cache, "someone/Half", [file for file in shards.iterdir() if "00002-of" not in file.name])
    causes = {"Snake": "'mamba'", "Big": "no Big-00002", "Cut": "incomplete", "tuned:latest": "adapter"}
    causes |= {"gone:latest": "Cannot read", "Half": "model-00002-of-00002"}
    models = search()
    assert models.keys() == causes.keys()
    for title, cause in causes.items():
        assert cause in models[title].appraisal.problem
        assert models[title].source is None


def test_damaged_manifests_and_settings_and_unreadable_folders_hide_no_other_model(
    user_home, ollama, studio, gguf, monkeypatch
):
    add_to_ollama(ollama, f"{LIBRARY}/tiny/sound", model=gguf)
    shutil.copy(gguf, studio)
    for tag, content in enumerate([b"", b"\xff\xfe", b"[]", b'{"layers": [1]}', b'{"x":' + b"[" * 10**5, b'{"lay']):
        (ollama / "manifests" / LIBRARY / "tiny" / str(tag)).write_bytes(content)
    (user_home / ".lmstudio" / "settings.json").write_text('{"downloadsFolder": 7}')
    (user_home / ".lmstudio-home-pointer").write_bytes(bytes(9))
    for parent in (studio.parent, ollama / "manifests"):
        (parent / "locked").mkdir()
    scandir = os.scandir

    def deny(path):  # Permissions would not stop root.
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", deny)
        assert list(search()) == ["tiny:sound", "Tiny-Q8_0"]


def test_no_link_or_digest_leads_out_of_a_programs_folder(ollama, studio, gguf):
    blob = add_to_ollama(ollama, f"{LIBRARY}/linked/latest", model=gguf)
    blob.unlink()
    blob.symlink_to(gguf)
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": os.path.relpath(gguf, blob.parent)}
    (ollama / "manifests" / LIBRARY / "linked" / "dots").write_text(json.dumps({"layers": [layer]}))
    (studio / "linked.gguf").symlink_to(gguf)
    (studio / "folder").symlink_to(gguf.parent)
    (studio / "loop").symlink_to(studio)
    assert search() == {}


def test_of_several_revisions_the_current_one_is_listed_unless_it_lacks_the_weights(cache, text_files, tmp_path):
    files = list(write_tiny_llama(tmp_path / "plain", text_files, vocab_size=SIZE).iterdir())
    old = add_to_hub_cache(cache, "someone/Plain", files, "1" * 40)
    add_to_hub_cache(cache, "someone/Plain", [tmp_path / "plain" / "config.json"], "2" * 40)
    assert [model.path for model in found.search(found.places())] == [old]
    new = add_to_hub_cache(cache, "someone/Plain", files, "3" * 64)
    assert [model.path for model in found.search(found.places())] == [new]


def test_the_search_is_bounded_and_can_be_cancelled(studio):
    def cancel(_):
        raise Cancelled

    for number in range(found.MOST_MODELS + 5):
        (studio / f"{number}.gguf").touch()
    assert len(search()) == found.MOST_MODELS
    with pytest.raises(Cancelled):
        next(found.search(found.places(), cancel))
