import json

import pytest

from tests.short_tokenizer import SIZE, write_short_tokenizer
from tests.tiny_gguf import write_gguf
from tests.tiny_model import write_tiny_llama
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.progress import unreported


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory, checkpoint):
    """Small models that differ: `second` is wider, and `plain` has no chat template."""
    root = tmp_path_factory.mktemp("checkpoints")
    text = write_short_tokenizer(tmp_path_factory.mktemp("text"), checkpoint)
    write_tiny_llama(root / "first", text, vocab_size=SIZE)
    write_tiny_llama(root / "second", text, vocab_size=SIZE, hidden_size=64, intermediate_size=2048)
    config = write_tiny_llama(root / "plain", text, vocab_size=SIZE) / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text(encoding="utf-8")) | {"chat_template": None}))
    return root


@pytest.fixture(scope="session")
def converted(checkpoints, tmp_path_factory):
    """Their converted folders, by name."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENGLASS_HOME", str(tmp_path_factory.mktemp("converted")))
        return {each.name: store.install(resolve(str(each)), "int8", unreported) for each in checkpoints.iterdir()}


@pytest.fixture(scope="session")
def gguf(tmp_path_factory):
    return write_gguf(tmp_path_factory.mktemp("gguf") / "Tiny-Q8_0.gguf", kind="Q8_0", layers=1)


@pytest.fixture
def app(launch, converted):
    driver = launch(converted["first"], threads=1, device="cpu")
    driver.configure(seed=1, max_tokens=4)
    return driver
