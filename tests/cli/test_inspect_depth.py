"""`inspect layers`, `inspect heads` and `inspect score`."""

import shutil

import numpy as np
import pytest

import tokenglass
from tests.depth_reference import DEPTH
from tests.reference import REFERENCE
from tokenglass.engine.decoder import CHUNK
from tokenglass.engine.interrupt import Interrupt
from tokenglass.insight.heads import head_scores
from tokenglass.model.access import ModelAccess


def test_layers_are_those_of_transformers(cli, fp32_folder):
    case = REFERENCE["inside"][0]
    result = cli("inspect", "layers", case["text"], "--position", case["position"], "--model", fp32_folder, "--json")
    tops = [layer["top"][0] for layer in result.json["layers"]]
    assert [top["id"] for top in tops] == [token for token, _ in case["top_after_each_layer"]]
    assert [top["p"] for top in tops] == pytest.approx([p for _, p in case["top_after_each_layer"]], abs=1e-3)
    assert set(tops[0]) == {"id", "text", "p"}


def test_the_calibrated_lens_is_fitted_once_on_request_and_goes_with_its_model(cli, tiny, home, tmp_path):
    own = shutil.move(cli("models", "pull", tiny, "--json").json["folder"], tmp_path / "converted")
    cli("models", "pull", own)
    command = ("inspect", "layers", "The cat sat", "--model", own)
    plain = cli(*command, "--json").json["layers"]
    cli(*command, "--lens", "calibrated", "--position", 9).assert_failed(2, "outside the text")
    assert not (home / "lenses").exists()

    changed = cli(*command, "--lens", "calibrated", "--off", "0.ff", "--json").json["layers"]
    (lens,) = home.glob("lenses/*/*")
    written = lens.stat().st_mtime_ns
    fitted = cli(*command, "--lens", "calibrated", "--json").json["layers"]
    assert fitted[-1] == plain[-1] and plain[0]["top"] != fitted[0]["top"] != changed[0]["top"]
    assert "fitted lens" in cli(*command, "--lens", "calibrated").out
    with tokenglass.load(own) as model:
        assert [vars(top) for top in model.layers("The cat sat", lens="calibrated").layers[0].top] == fitted[0]["top"]
        with pytest.raises(tokenglass.InputError, match="lens must be one of plain, calibrated"):
            model.layers("The cat sat", lens="tuned")
    assert lens.stat().st_mtime_ns == written
    cli("models", "remove", own)
    assert not lens.parent.exists()


def test_heads_prints_each_score_by_layer_and_head(cli, tiny, int8_folder, int8_model):
    printed = cli("inspect", "heads", "--model", tiny, "--json").json
    with tokenglass.load(tiny) as model:
        heads, changed = model.heads(), model.heads(off=["0"])
    assert heads.previous.shape == (2, 2) and not np.array_equal(heads.previous[1], changed.previous[1])
    assert printed == {name: np.asarray(value).tolist() for name, value in vars(heads).items()}
    layer, head = head_scores(ModelAccess(int8_model, Interrupt())).heads_with("induction")[0]
    rows = [line.split()[:2] for line in cli("inspect", "heads", "--model", int8_folder).out.splitlines()]
    assert [f"{layer}.{head}", "induction"] in rows


def test_scores_are_those_of_transformers(cli, fp32_folder):
    case = DEPTH["scores"][0]
    printed = cli("inspect", "score", "-", "--model", fp32_folder, "--json", stdin=case["text"].encode()).json
    assert (printed["ids"], printed["p_model"][0]) == (case["ids"], None)
    assert np.log(printed["p_model"][1:]) == pytest.approx(case["log_p"], abs=1e-3)


def test_a_text_that_fills_the_context_is_scored_across_chunks(cli, int8_folder, int8_model, tmp_path):
    count, path = CHUNK + 3, tmp_path / "logits"
    text, flags = ("1234567890" * 7)[:count], ("--model", int8_folder, "--context", count, "--json")
    printed = cli("inspect", "score", text, "--logits", path, *flags).json
    logits = np.load(path)
    assert (logits.shape, logits.dtype) == ((count, 49152), np.float32)
    for end in (CHUNK, CHUNK + 1):
        assert np.array_equal(logits[end - 1], int8_model.decoder.scratch.prefill(printed["ids"][:end], Interrupt()))
        weights = np.exp(logits[end - 1].astype(float))
        assert printed["p_model"][end] == pytest.approx(weights[printed["ids"][end]] / weights.sum())


def test_layers_reach_the_last_place_of_the_context_and_no_further(cli, tiny):
    flags = ("--model", tiny, "--context", 16, "--json")
    assert cli("inspect", "layers", "7" * 20, "--position", 15, *flags).json["layers"]
    cli("inspect", "layers", "7" * 20, "--position", 16, *flags).assert_failed(2, "too long", "16")


def test_without_json_both_print_a_table(cli, int8_folder):
    layers = cli("inspect", "layers", "The capital of France is", "--model", int8_folder).out.splitlines()
    assert "«·Paris»" in layers[0] and layers[-1].split()[:2] == ["29", "1"]
    score = cli("inspect", "score", "The capital of France", "--model", int8_folder).out
    assert "·France" in score and "perplexity" in score


def test_a_lone_token_has_no_score(cli, tiny):
    assert cli("inspect", "score", "a", "--model", tiny, "--json").json["p_model"] == [None]


def test_bad_input_is_named(cli, tiny, tmp_path):
    for arguments, words in [
        (("layers", "a b", "--position", 2), "0 to 1"),
        (("layers", "a b", "--position", -1), "outside the text"),
        (("layers", "a b", "--top", 0), "--top"),
        (("layers", ""), "no tokens"),
        (("layers", "a b", "--lens", "tuned"), "--lens"),
        (("heads", "--context", 16), "longer context"),
        (("score", ""), "no tokens"),
        (("score", "7" * 17, "--context", 16), "too long"),
        (("score", "a b", "--logits", tmp_path / "missing" / "f.npy"), "cannot be written"),
    ]:
        cli("inspect", *arguments, "--model", tiny).assert_failed(2, words)
