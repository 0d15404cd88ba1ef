"""Sources, contributions, switching off and steering against transformers with hooks, through the Python API."""

from types import SimpleNamespace

import numpy as np
import pytest

import tokenglass
from tests.peers.environments import ask_transformers
from tests.peers.test_families import CONFIGS, published
from tests.scripted_model import TURNS
from tests.short_tokenizer import SIZE, write_short_tokenizer

REAL = ("smollm2-135m", "granite4-350m")
# Longer than one pass, for all the models.
TEXT = "When Mary and John went to the store, John gave a drink to the cat. " * 4 + "Then he gave a book to"
TOKEN = 300
PARTS = [(0, "Be brief."), (1, "The bridge is old. "), (1, "Norrland Steel mends it. "), (1, "Who mends it?")]
MESSAGES = [
    {"role": "system", "content": PARTS[0][1]},
    {"role": "user", "content": "".join(text for _, text in PARTS[1:])},
    {"role": "assistant", "content": "Norrland Steel"},
]
STEER = {"layer": 1, "strength": 1.5, "towards": ["The sea is deep.", "Waves roll in."], "away": ["The road is long."]}
CHANGES = {
    "off": {"off": ["0.1", "2.3", "1.ff", "2.ff"]},
    "skipped": {"off": ["1"]},
    "steered": {"steer": STEER},
    "steered_last": {"steer": STEER | {"layer": 2, "strength": -0.5}},
    "both": {"off": ["2.0", "1.ff"], "steer": STEER},
}
# Without its second layer the real 135M is so ill-conditioned that PyTorch's fp32 is 0.002 off its own fp64.
REAL_CHANGES = CHANGES | {"off": {"off": ["0.1", "2.3", "14.ff", "27.ff"]}, "skipped": {"off": ["14"]}}
REAL_CHANGES["both"] = {"off": ["2.0", "14.ff"], "steer": STEER | {"layer": 14}}
FIELDS = ("logit", "embedding", "heads", "feed_forward", "biases")


def with_vocabulary(config):
    if "text_config" in config:
        return config | {"text_config": with_vocabulary(config["text_config"])}
    return config | {"vocab_size": SIZE}


@pytest.fixture(scope="module")
def written(tmp_path_factory, checkpoint):
    folder, text_files = tmp_path_factory.mktemp("why"), write_short_tokenizer(tmp_path_factory.mktemp("t"), checkpoint)
    (text_files / "chat_template.jinja").write_text(TURNS)
    asked = {"token": TOKEN, "messages": MESSAGES, "parts": PARTS, "changes": CHANGES}
    cases = {name: asked | {"folder": str(published(name)), "text": TEXT, "changes": REAL_CHANGES} for name in REAL}
    for name, config in CONFIGS.items():
        cases[name] = asked | {"config": with_vocabulary(config), "text_files": str(text_files)}
        cases[name]["text"] = TEXT[-200:]  # The shortest context is 96.
    ask_transformers("why", cases, folder)
    return folder, cases


@pytest.fixture(scope="module", params=[*CONFIGS, *REAL])
def case(request, written, tmp_path_factory):
    folder, given = written[0] / request.param, written[1][request.param]
    source, home = given.get("folder", folder), tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENGLASS_HOME", str(home))
        model = tokenglass.load(source, precision="fp32", device="cpu")
    with model:
        yield SimpleNamespace(
            model=model, text=given["text"], changes=given["changes"], truth=np.load(folder / "truth.npz")
        )


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-3)


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_model_has_the_logits_of_hooks_at_every_position(case, name):
    scores = case.model.score(case.text, logits=True, **case.changes[name])
    assert scores.ids == case.truth["ids"].tolist() and len(scores.ids) > 64
    close(scores.logits, case.truth[name])
    assert np.abs(case.truth[name] - case.model.score(case.text, logits=True).logits).max() > 0.05


def test_contributions_match(case):
    found = case.model.contributions(case.text, TOKEN)
    for field in FIELDS:
        close(getattr(found, field), case.truth[field])


def test_the_contributions_of_a_changed_model_match(case):
    """The hooks' own sum leaves out the steering, which ours counts among the biases."""
    found = case.model.contributions(case.text, TOKEN, **case.changes["both"])
    for field in FIELDS[:-1]:
        close(getattr(found, field), case.truth[f"changed_{field}"])
    assert found.heads[2, 0] == 0


def test_sources_match(case):
    found = case.model.sources(MESSAGES)
    assert [(part.message, part.text) for part in found.parts] == PARTS
    close(found.log_p, case.truth["log_p"])
    close([part.effect for part in found.parts], case.truth["effects"])


@pytest.mark.parametrize("precision", ["int8", "int4"])
@pytest.mark.parametrize("name", ["llama-biased", "gemma3", "gpt2", "granite-4"])
def test_a_quantised_models_heads_are_read_from_its_rounded_weights(written, name, precision):
    truth, text = np.load(written[0] / name / "truth.npz"), written[1][name]["text"]
    with tokenglass.load(written[0] / name, precision=precision, device="cpu") as model:
        found, changed = model.contributions(text, TOKEN), model.score(text, logits=True, **CHANGES["both"]).logits
    assert np.corrcoef(found.heads.ravel(), truth["heads"].ravel())[0, 1] > 0.9
    assert found.biases == pytest.approx(truth["biases"], abs=0.1)
    assert np.corrcoef(changed.ravel(), truth["both"].ravel())[0, 1] > 0.9
