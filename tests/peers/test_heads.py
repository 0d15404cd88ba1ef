"""The heads' scores against transformers' attention weights, for every family and the real SmolLM2."""

import shutil

import numpy as np
import pytest

from tests.peers.environments import ask_transformers
from tests.peers.test_families import CONFIGS
from tests.peers.test_why import with_vocabulary
from tests.short_tokenizer import SIZE, write_short_tokenizer
from tests.tiny_model import write_tiny_llama
from tokenglass.engine.interrupt import Interrupt
from tokenglass.insight.heads import head_scores, probe_ids
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.access import ModelAccess
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported


def loaded(folder):
    source = resolve(str(folder))
    store.install(source, "fp32", unreported)
    return load_model(ModelChoice(source, precision="fp32"), unreported)


@pytest.fixture(scope="module")
def written(tmp_path_factory, checkpoint, fp32_model):
    folder, text_files = (
        tmp_path_factory.mktemp("heads"),
        write_short_tokenizer(tmp_path_factory.mktemp("t"), checkpoint),
    )
    with pytest.MonkeyPatch.context() as patch:  # The random models have one tokenizer, and so one probe.
        patch.setenv("TOKENGLASS_HOME", str(tmp_path_factory.mktemp("home")))
        ids = probe_ids(loaded(write_tiny_llama(tmp_path_factory.mktemp("tiny"), text_files, vocab_size=SIZE)))
    cases = {name: {"config": with_vocabulary(config), "ids": ids} for name, config in CONFIGS.items()}
    cases["real"] = {"folder": str(checkpoint), "ids": probe_ids(fp32_model)}
    ask_transformers("heads", cases, folder)
    for name in CONFIGS:
        shutil.copytree(text_files, folder / name, dirs_exist_ok=True)
    return folder


@pytest.mark.parametrize("name", [*CONFIGS, "real"])
def test_the_scores_match(written, fp32_model, name):
    scores = head_scores(ModelAccess(fp32_model if name == "real" else loaded(written / name), Interrupt()))
    truth = np.load(written / name / "truth.npz")
    for habit in ("previous", "induction", "sink"):
        np.testing.assert_allclose(scores.of(habit), truth[habit], rtol=0, atol=1e-4)
