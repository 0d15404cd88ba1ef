"""`inspect sources`, `contributions` and `alternatives`, and the flags that change the model."""

import json

import numpy as np
import pytest

from tests.reference import REFERENCE
from tests.short_tokenizer import SIZE, write_short_tokenizer
from tests.tiny_export import write_export
from tests.tiny_model import write_tiny_llama

STEER = {"layer": 1, "strength": 3, "towards": ["The sea is deep."], "away": ["The road is long."]}
MESSAGES = [
    {"role": "user", "content": "It rains 🙂. The code word is Zorblax. What is the code word?"},
    {"role": "assistant", "content": "Zorblax"},
]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, checkpoint, converted_apart):
    """Converted once, and with few tokens, so that it loads quickly."""
    text = write_short_tokenizer(tmp_path_factory.mktemp("text"), checkpoint)
    source = write_tiny_llama(tmp_path_factory.mktemp("tiny"), text, vocab_size=SIZE)
    return converted_apart(source, "int8")


@pytest.fixture
def saved(tmp_path):
    def save(value):
        (file := tmp_path / "given.json").write_text(json.dumps(value))
        return file

    return save


def test_sources_names_the_sentence_and_the_word_that_an_answer_rests_on(cli, int8_folder, saved):
    command = ("inspect", "sources", "--messages", saved(MESSAGES), "--model", int8_folder)
    found = cli(*command, "--by", "word", "--json").json
    assert list(found) == ["log_p", "parts"]
    assert all(
        MESSAGES[part["message"]]["content"][part["start"] : part["end"]] == part["text"] for part in found["parts"]
    )
    assert max(found["parts"], key=lambda part: part["effect"])["text"] == "Zorblax. "
    assert cli(*command).out.splitlines()[3].endswith("The code word is Zorblax.")


def test_contributions_add_up_to_the_logit_that_score_gives(cli, int8_folder, tmp_path):
    text, file, model = "The capital of France is", tmp_path / "logits.npy", ("--model", int8_folder, "--off", "20.1")
    assert cli("inspect", "score", text, "--logits", file, *model).status == 0
    logits = np.load(file)[-1]
    found = cli("inspect", "contributions", text, "--token", " the", "--json", *model).json
    assert found["logit"] == pytest.approx(logits[260] - logits.mean(), abs=1e-4)
    parts = found["embedding"] + np.sum(found["heads"]) + sum(found["feed_forward"])
    assert parts + found["biases"] == pytest.approx(found["logit"]) == pytest.approx(parts, abs=0.2)
    assert np.shape(found["heads"]) == (30, 9) and found["heads"][20][1] == 0
    lead = cli("inspect", "contributions", text, "--token", "#260", "--versus", "#253", "--json", *model).json
    assert lead["logit"] == pytest.approx(logits[260] - logits[253], abs=1e-4)
    assert abs(lead["biases"]) < 0.2


def test_the_first_alternative_is_transformers_greedy_text(cli, fp32_folder):
    case = REFERENCE["completions"][0]
    found = cli(
        "inspect", "alternatives", case["text"], "--max-tokens", 6, "--top", 2, "--json", "--model", fp32_folder
    )
    first, second, *sides = found.json["alternatives"]
    assert first["ids"] == case["greedy_ids"][:6] and first["p_model"][0] > second["p_model"][0]
    for side in sides:
        (stem,) = (one for one in (first, second) if one["ids"][0] == side["ids"][0])
        at = side["shared"]
        assert side["ids"][:at] == stem["ids"][:at] and side["ids"][at] != stem["ids"][at]


def test_a_changed_reply_is_marked_when_printed_saved_exported_and_imported(cli, tiny, saved, tmp_path):
    run = ("run", "Hi", "--model", tiny, "--max-tokens", 4, "--temperature", 0, "--json")
    plain, changed = (
        cli(*run).lines,
        cli(*run, "--off", "0.1", "--off", "1.ff", "--steer", saved(STEER), "--save").lines,
    )
    marks = [{"from": 0, "off": ["0.1", "1.ff"], "steer": STEER | {"name": ""}}]
    assert "changes" not in plain[-1] and changed[-1]["changes"] == marks
    assert changed[1]["p_model"] != plain[1]["p_model"]
    file = tmp_path / "chat.json"
    assert cli("chats", "export", changed[-1]["chat_id"], "--output", file).status == 0
    copy = cli("chats", "import", file, "--json").json["id"]
    assert json.loads(cli("chats", "export", copy).out)["messages"][1]["reply"]["changes"] == marks
    assert "changed model: head 0.1, feed-forward 1 off; steered" in cli("chats", "export", copy, "--markdown").out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("run", "Hi", "--off", "3.x"), "LAYER.HEAD"),
        (("run", "Hi", "--off", "2.0"), "no layer 2"),
        (("inspect", "layers", "Hi", "--off", "0.2"), "no head 0.2"),
        (("run", "Hi", "--steer", STEER | {"towards": []}), "at least one example"),
        (("run", "Hi", "--steer", STEER | {"away": [" "]}), "none may be empty"),
        (("run", "Hi", "--steer", STEER | {"away": "text"}), "away must be a list of texts"),
        (("run", "Hi", "--steer", STEER | {"strength": 1e39}), "overflow"),
        (("run", "Hi", "--steer", {"layer": 1}), "strength is missing"),
        (("inspect", "sources", "--messages", MESSAGES[:1]), "must be the assistant's"),
        (("inspect", "contributions", "Hi", "--token", "Zorblax"), "--token must be one token"),
        (("inspect", "contributions", "Hi", "--token", "#99999"), "outside the model's vocabulary"),
    ],
)
def test_bad_input_names_its_cause(cli, tiny, saved, arguments, words):
    given = [saved(one) if isinstance(one, dict | list) else one for one in arguments]
    cli(*given, "--model", tiny).assert_failed(2, words)


def test_someone_elses_export_has_sources_and_alternatives_and_says_why_it_has_no_more(cli, tmp_path, saved):
    model = ("--model", write_export(tmp_path / "export"), "--json")
    messages = [{"role": "user", "content": "a b. c d."}, {"role": "assistant", "content": "a"}]
    assert all(
        part["effect"] for part in cli("inspect", "sources", "--messages", saved(messages), *model).json["parts"]
    )
    assert len(cli("inspect", "alternatives", "a b", *model).json["alternatives"]) >= 4
    cli("inspect", "contributions", "a b", "--token", "#3", *model).assert_failed(2, "gives only its logits")
    cli("run", "a", "--off", "0.0", *model).assert_failed(2, "cannot be changed")
