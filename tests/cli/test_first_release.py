"""What the first release stored still opens. tests/data/README.md describes the files."""

import json
from pathlib import Path

import pytest

DATA = Path(__file__).parents[1] / "data"
# As the first release computed them, when it wrote the replay.
P_MODEL = [0.0464, 0.0468, 0.0444, 0.0463, 0.0641, 0.0422, 0.085, 0.0798, 0.0504, 0.0765, 0.0704, 0.0494]


def test_a_version_1_replay_runs_on_a_version_1_model(cli):
    result = cli("run", "--replay", DATA / "replay-v1.json", "--model", DATA / "model-v1", "--json")
    prompt, *tokens, done = result.lines
    saved = json.loads((DATA / "replay-v1.json").read_text())
    assert prompt["ids"] == saved["prompt"]["ids"]
    assert [token["id"] for token in tokens] == saved["ids"]
    assert [token["p_model"] for token in tokens] == pytest.approx(P_MODEL, abs=0.002)
    assert [index for index, token in enumerate(tokens) if token.get("forced")] == [3]
    assert (done["reason"], done["seed"], result.err) == ("length", 7, "")


def test_a_version_1_model_shows_its_inside(cli):
    model = ("--model", DATA / "model-v1", "--json")
    assert cli("tokenize", "Hi", *model).json["ids"] == [75, 108]
    weights = cli("inspect", "attention", "Hi", *model).json["weights"]
    assert [sum(head) for layer in weights for head in layer] == pytest.approx([1] * 4)
    assert len(cli("inspect", "layers", "Hi", *model).json["layers"]) == 2
    assert len(cli("inspect", "neighbours", '"H"', *model).json["neighbours"]) == 10
