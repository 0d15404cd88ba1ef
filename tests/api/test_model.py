"""The public Python API, against transformers' values and against the commands."""

import _thread
import gc
import signal
import subprocess
import sys
import threading
import weakref

import numpy as np
import psutil
import pytest

import tokenglass
from tests.mock_hub import MockHub
from tests.reference import REFERENCE
from tests.tiny_model import write_tiny_gpt2, write_tiny_llama

STORY = "Tell me a story."


@pytest.fixture(scope="module")
def model(fp32_folder):
    with tokenglass.load(fp32_folder, device="cpu") as loaded:
        yield loaded


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, checkpoint):
    return write_tiny_llama(tmp_path_factory.mktemp("tiny"), checkpoint)


@pytest.fixture
def foreground():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def greedy(model, prompt=STORY, tokens=4, **arguments):
    return model.generate(prompt, temperature=0, max_tokens=tokens, **arguments)


def test_the_public_names_are_those_listed_and_import_no_qt():
    program = "import sys, tokenglass; assert 'numpy' not in sys.modules; from tokenglass import *; print(*sys.modules)"
    assert "PySide6" not in subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert dir(tokenglass) == sorted(tokenglass.__all__)
    assert all(getattr(tokenglass, name).__doc__ for name in tokenglass.__all__)


@pytest.mark.parametrize("kind", ["completions", "chats"])
def test_a_reply_has_transformers_tokens_and_probabilities(model, kind):
    case = REFERENCE[kind][0]
    reply = greedy(model, case.get("messages") or case["text"], 6, raw=kind == "completions")
    tokens = list(reply)
    assert reply.prompt.ids == case["ids"]
    assert [token.id for token in tokens] == case["greedy_ids"][:6]
    assert [one.id for one in tokens[0].top] == [token for token, _ in case["next"]]
    assert [one.p_model for one in tokens[0].top] == pytest.approx([p for _, p in case["next"]], abs=2e-4)
    assert (reply.text, reply.reason, reply.new_tokens) == ("".join(token.text for token in tokens), "length", 6)


def test_attention_is_an_array_of_transformers_weights(model):
    case = REFERENCE["inside"][0]
    weights = model.attention(case["text"], position=np.int64(case["position"])).weights
    assert weights.shape == (30, 9, case["position"] + 1)
    for row in case["attention"]:
        np.testing.assert_allclose(weights[row["layer"], row["head"]], row["weights"], atol=1e-3)


def test_scores_and_layers_agree_with_transformers_next_token(model):
    case = REFERENCE["completions"][0]
    best, p = case["next"][0]
    layers = model.layers(case["text"], top=2)
    assert (layers.layers[-1].top[0].id, layers.layers[-1].final.rank, layers.states.shape) == (best, 1, (61, 576))
    assert layers.layers[-1].top[0].p == pytest.approx(p, abs=2e-4)
    scores = model.score(case["text"] + layers.layers[-1].top[0].text, logits=True)
    assert scores.ids == [*case["ids"], best] and np.isnan(scores.p_model[0])
    assert (scores.p_model[-1], scores.rank[-1]) == (pytest.approx(p, abs=2e-4), 1)
    assert scores.logits.shape == (len(scores.ids), 49152) and scores.logits[-2].argmax() == best


def test_looking_in_the_middle_of_a_reply_does_not_change_it(model):
    alone, watched = [token.p_model for token in greedy(model)], []
    for token in greedy(model):
        model.attention("Something else altogether")
        watched.append(token.p_model)
    assert watched == pytest.approx(alone, abs=1e-5)


def test_replies_wait_to_be_read_and_one_that_is_overtaken_says_so(model):
    first, second = greedy(model), greedy(model)
    assert first.finish().text == second.finish().text != ""
    left = greedy(model)
    next(left)
    assert greedy(model).finish().text == first.text
    with pytest.raises(tokenglass.TokenglassError, match="another began"):
        left.finish()
    assert (left.reason, left.new_tokens) == ("stopped", 1)


def test_an_interrupt_stops_a_reply_or_a_look_and_leaves_the_model_usable(model, foreground):
    before = greedy(model).finish().text
    endless = model.generate(STORY, ignore_eos=True)
    next(endless)
    for work in (endless.finish, lambda: model.score("word " * 8000)):
        timer = threading.Timer(0.2, _thread.interrupt_main)
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            work()
        timer.join()
        assert greedy(model).finish().text == before
    assert (endless.reason, list(endless)) == ("stopped", [])


def test_closing_frees_the_memory_and_the_threads_even_in_mid_reply(fp32_folder):
    threads, process = set(threading.enumerate()), psutil.Process()
    with tokenglass.load(fp32_folder) as model:
        reply = greedy(model)
        next(reply)
        held = process.memory_info().rss
    assert held - process.memory_info().rss > 400 * 2**20
    assert set(threading.enumerate()) <= threads
    assert repr(model).endswith("closed>")
    for use in (reply.finish, lambda: model.tokenize("Hi"), lambda: model.generate("Hi")):
        with pytest.raises(tokenglass.InputError, match="closed"):
            use()
    model.close()


def test_a_model_that_is_dropped_ends_its_threads_but_not_before_its_reply(tiny):
    threads = set(threading.enumerate())
    model = tokenglass.load(tiny)
    reply, gone = greedy(model, ignore_eos=True), weakref.ref(model)
    del model
    gc.collect()
    assert reply.finish().new_tokens == 4
    assert gone() is None and set(threading.enumerate()) <= threads


def test_a_download_is_announced_once(tiny, capsys):
    with MockHub(tiny):
        for notices in (1, 0):
            tokenglass.load("someone/tiny").close()
            assert capsys.readouterr().err.count("Downloading someone/tiny") == notices


def test_results_are_short_enough_to_read(model):
    reply = greedy(model)
    results = [reply, next(reply), reply.prompt, model.score("word " * 40), model.layers("Hi"), model.neighbours("cat")]
    assert all(type(result).__name__ in repr(result) and len(repr(result)) < 600 for result in results)
    assert "<float32 array [30, 9, 1]>" in repr(model.attention("Hi"))


def test_what_the_tokenizer_drops_is_a_warning_at_the_callers_line(model):
    for use in (model.tokenize, model.generate, model.score):
        with pytest.warns(UserWarning, match="U\\+0004") as caught:
            use("a\x04b")
        assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("method", "text", "arguments", "words"),
    [
        ("generate", "Hi", {"top_p": 2}, "top_p must be"),
        ("generate", "Hi", {"repeat_penalty": 0}, "repeat_penalty must be"),
        ("generate", "Hi", {"temperature": "hot"}, "temperature must be a number"),
        ("generate", "Hi", {"temperature": float("nan")}, "temperature must be"),
        ("generate", "Hi", {"max_tokens": 0}, "max_tokens must be"),
        ("generate", "Hi", {"seed": True}, "seed must be a whole number"),
        ("generate", "Hi", {"top": -1}, "top must be"),
        ("generate", "Hi", {"raw": True, "system": "Be brief."}, "raw=True"),
        ("generate", " ", {}, "empty"),
        ("generate", None, {}, "prompt must be"),
        ("generate", b"Hi", {}, "prompt must be"),
        ("generate", [], {}, "prompt must hold"),
        ("generate", [{"role": "wizard", "content": "Hi"}], {}, "Message 1 of prompt"),
        ("generate", "word " * 9000, {}, "too long"),
        ("attention", "a b", {"position": 2}, "Give a position from 0 to 1"),
        ("attention", "", {}, "no tokens"),
        ("layers", "a b", {"top": 0}, "top must be"),
        ("layers", "a b", {"position": 1.5}, "position must be a whole number"),
        ("neighbours", "king +", {}, "missing"),
        ("merges", "", {}, "nothing to merge"),
        ("tokenize", 5, {}, "text must be text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_the_argument_and_no_flag(model, method, text, arguments, words):
    with pytest.raises(tokenglass.InputError, match=words) as refusal:
        getattr(model, method)(text, **arguments)
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize(
    "arguments", [{"precision": "int2"}, {"device": "tpu"}, {"threads": 0}, {"context": 0}, {"context": "all"}]
)
def test_load_names_the_argument_that_is_wrong(fp32_folder, arguments):
    with pytest.raises(tokenglass.InputError, match=next(iter(arguments))):
        tokenglass.load(fp32_folder, **arguments)


def test_a_model_with_no_template_points_to_the_raw_argument(checkpoint, tmp_path):
    with tokenglass.load(write_tiny_gpt2(tmp_path / "plain", checkpoint)) as model:
        with pytest.raises(tokenglass.InputError, match=r"\(raw=True\)"):
            model.generate("Hi")
        assert greedy(model, "Hi", raw=True, ignore_eos=True).finish().new_tokens == 4
