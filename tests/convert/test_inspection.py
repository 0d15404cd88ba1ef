"""The graph's inspection outputs are enough to recompute attention and each layer's prediction."""

import numpy as np
import pytest
from safetensors import safe_open

from tests.convert.graphs import run
from tests.convert.plain_llama import rotate, softmax
from tests.reference import REFERENCE
from tokenglass.engine.runtime import open_session
from tokenglass.library.folder import GRAPH

# From SmolLM2-135M's config.json.
LAYERS, HIDDEN, HEADS, KV_HEADS, HEAD_SIZE, ROTARY_BASE = 30, 576, 9, 3, 64, 100_000


@pytest.fixture(scope="module")
def session(fp32_folder):
    return open_session(fp32_folder / GRAPH)


@pytest.fixture(scope="module", params=REFERENCE["inside"], ids=lambda case: case["text"])
def inspected(request, session):
    case = request.param
    rows = [case["position"], *range(len(case["ids"]), len(case["ids"]) + LAYERS)]
    return case, run(session, case["ids"], logit_rows=rows, inspect_rows=[case["position"]])


def test_a_query_and_the_cached_keys_give_the_attention_row(inspected):
    case, outputs = inspected
    for row in case["attention"]:
        query = outputs["qkv"][row["layer"], :, row["head"] * HEAD_SIZE :][:, :HEAD_SIZE]
        keys = outputs[f"present.{row['layer']}.key"][0, row["head"] // (HEADS // KV_HEADS), : case["position"] + 1]
        scores = rotate(query, [case["position"]], ROTARY_BASE) @ keys.T / HEAD_SIZE**0.5
        assert softmax(scores)[0] == pytest.approx(row["weights"], abs=1e-3)


def test_the_extra_logit_rows_are_each_layers_prediction(inspected):
    case, outputs = inspected
    after_each_layer = softmax(outputs["logits"][0, 1:])
    tokens, probabilities = zip(*case["top_after_each_layer"], strict=True)
    assert tuple(after_each_layer.argmax(axis=1)) == tokens
    assert after_each_layer.max(axis=1) == pytest.approx(probabilities, abs=1e-3)


def test_the_states_give_the_same_predictions_through_the_checkpoints_own_head(inspected, checkpoint):
    case, outputs = inspected
    assert outputs["states"].shape == (1 + 2 * LAYERS, 1, HIDDEN)
    with safe_open(checkpoint / "model.safetensors", framework="numpy") as file:
        gain, head = (file.get_tensor(f"model.{name}.weight").astype(np.float32) for name in ("norm", "embed_tokens"))
    states = outputs["states"][2::2, 0]
    predictions = softmax(states / np.sqrt((states**2).mean(axis=1, keepdims=True) + 1e-5) * gain @ head.T)
    for prediction, (token, probability) in zip(predictions, case["top_after_each_layer"], strict=True):
        assert prediction[token] == pytest.approx(probability, abs=1e-3)


def test_inspecting_leaves_the_logits_as_they_were(inspected, session):
    case, outputs = inspected
    plain = run(session, case["ids"], logit_rows=[case["position"]])
    np.testing.assert_allclose(outputs["logits"][0, 0], plain["logits"][0, 0], atol=1e-4)
