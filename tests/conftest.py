"""The real SmolLM2-135M, converted afresh for each run. A test that cannot get it fails."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
if "PYTEST_XDIST_WORKER" in os.environ:  # Each core has a process, and spinning threads would fight over them.
    os.environ.update(TOKENGLASS_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.setdefault("TOKENGLASS_AUTO", "cpu")  # The expected values are the CPU's, also on a machine with a GPU.
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock
from huggingface_hub import snapshot_download
from hypothesis import settings

from tokenglass.engine.kernels import compiling
from tokenglass.library import catalogue, found, store
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported
from tokenglass.text.tokenizer import Tokenizer

# Every run tries the same examples, so that what passes here passes in CI. `--hypothesis-seed=N` tries others.
settings.register_profile(
    "tokenglass", deadline=None, database=None, derandomize="--hypothesis-seed" not in str(sys.argv)
)
settings.load_profile("tokenglass")


def pytest_configure():
    """Installing compiles the native operators. This does it again if their sources have changed since."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        compiling.build_library(compiling.FOLDER, compiling.host_target())


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a data folder of its own, with a name that is not ASCII."""
    folder = tmp_path / "Zoë 李"
    monkeypatch.setenv("TOKENGLASS_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    """Where other programs' models are looked for. The Hub client keeps the real cache, which it read on import."""
    folder = tmp_path / "user"
    monkeypatch.setattr(found, "user_home", lambda: folder)
    monkeypatch.setenv("OLLAMA_MODELS", str(folder / ".ollama" / "models"))
    monkeypatch.setenv("HF_HUB_CACHE", str(folder / ".cache" / "huggingface" / "hub"))
    return folder


def _published(name):
    entry = catalogue.find(name)
    files = ["*.json", "*.jinja", "*.safetensors"]
    return Path(snapshot_download(entry.repository, revision=entry.revision, allow_patterns=files))


@pytest.fixture(scope="session")
def checkpoint():
    """The model as published, in the Hub client's cache."""
    return _published("smollm2-135m")


def _converted(checkpoint, tmp_path_factory, precision):
    """The processes of one run share the result."""
    root = tmp_path_factory.getbasetemp()
    shared = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    home = shared / f"models-{checkpoint.name[:8]}-{precision}"
    with FileLock(f"{home}.lock"), pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENGLASS_HOME", str(home / "Zoë 李"))
        return store.install(resolve(str(checkpoint)), precision, unreported)


@pytest.fixture(scope="session")
def converted_apart(tmp_path_factory):
    """Converts a checkpoint into a data folder of its own, for a fixture that outlasts each test's `home`."""

    def convert(checkpoint, precision):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TOKENGLASS_HOME", str(tmp_path_factory.mktemp("home")))
            return store.install(resolve(str(checkpoint)), precision, unreported)

    return convert


@pytest.fixture(scope="session")
def granite_folder(tmp_path_factory):
    """The recommended model in 8-bit. Converting it is slow, so only tests/peers uses it."""
    return _converted(_published("granite4-350m"), tmp_path_factory, "int8")


@pytest.fixture(scope="session")
def fp32_folder(checkpoint, tmp_path_factory):
    return _converted(checkpoint, tmp_path_factory, "fp32")


@pytest.fixture(scope="session")
def int8_folder(checkpoint, tmp_path_factory):
    return _converted(checkpoint, tmp_path_factory, "int8")


@pytest.fixture(scope="session")
def fp32_model(fp32_folder):
    return load_model(ModelChoice(resolve(str(fp32_folder))), unreported)


@pytest.fixture(scope="session")
def int8_model(int8_folder):
    return load_model(ModelChoice(resolve(str(int8_folder))), unreported)


@pytest.fixture(scope="session")
def stock_model(int8_folder):
    """The 8-bit model on ONNX Runtime's own operators, where a pass over one token rounds in its own way."""
    return load_model(ModelChoice(resolve(str(int8_folder)), kernels="stock"), unreported)


@pytest.fixture
def quick_load(int8_folder, fp32_folder, int8_model, fp32_model):
    """Stands in for `load_model`, which would take half of a short test's time.

    With the usual settings, either shared model comes from memory, with an empty cache of its own.
    """

    def load(choice, report):
        model = {int8_folder: int8_model, fp32_folder: fp32_model}.get(choice.source.folder)
        if not model or choice != ModelChoice(choice.source):
            return load_model(choice, report)
        return replace(model, decoder=model.decoder.twin(model.decoder.context))

    return load


@pytest.fixture(params=["int8_model", "stock_model"])
def either_model(request):
    """The 8-bit model, on each of the kernels."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def tokenizer(checkpoint):
    return Tokenizer(checkpoint)
