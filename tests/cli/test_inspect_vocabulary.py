import shutil

import pytest

from tests.reference import REFERENCE


def test_merges_go_from_letters_to_the_tokens_with_only_the_tokenizers_file(cli, checkpoint, tmp_path):
    shutil.copyfile(checkpoint / "tokenizer.json", tmp_path / "tokenizer.json")
    replayed = cli("inspect", "merges", "Multidisciplinary", "--model", tmp_path, "--json").json
    assert replayed["steps"][0] == list("Multidisciplinary")
    assert replayed["steps"][-1] == cli("tokenize", "Multidisciplinary", "--model", tmp_path, "--json").json["pieces"]
    assert len(replayed["ranks"]) == len(replayed["steps"]) - 1


def test_merges_are_listed_with_their_ranks(cli, checkpoint):
    lines = [line.split() for line in cli("inspect", "merges", " t", "--model", checkpoint).out.splitlines()]
    assert lines[1:3] == [["start", "·", "t"], ["0", "·t"]]


@pytest.mark.parametrize(("text", "words"), [("", "nothing to merge"), ("word " * 300, "too long")])
def test_merges_refuse_no_text_and_too_long_a_text(cli, checkpoint, text, words):
    cli("inspect", "merges", text, "--model", checkpoint).assert_failed(2, words)


def test_neighbours_match_the_reference(cli, fp32_folder):
    expected = next(case["nearest"] for case in REFERENCE["neighbours"] if case["minus"] == ["man"])
    found = cli("inspect", "neighbours", "king - man + woman", "--model", fp32_folder, "--json").json["neighbours"]
    assert found[0]["text"] == " queen"
    for near, (token, cosine) in zip(found, expected, strict=False):
        assert (near["id"], near["cosine"]) == (token, pytest.approx(cosine, abs=1e-3))


def test_neighbours_say_what_is_left_out_and_flag_a_word_of_several_tokens(cli, tiny):
    result = cli("inspect", "neighbours", "Tokenglass", "--top", 2, "--model", tiny)
    assert result.out.splitlines()[3].startswith("Left out")
    assert "is 3 tokens" in result.err


@pytest.mark.parametrize(
    ("arguments", "words"), [(["king +"], "missing"), ([""], "empty"), (["a", "--top", 0], "--top")]
)
def test_neighbours_refuse_a_malformed_request(cli, tiny, arguments, words):
    cli("inspect", "neighbours", *arguments, "--model", tiny).assert_failed(2, words)
