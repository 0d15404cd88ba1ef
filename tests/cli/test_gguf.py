"""`--model F.gguf` on the command line."""

import pytest

from tests.tiny_gguf import LAYERS, write_gguf


@pytest.fixture(params=["smollm", None], ids=["bpe", "sentencepiece"])
def path(request, tmp_path):
    return write_gguf(tmp_path / "Zoë's-Q4_0.gguf", pre=request.param, kind="Q4_0")


def test_the_first_run_converts_it_and_says_whose_numbers_they_are(cli, path):
    first, second = (cli("run", "Hi", "--model", path, "--max-tokens", 3, "--seed", 1) for _ in range(2))
    assert (first.status, first.out) == (0, second.out)
    assert "this file's rounded weights (Q4_0; 4.5 bits each)" in first.err
    assert "8-bit adds rounding of its own" in first.err
    assert "Converting" not in second.err


def test_every_inspection_works(cli, path):
    def inspected(view, text):
        return cli("inspect", view, text, "--model", path, "--json").json

    assert "".join(inspected("merges", "mats")["steps"][-1]).endswith("mats")
    assert len(inspected("attention", "The cat")["weights"]) == LAYERS
    assert len(inspected("layers", "The cat")["layers"]) == LAYERS
    assert inspected("score", "The cat")["log_p"] < 0
    assert inspected("neighbours", "cat")["neighbours"]


def test_it_is_pulled_listed_and_removed_and_the_file_stays(cli, path):
    def listed():
        return [row for row in cli("models", "list", "--json").json if row["name"] == str(path)]

    cli("models", "pull", path)
    assert [(row["title"], len(row["installed"])) for row in listed()] == [("Zoë's-Q4_0", 1)]
    assert cli("models", "remove", path, "--json").json["freed_bytes"] > 0
    assert (listed(), path.is_file()) == ([], True)
