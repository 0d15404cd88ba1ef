import numpy as np
import pytest

from tests.reference import REFERENCE

CAT = REFERENCE["inside"][0]


@pytest.mark.parametrize("case", REFERENCE["inside"], ids=lambda case: case["text"])
def test_the_weights_are_those_of_transformers(cli, fp32_folder, case):
    flags = "--position", case["position"], "--model", fp32_folder, "--json"
    result = cli("inspect", "attention", case["text"], *flags).json
    assert result["ids"] == case["ids"]
    assert np.shape(result["weights"]) == (30, 9, case["position"] + 1)
    for head in case["attention"]:
        assert result["weights"][head["layer"]][head["head"]] == pytest.approx(head["weights"], abs=1e-3)


def test_without_json_one_head_is_a_table_of_the_tokens_that_it_can_see(cli, fp32_folder):
    head = CAT["attention"][1]
    flags = "--position", 7, "--layer", head["layer"], "--head", head["head"], "--model", fp32_folder
    title, _, _, *lines = cli("inspect", "attention", CAT["text"], *flags).out.splitlines()
    assert "«·it»" in title
    assert [line.split()[1] for line in lines] == ["The", "·cat", "·sat", "·on", "·the", "·mat", "·because", "·it"]
    assert [float(line.split()[2][:-1]) / 100 for line in lines] == pytest.approx(head["weights"], abs=2e-3)


def test_a_long_text_lists_the_leaders_of_its_last_token_and_sums_the_rest(cli, tiny):
    lines = cli("inspect", "attention", "-", "--model", tiny, stdin=b" cat" * 50).out.splitlines()
    assert "position 49" in lines[0]
    assert "30 more" in lines[-1]


def test_bad_input_is_refused_with_the_way_out(cli, tiny):
    # One test, so that the model is converted once.
    for arguments, words in (
        ([""], "no tokens"),
        (["a b", "--position", 2], "from 0 to 1"),
        (["a b", "--position", -1], "no position -1"),
        (["a b", "--layer", 2], "no layer 2"),
        (["a b", "--head", 2], "no head 2"),
        (["a b", "--head", 0, "--json"], "every layer and head"),
        ([" cat" * 600], "too long"),
    ):
        cli("inspect", "attention", *arguments, "--model", tiny).assert_failed(2, words)
