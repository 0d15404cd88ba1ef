"""Each dialect of other people's graphs, against the same small model in NumPy."""

import numpy as np
import pytest

from tests.tiny_export import CONTEXT, SWITCH, VOCABULARY, WEIGHTS, true_logits, write_export
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import Cancelled, InputError
from tokenglass.library.onnx.embedding_table import open_table
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

DIALECTS = {
    "genai": {"attention": "grouped", "external": True},
    "genai, last row only": {"attention": "grouped", "rows": "last"},
    "genai, fp16": {"attention": "grouped", "half": True},
    "genai, long-context Phi": {"attention": "grouped", "switches": True},
    "with past": {},
    "with past, long-context Phi": {"switches": True},
    "with past, one token a pass": {"length": 1},
    "merged": {"cache": "merged"},
    "merged, traced with one token": {"cache": "merged", "causal": False},
    "no cache": {"cache": "none"},
    "no cache, last row only": {"cache": "none", "rows": "last"},
    "community": {"name": "onnx/model.onnx", "rows": "kept", "external": True},
    "community, fp16": {"name": "onnx/model_fp16.onnx", "rows": "kept", "half": True},
}
SLOW_ROWS = ("last row only", "one token")


def load(folder):
    return load_model(ModelChoice(resolve(str(folder)), device="cpu", threads=1), unreported)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_edits_steps_guessess_and_looks_give_the_logits_of_a_fresh_run(tmp_path, dialect):
    options = DIALECTS[dialect]
    model = load(write_export(tmp_path / "export", **options))
    decoder, interrupt, random = model.decoder, Interrupt(), np.random.default_rng(1)
    assert (model.info.precision, decoder.vocabulary) == ("fp16" if options.get("half") else "fp32", VOCABULARY)
    assert decoder.graph.speculates is not any(words in dialect for words in SLOW_ROWS)

    def check(logits, ids):
        expected = true_logits(ids, SWITCH if options.get("switches") else CONTEXT)[-1]
        np.testing.assert_allclose(logits, expected, atol=0.2 if options.get("half") else 1e-3)

    def tokens(count):
        return random.integers(VOCABULARY, size=count).tolist()

    ids = []
    for keep, added in [(0, 1), (1, 70), (68, 1), (17, 1), (SWITCH - 1, 1), (SWITCH + 1, 3), (0, 9)]:
        ids = ids[:keep] + tokens(added)
        check(decoder.prefill(ids, interrupt), ids)
        decoder.scratch.prefill(tokens(5), interrupt)
        check(decoder.logits_after((len(ids) + 1) // 2, interrupt), ids[: (len(ids) + 1) // 2])
        guesses = tokens(4)
        for row, logits in enumerate(decoder.score_ahead(guesses, interrupt)):
            check(logits, ids + guesses[: row + 1])
        decoder.accept(guesses[:2])
        ids += guesses[:2]
        for position, logits in enumerate(decoder.score(range(len(ids) - 3, len(ids)), interrupt), len(ids) - 3):
            check(logits, ids[: position + 1])
        ids += tokens(1)
        check(decoder.step(ids[-1], interrupt), ids)


def test_grouped_attention_writes_its_cache_in_place(tmp_path):
    decoder = load(write_export(tmp_path / "export", attention="grouped")).decoder
    decoder.prefill([1, 2, 3], Interrupt())
    keys = decoder.keys(0, 4)
    decoder.step(4, Interrupt())
    np.testing.assert_allclose(keys[0, 3], (WEIGHTS["table"][4] + WEIGHTS["near"][3]) @ WEIGHTS["wk0"], atol=1e-5)


@pytest.mark.parametrize("dialect", ["genai", "with past"])
def test_stop_ends_a_pass_and_leaves_the_cache_usable(tmp_path, dialect):
    decoder, stopped = load(write_export(tmp_path / "export", **DIALECTS[dialect])).decoder, Interrupt()
    decoder.prefill([1, 2, 3], Interrupt())
    stopped.set()
    with pytest.raises(Cancelled):
        decoder.step(9, stopped)
    np.testing.assert_allclose(decoder.step(4, Interrupt()), true_logits([1, 2, 3, 4])[-1], atol=1e-3)


def test_inspection_says_why_it_cannot_be_done_and_genai_names_the_end_tokens(tmp_path):
    model = load(write_export(tmp_path / "export", attention="grouped"))
    assert model.end_tokens == {7, 129}
    model.decoder.prefill([1, 2], Interrupt())
    with pytest.raises(InputError, match="gives only its logits"):
        model.decoder.inspect(range(1), Interrupt())


@pytest.mark.parametrize("dialect", ["genai", "merged", "community, fp16"])
def test_the_embeddings_are_read_from_inside_the_graph_or_beside_it(tmp_path, dialect):
    table = open_table(load(write_export(tmp_path / "export", **DIALECTS[dialect])).graph_file)
    np.testing.assert_allclose(table.look_up([129, 5]), WEIGHTS["table"][[129, 5]], rtol=1e-3)
    np.testing.assert_allclose(np.concatenate([rows for _, rows in table.chunks()]), WEIGHTS["table"], rtol=1e-3)
