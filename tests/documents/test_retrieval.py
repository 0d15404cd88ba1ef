import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.document_files import HANDBOOK, install_embedding_model, published_embedding_model
from tests.mock_hub import MockHub
from tokenglass.documents.document import Document
from tokenglass.documents.embedder import DIMENSIONS, MAX_TOKENS, Embedder
from tokenglass.documents.passages import LENGTH, cut, passages_of
from tokenglass.documents.retriever import Retriever
from tokenglass.documents.words import WordIndex
from tokenglass.errors import DamagedModelError, TokenglassError
from tokenglass.library import embedding_model
from tokenglass.progress import unreported

PAGES = ["The contractor is Norrland Steel.", "Dogs and cats may not come.", "Lunch is served at noon."]
NOTES = Document("notes.pdf", "".join(PAGES), (0, len(PAGES[0]), len(PAGES[0] + PAGES[1])))


@pytest.fixture(scope="module")
def published():
    return published_embedding_model()


@given(st.text("ab .\n。", max_size=200), st.integers(2, 40))
def test_cutting_loses_nothing_but_white_space(text, length):
    stretches = list(cut(text, length))
    assert "".join("".join(stretches).split()) == "".join(text.split())
    assert all(0 < len(stretch) <= length for stretch in stretches)


def test_passages_of_prose_end_with_a_sentence_or_a_paragraph():
    text = HANDBOOK.read_text(encoding="utf-8")
    passages = passages_of(Document("handbook.txt", text))
    assert all(passage.text.endswith(".") or f"{passage.text}\n\n" in text for passage in passages)
    assert all(LENGTH // 3 < len(passage.text) <= LENGTH for passage in passages[:-1])


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ("Who is REPAIRING it?", [0]),
        ("zoe", [1]),
        ("首都在哪里", [2]),
        ('NEAR("a" OR *) -x:\0', []),
        ("the", []),
        ("", []),
    ],
)
def test_words_match_whatever_their_case_accent_ending_or_script(question, found):
    index = WordIndex(["The repairs start in May.", "Zoë pays.", "中国的首都是北京。", "Something else."])
    assert np.flatnonzero(index.scores(question)).tolist() == found


def test_one_word_of_many_scores_low_even_if_nothing_scores_higher():
    index = WordIndex(["The large tank.", "Code E4711 means frost.", *["Something else."] * 20])
    assert 0 < index.scores("Was a large white predator seen?").max() < 0.3
    assert index.scores("What is E4711?")[1] > 0.6


def test_words_alone_serve_until_the_model_is_there_and_every_passage_is_embedded(published):
    retriever, documents = Retriever(), [Document("other.txt", "Rain is likely."), NOTES]
    assert retriever.embed_next(documents) is None
    best = retriever.search(documents, "Who is the contractor?", 2)[0]
    assert (best.passage.place, best.number, best.meaning) == ("notes.pdf, page 1", 1, None)
    assert best.score == best.words > 0.9

    install_embedding_model(published)
    assert retriever.embed_next(documents) == (1, 4)
    assert [match.score for match in retriever.search(documents, "Are pets allowed?", 9)] == [0] * 4
    assert list(iter(lambda: retriever.embed_next(documents), None)) == [(4, 4)]
    best, second, *_ = retriever.search(documents, "Are pets allowed?", 9)
    assert (best.passage.page, best.words, best.score) == (2, 0, pytest.approx(0.6))
    assert best.meaning > second.meaning + 0.2


def test_the_embedder_gives_unit_vectors_and_reads_past_the_128_tokens_of_its_file(published):
    embedder, opening = Embedder(published), "word " * 140
    vector = embedder.embed(opening + "The cat sat.")
    assert vector.shape == (DIMENSIONS,)
    assert np.linalg.norm(vector) == pytest.approx(1)
    assert not np.allclose(vector, embedder.embed(opening + "Taxes rose."), atol=1e-3)
    assert len(embedder.tokenize(opening * 9)) == MAX_TOKENS


def test_the_model_is_downloaded_once_and_damage_to_it_is_named(published):
    with MockHub(published) as hub:
        folder = embedding_model.install(unreported)
        assert embedding_model.install(unreported) == embedding_model.location() == folder
    assert len(hub.downloads) == 2
    assert sum(path.stat().st_size for path in folder.rglob("*.*")) == embedding_model.DOWNLOAD_BYTES
    (folder / embedding_model.GRAPH).write_bytes(b"cut")
    with pytest.raises(DamagedModelError, match="damaged"):
        Embedder(folder)


def test_other_files_than_the_pinned_ones_are_not_installed(tmp_path):
    (tmp_path / "hub" / "onnx").mkdir(parents=True)
    for name in (embedding_model.GRAPH, embedding_model.TOKENIZER):
        (tmp_path / "hub" / name).write_text("{}")
    with MockHub(tmp_path / "hub"), pytest.raises(TokenglassError, match="arrived damaged"):
        embedding_model.install(unreported)
    assert embedding_model.location() is None
