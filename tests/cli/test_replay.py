"""`run --replay`, on replies that were made as the window makes them. 8-bit is where the order of passes shows."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.replies import GREEDY, WILD, answer, ask, steady
from tokenglass.engine.generation import Decision
from tokenglass.errors import TokenglassError
from tokenglass.storage.replay_command import save_replay, shell_command
from tokenglass.storage.replay_file import parse_replay, replay_json

STORY = "Tell me a long story about a fox."


@pytest.fixture
def replay(cli, tmp_path):
    def replay(reply, *flags, **changes):
        file = tmp_path / "replay.json"
        file.write_text(json.dumps(json.loads(replay_json(reply)) | changes))
        return cli("run", "--replay", file, "--json", *flags)

    return replay


@pytest.fixture(scope="module")
def story(int8_model):
    return answer(int8_model, *ask(STORY), steady(WILD), tokens=6)


def test_a_replay_that_another_program_saved_again_is_the_same(story):
    text = replay_json(story.reply)
    floats = json.loads(text, parse_int=lambda digits: float(digits) if len(digits) < 16 else int(digits))
    assert parse_replay(floats | {"note": None}, "a.json") == parse_replay(json.loads(text), "a.json")


def assert_repeats(events, node, *, exact_from=0):
    prompt, *tokens, done = events
    reply = node.reply
    assert (prompt["ids"], prompt["text"]) == (list(reply.prompt.ids), reply.prompt.text)
    assert [(token["id"], token.get("forced", False)) for token in tokens] == [
        (record.chosen.id, record.forced) for record in reply.records
    ]
    assert [(token["p_model"], token["p_sampled"], token["entropy"]) for token in tokens[exact_from:]] == [
        (record.chosen.p_model, record.chosen.p_sampled, record.odds.entropy) for record in reply.records[exact_from:]
    ]
    assert (done["text"], done["reason"], done["seed"]) == (node.text, reply.ending.reason, reply.options.seed)


def test_the_copied_command_repeats_a_steered_branch_of_a_second_turn_in_a_new_process(either_model, tokenizer, home):
    def decide(index, logits):
        return Decision(GREEDY if index == 6 else WILD, tokenizer.encode(" banana")[0] if index in (1, 4) else None)

    conversation, question = ask(STORY)
    answer(either_model, conversation, question, steady(WILD), tokens=6)
    _, question = ask("Go on.", conversation)
    trunk = answer(either_model, conversation, question, decide, tokens=5).reply
    branch = answer(either_model, conversation, question, decide, seed=5, inherited=trunk.records[:4])
    stepped = branch.reply.begun.split.stepped()
    assert (
        not stepped if either_model.decoder.kernels.split_independent else min(stepped) < len(branch.reply.prompt.ids)
    )

    command = save_replay(branch.reply) + " --json --threads 1"
    shell = ["powershell", "-Command"] if sys.platform == "win32" else ["sh", "-c"]
    result = subprocess.run([*shell, command], capture_output=True, encoding="utf-8", check=True, cwd=home)
    assert_repeats([json.loads(line) for line in result.stdout.splitlines()], branch)
    assert "differs" not in result.stderr
    assert len(list((home / "replays").iterdir())) == 1


def test_a_replay_that_names_no_kernels_runs_on_the_stock_graph(stock_model, story, replay):
    """So does every replay of the first release."""
    node = answer(stock_model, *ask(STORY), steady(WILD), tokens=6)
    model = json.loads(replay_json(node.reply))["model"]
    assert (model.pop("kernels"), json.loads(replay_json(story.reply))["model"]["kernels"]) == ("stock", "native-1")
    assert node.reply.records[0].chosen.p_model != story.reply.records[0].chosen.p_model
    assert_repeats(replay(node.reply, model=model).lines, node)
    replay(node.reply, model=model | {"kernels": "native-99"}).assert_failed(2, "no kernels named 'native-99'")


def test_a_reply_that_ended_by_itself_does_so_again(int8_model, replay):
    node = answer(int8_model, *ask("What is the capital of France?"), tokens=None)
    assert node.reply.ending.reason == "eos"
    assert_repeats(replay(node.reply).lines, node)


def test_a_stopped_reply_stops_at_the_same_token(int8_model, replay):
    node = answer(int8_model, *ask("The cat", raw=True), steady(WILD), tokens=None, stop_after=3)
    assert_repeats(replay(node.reply).lines, node)


def test_a_reply_whose_process_died_before_a_new_token_gives_what_it_inherited(int8_model, replay):
    conversation, question = ask("The cat", raw=True)
    records = answer(int8_model, conversation, question, tokens=2).reply.records
    reply = answer(int8_model, conversation, question, tokens=1, inherited=records).reply
    del reply.records[2:]
    reply.begun = reply.ending = None
    _, *tokens, done = replay(reply).lines
    assert ([token["id"] for token in tokens], done["reason"]) == (reply.ids[:2], "stopped")


def test_a_continuation_from_a_rebuilt_cache_is_repeated_whole(int8_model, replay):
    conversation, question = ask("Once upon a time", raw=True)
    cut = answer(int8_model, conversation, question, steady(WILD), tokens=4).reply
    int8_model.decoder.rewind(0)
    node = answer(int8_model, conversation, question, steady(WILD), seed=9, tokens=4, inherited=cut.records)
    assert_repeats(replay(node.reply).lines, node, exact_from=4)


def test_drawn_tokens_are_drawn_again_and_a_difference_is_reported(story, replay):
    ids = story.reply.ids
    result = replay(story.reply, ids=[*ids[:2], 1234, *ids[3:]])
    assert_repeats(result.lines, story)
    assert "differs from the saved one, starting at token 3 of 6" in result.err


def test_flags_override_the_file(story, replay, int8_folder):
    model = json.loads(replay_json(story.reply))["model"] | {"name": "no such model", "context": 10**6}
    replay(story.reply, model=model).assert_failed(2, "no such model")
    flags = ("--model", int8_folder, "--temperature", 0, "--max-tokens", 2, "--top", 3)
    _, *tokens, _ = replay(story.reply, *flags, model=model).lines
    assert [(token["kept"], len(token["top"])) for token in tokens] == [(1, 3), (1, 3)]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format": "chat"}, "is not a replay"),
        ({"version": 2}, "newer version"),
        ({"model": None}, '"model" must be an object'),
        ({"prompt": {"text": "", "ids": []}}, "no tokens"),
        ({"seed": -1}, "seed must be"),
        ({"ids": [1, -2]}, '"ids" must hold whole numbers'),
        ({"tokens": 99}, '"tokens" must be'),
        ({"inherited": 7}, '"inherited" must be'),
        ({"forced": [6]}, '"forced" must hold'),
        ({"stepped": "all"}, '"stepped" must be a list'),
        ({"settings": []}, '"settings" must start'),
        ({"settings": [3]}, "must be a JSON object"),
        ({"settings": [{"from": 0, "temperature": 50}]}, "temperature must be"),
        ({"reason": []}, '"reason" must be'),
        ({"ids": [10**30] * 6}, "outside this model's vocabulary"),
    ],
)
def test_a_bad_file_names_its_fault(story, replay, changes, words):
    replay(story.reply, **changes).assert_failed(2, words)


def test_a_missing_file_or_one_that_is_not_json_is_refused(cli, tmp_path):
    cli("run", "--replay", tmp_path / "gone.json").assert_failed(2, "gone.json")
    (tmp_path / "cut.json").write_text('{"format": ')
    cli("run", "--replay", tmp_path / "cut.json").assert_failed(2, "cut.json is not valid JSON")


@pytest.mark.parametrize("flags", [["Hello"], ["--raw"], ["--save"], ["--system", ""]])
def test_a_replay_takes_no_other_prompt(story, replay, flags):
    replay(story.reply, *flags).assert_failed(2, "cannot be combined")


def test_a_data_folder_that_cannot_be_written_gives_a_message(story, home):
    home.write_text("not a folder")
    with pytest.raises(TokenglassError, match="could not be saved"):
        save_replay(story.reply)


def test_the_command_is_quoted_for_each_shell():
    words, home = ["/my apps/tokenglass", "run", "--replay", "Zoë's $HOME’s.json"], Path("a b")
    assert shlex.split(shell_command(words, home, windows=False)) == ["env", "TOKENGLASS_HOME=a b", *words]
    assert shell_command(words, home, windows=True) == (
        "$env:TOKENGLASS_HOME = 'a b'; & '/my apps/tokenglass' run --replay 'Zoë''s $HOME’’s.json'"
    )
