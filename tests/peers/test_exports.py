"""Real exports of SmolLM2-135M, by onnxruntime-genai's builder and by optimum, against transformers' numbers."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.peers.environments import run_in
from tests.reference import REFERENCE
from tests.ui.conftest import launch  # noqa: F401 - a fixture
from tests.ui.test_branching import click_bar, click_word
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

SKY = REFERENCE["chats"][0]
QUANTISE = """
import sys
from onnxruntime.quantization import QuantType, quantize_dynamic
quantize_dynamic(*sys.argv[1:], op_types_to_quantize=["MatMul", "Gather"], weight_type=QuantType.QInt8)
"""


def build(checkpoint, folder, precision, provider, *options):
    flags = ["-i", checkpoint, "-o", folder / "model", "-c", folder / "cache", "-p", precision, "-e", provider]
    run_in("genai", "-m", "onnxruntime_genai.models.builder", *flags, "--extra_options", "hf_token=false", *options)
    return folder / "model"


@pytest.fixture(scope="module")
def genai(checkpoint, tmp_path_factory):
    return build(checkpoint, tmp_path_factory.mktemp("genai"), "fp32", "cpu")


@pytest.fixture(scope="module")
def genai_q4f16(checkpoint, tmp_path_factory):
    """4-bit weights, fp16 arithmetic and cache, and logits for the last token only."""
    return build(checkpoint, tmp_path_factory.mktemp("genai"), "int4", "webgpu", "prune_lm_head=true")


@pytest.fixture(scope="module")
def optimum(checkpoint, tmp_path_factory):
    folder = tmp_path_factory.mktemp("optimum")
    flags = ["-m", checkpoint, "--task", "text-generation-with-past"]
    run_in("optimum", "-m", "optimum.commands.optimum_cli", "export", "onnx", *flags, folder)
    return folder


@pytest.fixture(scope="module")
def community(optimum, tmp_path_factory):
    """optimum's graph in the onnx-community layout, with an 8-bit copy made as theirs are."""
    folder = tmp_path_factory.mktemp("community")
    shutil.copytree(optimum, folder, ignore=shutil.ignore_patterns("*.onnx"), dirs_exist_ok=True)
    (folder / "onnx").mkdir()
    (folder / "onnx" / "model.onnx").hardlink_to(optimum / "model.onnx")
    run_in("optimum", "-c", QUANTISE, optimum / "model.onnx", folder / "onnx" / "model_int8.onnx")
    return folder


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "tokenglass", *map(str, arguments), "--device", "cpu", "--threads", "1", "--json"],
        capture_output=True,
        encoding="utf-8",
    )


def load(folder):
    return load_model(ModelChoice(resolve(str(folder)), device="cpu", threads=1), unreported)


def softmax(logits):
    weights = np.exp(logits - logits.max(), dtype=np.float64)
    return weights / weights.sum()


@pytest.mark.parametrize("export", ["genai", "optimum", "community"])
def test_the_command_line_gives_the_reference_reply(request, export):
    flags = ["--model", request.getfixturevalue(export), "--precision", "fp32", "--temperature", 0, "--max-tokens", 24]
    result = command("run", SKY["messages"][0]["content"], *flags)
    assert result.returncode == 0, result.stderr
    prompt, *tokens, _ = map(json.loads, result.stdout.splitlines())
    assert prompt["ids"] == SKY["ids"]
    assert [token["id"] for token in tokens] == SKY["greedy_ids"]
    assert {top["id"]: top["p_model"] for top in tokens[0]["top"]} == pytest.approx(dict(SKY["next"]), abs=2e-4)


@pytest.mark.parametrize("export", ["genai", "optimum"])
def test_every_reference_prompt_has_its_probabilities_when_read_over_the_one_before(request, export):
    decoder = load(request.getfixturevalue(export)).decoder
    for case in REFERENCE["completions"] + REFERENCE["chats"]:
        tokens, expected = zip(*case["next"], strict=True)
        assert softmax(decoder.prefill(case["ids"], Interrupt()))[list(tokens)] == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(("export", "precision"), [("genai_q4f16", "int4"), ("community", "int8")])
def test_a_quantised_export_keeps_most_of_the_reference_choices(request, export, precision):
    model = load(request.getfixturevalue(export))
    assert (model.info.precision, model.decoder.graph.speculates) == (precision, export == "community")
    logits, same = model.decoder.prefill(SKY["ids"], Interrupt()), 0
    for token in SKY["greedy_ids"]:
        same += logits.argmax() == token
        logits = model.decoder.step(token, Interrupt())
    assert same >= len(SKY["greedy_ids"]) / 2


def test_embeddings_are_shown_where_they_can_be_read_and_attention_says_why_not(genai, optimum, community):
    tokens, cosines = zip(*REFERENCE["neighbours"][0]["nearest"], strict=True)
    for folder in (genai, optimum):
        found = json.loads(command("inspect", "neighbours", "king - man + woman", "--model", folder).stdout)
        assert tuple(token["id"] for token in found["neighbours"][:5]) == tokens
        assert [token["cosine"] for token in found["neighbours"][:5]] == pytest.approx(cosines, abs=1e-4)
    assert "embeddings quantised" in command("inspect", "neighbours", "king", "--model", community).stderr
    assert "gives only its logits" in command("inspect", "attention", "a b", "--position", 1, "--model", genai).stderr


@pytest.mark.parametrize("export", ["genai", "optimum"])
def test_the_window_chats_explains_a_token_and_branches(request, launch, fp32_model, export):  # noqa: F811
    app = launch(request.getfixturevalue(export), device="cpu", threads=1)
    app.configure(sampling=Sampling(0), max_tokens=12)
    first = app.ask(SKY["messages"][0]["content"])
    assert list(first.reply.ids) == SKY["greedy_ids"][:12]
    assert SKY["text"] in app.window.template.text.toPlainText()

    click_word(app, app.card(first).text, "because")
    app.until(lambda: app.bars() and app.bars()[0].candidate.piece == b" because")
    kept = SKY["greedy_ids"][: SKY["greedy_ids"].index(app.bars()[0].candidate.id)]
    truth = softmax(fp32_model.decoder.prefill(SKY["ids"] + kept, Interrupt()))
    assert [bar.candidate.p_model for bar in app.bars()[:3]] == pytest.approx(np.sort(truth)[:-4:-1], abs=1e-3)

    runner_up = click_bar(app, 1)
    app.until(lambda: app.path[-1] is not first)
    branch = list(app.finish().reply.ids)
    assert branch[: len(kept) + 1] == [*kept, runner_up.id]
    for index in range(len(kept) + 1, len(branch)):
        assert branch[index] == fp32_model.decoder.prefill(SKY["ids"] + branch[:index], Interrupt()).argmax()
    assert len(branch) > len(kept) + 1
    assert app.notice == ""
