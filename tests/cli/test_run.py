"""`run`, against the reference values and the documented events."""

import json

import pytest

from tests.reference import REFERENCE


def test_a_raw_completion_streams_the_reference_tokens_as_events(cli, fp32_folder):
    case = REFERENCE["completions"][0]
    prompt, *tokens, done = cli(
        "run", case["text"], "--raw", "--json", "--temperature", 0, "--max-tokens", 24, "--model", fp32_folder
    ).lines

    assert prompt == {"event": "prompt", "text": case["text"], "ids": case["ids"], "dropped_messages": 0}
    assert [token["id"] for token in tokens] == case["greedy_ids"]
    assert "".join(token["text"] for token in tokens) == done["text"] == case["greedy_text"]
    first = tokens[0]
    assert first.keys() == {"event", "id", "text", "p_model", "p_sampled", "entropy", "kept", "top"}
    assert (first["event"], first["p_sampled"], first["kept"]) == ("token", 1, 1)
    assert first["top"][0] == {key: first[key] for key in ("id", "text", "p_model", "p_sampled")}
    assert [row["id"] for row in first["top"]] == [token for token, _ in case["next"]]
    assert [row["p_model"] for row in first["top"]] == pytest.approx([p for _, p in case["next"]], abs=2e-4)
    expected = {"event": "done", "reason": "length", "device": "cpu", "prompt_tokens": 5, "new_tokens": 24}
    assert done.items() >= expected.items()
    assert {"first_token_seconds", "tokens_per_second"} <= done.keys()


def test_messages_from_a_file_get_the_reference_reply_as_plain_text(cli, fp32_folder, tmp_path):
    case = REFERENCE["chats"][2]
    file = tmp_path / "messages.json"
    file.write_text(json.dumps(case["messages"]))
    result = cli("run", "--messages", file, "--temperature", 0, "--max-tokens", 24, "--model", fp32_folder)
    assert (result.status, result.out) == (0, case["greedy_text"] + "\n")
    assert "length limit" in result.err


@pytest.mark.parametrize("case", REFERENCE["sampling"][-2:], ids=lambda case: case["text"])
def test_the_sampling_flags_give_the_reference_distribution(cli, fp32_folder, case):
    settings = ("temperature", "top_k", "top_p", "min_p", "repeat_penalty")
    flags = [f"--{name.replace('_', '-')}={case[name]}" for name in settings]
    _, token, _ = cli(
        "run", case["text"], "--raw", "--json", "--max-tokens", 1, "--top", 20, "--model", fp32_folder, *flags
    ).lines
    chances = {row["id"]: row["p_sampled"] for row in token["top"]}
    assert (len(chances), token["kept"]) == (20, case["kept"])
    assert {token: chances[token] for token, _ in case["p_sampled"]} == pytest.approx(dict(case["p_sampled"]), abs=2e-4)


def test_the_end_token_is_an_empty_event_unless_it_is_ignored(cli, int8_folder):
    command = ("run", "Hi", "--json", "--temperature", 0, "--model", int8_folder)
    _, *tokens, done = cli(*command, "--max-tokens", 100).lines
    assert (tokens[-1]["id"], tokens[-1]["text"], done["reason"]) == (2, "", "eos")
    done = cli(*command, "--ignore-eos", "--max-tokens", len(tokens) + 2).lines[-1]
    assert (done["reason"], done["new_tokens"]) == ("length", len(tokens) + 2)


def test_a_seed_repeats_a_reply(cli, tiny):
    def reply(*flags):
        return cli("run", "Hi", "--json", "--max-tokens", 8, "--model", tiny, *flags).lines[-1]

    first = reply()
    assert reply("--seed", first["seed"])["text"] == first["text"]
    assert reply("--seed", first["seed"] ^ 1)["text"] != first["text"]


def test_a_small_context_drops_old_messages_ends_the_reply_and_refuses_a_long_message(cli, tiny):
    flags = ("--json", "--ignore-eos", "--context", 64, "--model", tiny)
    messages = [{"role": role, "content": "word " * 10} for role in ("user", "assistant", "user")]
    result = cli("run", "--messages", "-", *flags, stdin=json.dumps(messages).encode())
    assert (result.lines[0]["dropped_messages"], result.lines[-1]["reason"]) == (2, "context")
    assert "oldest 2 messages" in result.err
    cli("run", " word" * 100, "--raw", *flags).assert_failed(2, "100 tokens", "64")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give the text"),
        ([" \n"], "empty"),
        (["Hi", "--file", "also.txt"], "Give the text once"),
        (["--file", "absent.txt"], "absent.txt"),
        (["--messages", "-"], "not valid JSON"),
        (["Hi", "--raw", "--system", "Be brief."], "--raw"),
        (["Hi", "--temperature", "2.5"], "2.5"),
        (["Hi", "--temperature", "nan"], "nan"),
        (["Hi", "--temperature", "warm"], "warm"),
        (["Hi", "--top-p", "1.5"], "1.5"),
        (["Hi", "--top-k", "-1"], "-1"),
        (["Hi", "--max-tokens", "-3"], "-3"),
        (["Hi", "--threads", "0"], "--threads"),
        (["Hi", "--precision", "int3"], "int3"),
        (["Hi", "--model", "no such model"], "no such model"),
        (["Hi", "--unheard-of"], "--unheard-of"),
    ],
    ids=str,
)
def test_bad_input_exits_with_2_before_a_model_is_installed(cli, tiny, home, arguments, cause):
    cli("--model", tiny, "run", *arguments).assert_failed(2, cause)
    assert not home.exists()


def test_a_named_device_that_cannot_be_used_is_an_error(cli, tiny):
    result = cli("run", "Hi", "--device", "cuda", "--model", tiny)
    assert (result.status != 0, result.out) == (True, "")
    assert "cuda" in result.err.lower() and "--device cpu" in result.err


def test_a_blank_system_message_keeps_the_templates_own_out(cli, tiny):
    flags = "Hi", "--json", "--max-tokens", 1, "--model", tiny
    assert "You are a helpful" in cli("run", *flags).lines[0]["text"]
    assert cli("run", *flags, "--system", "").lines[0]["text"].startswith("<|im_start|>system\n<|im_end|>")
