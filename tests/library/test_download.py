"""Installing a model from the Hub, and every way in which that can fail."""

import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from tests.mock_hub import MockHub
from tests.short_tokenizer import write_short_tokenizer
from tests.tiny_model import write_tiny_llama
from tokenglass.errors import Cancelled, DamagedModelError, InputError, TokenglassError
from tokenglass.library import catalogue, store
from tokenglass.library.download import Download
from tokenglass.library.folder import verify
from tokenglass.library.refusals import AccessError
from tokenglass.library.source import resolve
from tokenglass.progress import unreported

NAME = "someone/Tiny"
WEIGHTS = "model.safetensors"


@pytest.fixture(scope="module")
def text_files(tmp_path_factory, checkpoint):
    return write_short_tokenizer(tmp_path_factory.mktemp("text"), checkpoint)


@pytest.fixture
def published(tmp_path, text_files):
    return write_tiny_llama(tmp_path / "published", text_files)


def install(report=unreported, name=NAME):
    return store.install(resolve(name), "int8", report)


def cancel_when(condition):
    def report(progress):
        if condition(progress):
            raise Cancelled

    return report


def assert_no_model(home):
    assert store.installed() == []
    assert list(home.glob("models/*")) == []
    assert list(home.rglob("model.onnx*")) == []


def test_a_model_is_downloaded_and_converted_with_progress(hub, published, home):
    reports = []
    folder = install(reports.append)

    assert verify(folder, unreported).name == NAME
    downloaded = [report for report in reports if report.activity == "download"]
    converted = [report for report in reports if report.activity == "convert"]
    assert downloaded[-1].done == downloaded[-1].total == sum(file.stat().st_size for file in published.iterdir())
    assert reports.index(downloaded[-1]) < reports.index(converted[0])
    for stage in (downloaded, converted):
        assert [report.done for report in stage] == sorted(report.done for report in stage)
        assert all(report.done <= report.total for report in stage)
    assert list(home.rglob("*.safetensors")) == []


def test_a_catalogue_model_is_asked_for_at_its_pinned_revision(hub):
    entry = catalogue.find("smollm2-135m")
    install(name=entry.name)
    assert hub.requests[0][1].partition("?")[0] == f"/api/models/{entry.repository}/revision/{entry.revision}"


def test_every_shard_is_fetched_and_no_other_weights(tmp_path, checkpoint):
    folder = write_tiny_llama(tmp_path / "sharded", checkpoint, shards=3)
    wanted = sorted(file.name for file in folder.iterdir())
    (folder / "pytorch_model.bin").write_bytes(b"unwanted")
    with MockHub(folder) as hub:
        install()
    assert sorted(hub.downloads) == wanted


def test_an_installed_model_is_not_fetched_again(hub):
    folder = install()
    hub.requests.clear()
    assert install() == store.text_folder(resolve(NAME), unreported) == folder
    assert hub.requests == []


def test_the_tokenizer_is_fetched_once_and_without_the_weights(hub, home):
    assert (store.text_folder(resolve(NAME), unreported) / "tokenizer.json").is_file()
    assert WEIGHTS not in hub.downloads
    hub.requests.clear()
    store.text_folder(resolve(NAME), unreported)
    assert hub.requests == []
    assert_no_model(home)


@pytest.mark.parametrize("stage", ["download", "convert"])
def test_cancel_leaves_no_model_and_the_next_try_works(hub, home, stage):
    with pytest.raises(Cancelled):
        install(cancel_when(lambda progress: progress.activity == stage and progress.done > 0))
    assert_no_model(home)
    verify(install(), unreported)
    assert hub.starts.count(0) == 1


def test_cancel_is_honoured_on_a_stalled_connection_and_the_next_try_does_not_wait_for_it(hub, home):
    hub.stall = True
    with pytest.raises(Cancelled):
        install(cancel_when(lambda _: hub.stalled.is_set()))
    assert_no_model(home)
    hub.stall = False  # For new connections only.
    verify(install(), unreported)


def interrupt(hub, home):
    """Cancel the download in the middle of the weights, and return their partial file."""
    hub.stall = True
    whole = (hub.folder / WEIGHTS).stat().st_size
    with pytest.raises(Cancelled):
        install(cancel_when(lambda _: any(f.stat().st_size > whole / 3 for f in home.rglob(f"{WEIGHTS}.incomplete"))))
    hub.resume()
    (partial,) = home.rglob("*.incomplete")
    return partial


def assert_as_if_never_interrupted(folder, published):
    direct = store.install(resolve(str(published)), "int8", unreported)
    assert (folder / "model.onnx.data").read_bytes() == (direct / "model.onnx.data").read_bytes()


def test_a_cancelled_download_goes_on_from_its_last_byte_in_another_process(hub, published, home):
    kept = interrupt(hub, home).stat().st_size
    subprocess.run([sys.executable, "-m", "tokenglass", "models", "pull", NAME], check=True, capture_output=True)
    assert hub.starts == [0, kept]
    assert hub.downloads.count("tokenizer.json") == 1
    assert_as_if_never_interrupted(store.location(resolve(NAME), "int8"), published)


def test_a_try_without_the_token_keeps_what_came_with_it(hub, home):
    kept = interrupt(hub, home).stat().st_size
    hub.status, hub.error_code = 403, "GatedRepo"
    with pytest.raises(InputError, match="is gated"):
        install()
    hub.status = None
    verify(install(), unreported)
    assert hub.starts == [0, kept]


def test_a_file_that_had_all_arrived_when_cancel_came_is_not_asked_for_again(hub, published, home):
    interrupt(hub, home).write_bytes((published / WEIGHTS).read_bytes())
    verify(install(), unreported)
    assert hub.starts == [0]


def test_a_server_that_ignores_ranges_still_gives_a_sound_file(hub, published, home):
    interrupt(hub, home)
    hub.ranges = False
    assert_as_if_never_interrupted(install(), published)


def test_a_partial_file_of_an_older_revision_is_not_continued(hub, home):
    interrupt(hub, home)
    hub.commit = "f" * 40
    verify(install(), unreported)
    assert hub.starts == [0, 0]


@pytest.mark.parametrize(("digits", "listed"), [(40, False), (64, False), (64, True)])
def test_a_partial_file_that_was_damaged_meanwhile_is_found_out(hub, published, home, digits, listed):
    hub.commit, hub.listed = "c" * digits, listed
    with interrupt(hub, home).open("r+b") as partial:
        partial.seek(100_000)
        partial.write(bytes(4096))
    with pytest.raises(TokenglassError, match=f"{WEIGHTS} arrived damaged"):
        install()
    assert_as_if_never_interrupted(install(), published)


@pytest.mark.parametrize(("listed", "tag"), [(False, None), (True, None), (True, "e" * 64)])
def test_a_repository_with_64_digit_commits_downloads_whatever_its_files_are_tagged_with(hub, published, listed, tag):
    hub.commit, hub.listed, hub.tag = "c" * 64, listed, tag
    assert_as_if_never_interrupted(install(), published)
    assert len(hub.downloads) == len(set(hub.downloads))


def test_a_file_in_a_subfolder_keeps_its_place(hub, published, tmp_path):
    (published / "onnx").mkdir()
    (published / "onnx" / "a b.onnx").write_bytes(b"12345")
    download = Download(NAME, None, tmp_path / "cache", unreported)
    assert download.sizes["onnx/a b.onnx"] == download.remaining(["onnx/a b.onnx"]) == 5
    assert (download.fetch(["onnx/a b.onnx"]) / "onnx" / "a b.onnx").read_bytes() == b"12345"
    assert download.remaining(["onnx/a b.onnx"]) == 0


def test_progress_moves_within_a_file(hub, published):
    hub.stall = True
    text_bytes = sum(file.stat().st_size for file in published.glob("*.json"))
    with pytest.raises(Cancelled):
        install(cancel_when(lambda progress: text_bytes < progress.done < progress.total))


@pytest.mark.parametrize(
    ("switches", "kind", "message"),
    [
        ({"status": 500}, TokenglassError, "500 Internal Server Error. Try again later"),
        ({"fail": 503}, TokenglassError, "503 Service Unavailable. Try again later"),
        ({"status": 403}, TokenglassError, "403 Forbidden. .*HF_TOKEN.*proxy"),
        ({"fail": 403}, TokenglassError, "403 Forbidden. .*HF_TOKEN.*proxy"),
        ({"status": 404}, TokenglassError, "404 Not Found. Check the model's name"),
        ({"status": 401, "error_code": "RepoNotFound"}, AccessError, "no public model of that name"),
        ({"status": 403, "error_code": "GatedRepo"}, AccessError, "is gated. Accept its terms"),
        ({"truncate": True}, TokenglassError, "closed connection.*Check the network"),
        ({"page": "<html>Sign in</html>"}, TokenglassError, "not the Hub's.*sign in"),
    ],
    ids=str,
)
def test_a_failed_download_names_its_cause_and_leaves_no_model(published, home, switches, kind, message):
    with MockHub(published, **switches), pytest.raises(TokenglassError, match=message) as failure:
        install()
    assert failure.type is kind
    assert NAME in str(failure.value)
    assert "\n" not in str(failure.value)
    assert_no_model(home)
    with MockHub(published):
        verify(install(), unreported)


def test_a_refused_connection_is_named(hub, home):
    hub.refuse()
    with pytest.raises(TokenglassError, match=r"no connection to huggingface.co.*refused.*Check the network"):
        install()
    assert_no_model(home)


def test_weights_that_were_published_cut_short_are_named_and_not_kept(hub, published, home):
    whole = (published / WEIGHTS).read_bytes()
    (published / WEIGHTS).write_bytes(whole[:-100])
    with pytest.raises(DamagedModelError, match=f"{WEIGHTS} is damaged or incomplete"):
        install()
    assert_no_model(home)
    (published / WEIGHTS).write_bytes(whole)
    verify(install(), unreported)


@pytest.mark.parametrize("written", [".incomplete", "model.onnx", "tokenglass.json"])
def test_a_full_disk_is_named_and_leaves_no_model(hub, home, monkeypatch, written):
    real_open = Path.open

    def open_on_a_full_disk(path, mode="r", *arguments, **options):
        if "w" in mode and path.name.endswith(written):
            real_open(path, mode, *arguments, **options).close()
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_on_a_full_disk)
    with pytest.raises(TokenglassError, match=r"No space left on device.*TOKENGLASS_HOME"):
        install()
    assert_no_model(home)


@pytest.mark.parametrize(("key", "value"), [("model_type", "mamba"), ("hidden_act", "mish")])
def test_a_model_that_cannot_be_converted_is_refused_before_its_weights_download(hub, published, home, key, value):
    config = published / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {key: value}))
    with pytest.raises(InputError, match=value):
        install()
    assert WEIGHTS not in hub.downloads
    assert_no_model(home)


def test_an_unreadable_tokenizer_is_refused_before_the_weights_download(hub, published):
    (published / "tokenizer.json").write_text("{}")
    with pytest.raises(InputError, match="not a tokenizer"):
        install()
    assert WEIGHTS not in hub.downloads


@pytest.mark.parametrize("name", [WEIGHTS, "config.json", "tokenizer.json"])
def test_a_file_that_the_repository_lacks_is_named(hub, published, home, name):
    (published / name).unlink()
    with pytest.raises(InputError, match=f"{NAME} has no {name}"):
        install()
    assert_no_model(home)


def test_a_second_install_waits_for_the_first_and_uses_its_result(hub):
    hub.stall = True
    waiting = Event()
    with ThreadPoolExecutor(2) as threads:
        try:
            first = threads.submit(install)
            assert hub.stalled.wait(60)
            second = threads.submit(install, lambda progress: progress.activity == "wait" and waiting.set())
            assert waiting.wait(60)
            with pytest.raises(Cancelled):
                install(cancel_when(lambda progress: progress.activity == "wait"))
        finally:
            hub.resume()
    assert first.result() == second.result()
    verify(first.result(), unreported)
    assert hub.downloads.count(WEIGHTS) == 1
