import tracemalloc

import numpy as np
import pytest

from tests.reference import REFERENCE
from tests.tiny_model import write_tiny_llama
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import Cancelled, InputError
from tokenglass.insight.embeddings import Embeddings
from tokenglass.insight.expression import parse_expression, parse_words, token_term
from tokenglass.insight.projection import project, word_map
from tokenglass.library import store
from tokenglass.library.folder import GRAPH
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported


@pytest.fixture
def fp32(fp32_folder, tokenizer):
    return Embeddings(fp32_folder / GRAPH, tokenizer)


@pytest.fixture
def int8(int8_folder, tokenizer):
    return Embeddings(int8_folder / GRAPH, tokenizer)


def assert_same_as_the_graph(model):
    ids, decoder = [0, 4197, 15731, 49151], model.decoder.scratch
    decoder.prefill(ids, Interrupt())
    looked_up = decoder.inspect(range(len(ids)), Interrupt()).states[0]
    shown = Embeddings(model.graph_file, model.tokenizer).vectors([token_term(model.tokenizer, token) for token in ids])
    np.testing.assert_allclose(shown, looked_up, atol=1e-6)


@pytest.mark.parametrize("case", REFERENCE["neighbours"], ids=lambda case: case["plus"][0])
def test_neighbours_match_the_reference(fp32, int8, case):
    expression = " - ".join([" + ".join(case["plus"]), *case["minus"]])
    found = fp32.neighbours(expression, len(case["nearest"])).neighbours
    assert [near.token.id for near in found] == [token for token, _ in case["nearest"]]
    assert [near.cosine for near in found] == pytest.approx([cosine for _, cosine in case["nearest"]], abs=1e-3)
    rounded = {near.token.id: near.cosine for near in int8.neighbours(expression).neighbours}
    assert [rounded[token] for token, _ in case["nearest"]] == pytest.approx([c for _, c in case["nearest"]], abs=5e-3)


@pytest.mark.parametrize("model", ["fp32_model", "int8_model"])
def test_the_vector_is_the_one_that_the_graph_looks_up(request, model):
    assert_same_as_the_graph(request.getfixturevalue(model))


def test_an_untied_table_whose_rows_do_not_fill_their_blocks_is_read_too(tmp_path, checkpoint):
    source = resolve(str(write_tiny_llama(tmp_path / "tiny", checkpoint, hidden_size=40, tied=False)))
    store.install(source, "int8", unreported)
    assert_same_as_the_graph(load_model(ModelChoice(source), unreported))


def test_the_inputs_are_left_out_and_reported_apart(int8):
    found = int8.neighbours("king - man + woman")
    assert found.neighbours[0].token.piece == b" queen"
    assert [near.token.piece for near in found.inputs] == [b" king", b" woman", b" man"]
    assert not {near.token for near in found.inputs} & {near.token for near in found.neighbours}


def test_a_word_of_several_tokens_is_the_mean_of_their_vectors(int8, tokenizer):
    parts = int8.vectors([token_term(tokenizer, token) for token in tokenizer.encode(" Tokenglass")])
    assert len(parts) > 1
    np.testing.assert_allclose(int8.vector(parse_expression(tokenizer, "Tokenglass")), parts.mean(axis=0))


def test_words_that_cancel_out_are_refused(int8):
    with pytest.raises(InputError, match="cancel out"):
        int8.neighbours("king - king")


def test_a_search_holds_no_copy_of_the_table(int8):
    tracemalloc.start()
    int8.neighbours("king")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * 2**20


def test_a_search_can_be_interrupted(int8):
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(Cancelled):
        int8.neighbours("king", check=interrupt.check)


@pytest.mark.parametrize("points", [2, 4, 40, 200])
def test_the_map_is_the_principal_components_and_states_their_variance(int8, tokenizer, points):
    terms = [token_term(tokenizer, token) for token in range(3000, 3000 + points)]
    vectors = int8.vectors(terms).astype(np.float64)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    left, sizes, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    mapped, expected = word_map(int8, terms), left[:, :3] * sizes[:3]
    assert mapped.kept == pytest.approx((sizes[:3] ** 2).sum() / (sizes**2).sum(), abs=1e-5)
    np.testing.assert_allclose(mapped.places @ mapped.places.T, expected @ expected.T, atol=2e-3)


def test_points_that_coincide_all_fall_in_the_middle():
    places, kept = project(np.ones((3, 8), np.float32))
    assert (places.any(), kept) == (False, 1)


def test_a_map_adds_each_words_neighbours_once(int8, tokenizer):
    points = word_map(int8, parse_words(tokenizer, "king queen", 9), neighbours=True).points
    assert len({point.term.tokens for point in points}) == len(points)
    assert {point.near for point in points} == {None, 0, 1}
    assert next(point.near for point in points if point.term.word == "·kings") == 0


def test_one_word_makes_no_map(int8, tokenizer):
    with pytest.raises(InputError, match="at least two"):
        word_map(int8, parse_words(tokenizer, "king king", 9))
