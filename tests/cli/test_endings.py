"""Where a reply ends: at the template's own closing token, or in a loop."""

import json

import pytest

from tests.scripted_model import write_scripted


@pytest.fixture(scope="module")
def looping(checkpoint, tmp_path_factory):
    return write_scripted(tmp_path_factory.mktemp("looping") / "model", checkpoint, "\nThe old man.\n")


def test_the_token_with_which_the_template_closes_a_reply_ends_it(cli, checkpoint, tmp_path):
    folder = write_scripted(tmp_path / "tuned", checkpoint, "\nThe end<|im_end|> and so\n")
    for name, key, value in (("config", "eos_token_id", 0), ("tokenizer_config", "eos_token", "<|endoftext|>")):
        path = folder / f"{name}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {key: value}))
    (folder / "special_tokens_map.json").unlink(missing_ok=True)
    done = cli("run", "Hi", "--json", "--max-tokens", 40, "--model", folder).lines[-1]
    assert (done["text"], done["reason"]) == ("The end", "eos")


def test_a_reply_that_loops_is_stopped_and_says_so_unless_it_has_a_limit(cli, looping):
    done = cli("run", "Hi", "--json", "--model", looping).lines[-1]
    assert (done["reason"], done["new_tokens"]) == ("loop", 400)
    assert done["text"].startswith("The old man.\n" * 50)
    assert "kept repeating itself" in cli("run", "Hi", "--model", looping).err
    assert cli("run", "Hi", "--json", "--max-tokens", 450, "--model", looping).lines[-1]["reason"] == "length"
    assert (
        cli("run", "Hi", "--json", "--ignore-eos", "--context", 450, "--model", looping).lines[-1]["reason"]
        == "context"
    )
