"""Each family's graph against transformers itself, on small random models and on the real GPT-2 and Granite."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import snapshot_download

from tests.convert.graphs import convert
from tests.peers.environments import ask_transformers
from tokenglass.convert.architecture import describe
from tokenglass.convert.families import FAMILIES
from tokenglass.convert.table import StoredTable
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.opening import open_decoder
from tokenglass.files import read_json_object
from tokenglass.insight.attention import attention_matrix, attention_pair, attention_row
from tokenglass.insight.scoring import log_softmax
from tokenglass.library import catalogue
from tokenglass.text.tokenizer import Tokenizer

# Longer than a chunk of the decoder's, and several times the window.
IDS, WINDOW = np.random.default_rng(0).integers(3, 200, 90).tolist(), 11
SMALL = {
    "vocab_size": 200,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "eos_token_id": 2,
}
LLAMA_3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
QWEN_WINDOW = {"use_sliding_window": True, "sliding_window": WINDOW, "max_window_layers": 1}
GEMMA = SMALL | {"model_type": "gemma3_text", "head_dim": 32, "sliding_window": WINDOW}
FACTORS = {"short_factor": np.linspace(1, 3, 24).tolist(), "long_factor": np.linspace(2, 40, 24).tolist()}
MULTIPLIERS = {"embedding_multiplier": 6, "attention_multiplier": 0.11, "residual_multiplier": 0.4, "logits_scaling": 3}
GRANITE_4 = SMALL | MULTIPLIERS | {"model_type": "granitemoehybrid", "layer_types": ["attention"] * 3}
GRANITE_4 |= {"num_local_experts": 0, "num_experts_per_tok": 0, "shared_intermediate_size": 160}
# They are spelled as transformers 4 wrote them, and leave out what they can, so that the defaults are tested too.
CONFIGS = {
    "llama-3": SMALL
    | {"model_type": "llama", "rope_theta": 5e3, "rope_scaling": {"rope_type": "llama3", **LLAMA_3}}
    | {"tie_word_embeddings": True},
    "llama-biased": SMALL
    | {"model_type": "llama", "attention_bias": True, "mlp_bias": True, "hidden_act": "gelu"}
    | {"rope_scaling": {"type": "linear", "factor": 2.0}},
    "mistral": SMALL | {"model_type": "mistral", "sliding_window": WINDOW, "head_dim": 32},
    "mistral-unwindowed": SMALL | {"model_type": "mistral", "sliding_window": None},
    "qwen2": SMALL | {"model_type": "qwen2", **QWEN_WINDOW, "use_sliding_window": False, "rope_theta": 1e6},
    "qwen2-windowed": SMALL | {"model_type": "qwen2", **QWEN_WINDOW},
    "qwen3": SMALL | {"model_type": "qwen3", "tie_word_embeddings": True},
    "qwen3-windowed": SMALL | {"model_type": "qwen3", "head_dim": 32, "attention_bias": True, **QWEN_WINDOW},
    "gemma3": GEMMA
    | {"sliding_window_pattern": 2, "query_pre_attn_scalar": 20, "rope_theta": 3e4, "rope_local_base_freq": 500.0}
    | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    "gemma3-with-vision": {
        "model_type": "gemma3",
        "text_config": GEMMA | {"num_hidden_layers": 7, "head_dim": 256, "num_key_value_heads": 1},
        "vision_config": {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
        | {"num_attention_heads": 1, "image_size": 28, "patch_size": 14},
        "mm_tokens_per_image": 4,
    },
    "phi3": SMALL | {"model_type": "phi3", "sliding_window": WINDOW},
    "phi4-mini": SMALL
    | {"model_type": "phi3", "hidden_size": 256, "partial_rotary_factor": 0.75, "tie_word_embeddings": True}
    | {"original_max_position_embeddings": 96, "rope_scaling": {"type": "longrope", **FACTORS}},
    "smollm3": SMALL | {"model_type": "smollm3", "num_hidden_layers": 5},
    "smollm3-windowed": SMALL
    | {"model_type": "smollm3", "no_rope_layers": [0, 1, 0], "use_sliding_window": True, "sliding_window": WINDOW}
    | {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": False},
    "granite": SMALL | MULTIPLIERS | {"model_type": "granite", "attention_bias": True, "mlp_bias": True},
    "granite-4": GRANITE_4 | {"position_embedding_type": "rope", "rope_theta": 1e7, "tie_word_embeddings": True},
    "granite-4-unrotated": GRANITE_4 | {"position_embedding_type": "nope"},
    "gpt2": {"model_type": "gpt2", "vocab_size": 200, "n_embd": 64, "n_layer": 3, "n_head": 4, "n_positions": 128},
}
REAL = {"the real gpt2": "gpt2", "the real granite": "granite4-350m"}
TEXT = "The cat sat on the mat because it was tired. In 1969, two men walked on the Moon; naïve café 你好!\n" * 3


def published(name):
    entry = catalogue.find(name)
    return Path(
        snapshot_download(
            entry.repository, revision=entry.revision, allow_patterns=["*.json", "*.jinja", "*.safetensors"]
        )
    )


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    cases = {name: {"config": config, "ids": IDS} for name, config in CONFIGS.items()}
    sources = {case: published(name) for case, name in REAL.items()}
    for case, source in sources.items():
        cases[case] = {"folder": str(source), "ids": Tokenizer(source).encode_raw(TEXT)[: len(IDS)]}
    ask_transformers("families", cases, folder)
    for case, source in sources.items():
        for name in ("config.json", "model.safetensors", "tokenizer.json"):
            (folder / case / name).symlink_to(source / name)
    return folder, cases


@pytest.fixture(scope="module", params=[*CONFIGS, *REAL])
def case(request, written):
    folder, ids = written[0] / request.param, written[1][request.param]["ids"]
    model, graph = describe(read_json_object(folder / "config.json")), convert(folder, "fp32")
    decoder = open_decoder(graph, len(ids) + 1, "cpu", 1)
    return SimpleNamespace(
        folder=folder, ids=ids, model=model, graph=graph, decoder=decoder, **np.load(folder / "truth.npz")
    )


def having_read(case):
    case.decoder.prefill(case.ids, Interrupt())
    return case.decoder


def log_p(logits):
    return np.array([log_softmax(row) for row in logits])


def test_every_family_has_a_case():
    assert {config["model_type"] for config in CONFIGS.values()} == {*FAMILIES, "gemma3"}


def test_log_probabilities_match_when_read_in_chunks(case):
    decoder = case.decoder.twin(case.decoder.context)
    np.testing.assert_allclose(log_softmax(decoder.prefill(case.ids, Interrupt())), case.log_p[-1], atol=1e-3, rtol=0)
    for positions in (range(30), range(30, len(case.ids))):
        np.testing.assert_allclose(
            log_p(decoder.score(positions, Interrupt())), case.log_p[positions], atol=1e-3, rtol=0
        )


def test_log_probabilities_match_step_by_step(case):
    decoder = case.decoder.twin(case.decoder.context)
    logits = [decoder.prefill(case.ids[:1], Interrupt()), *(decoder.step(token, Interrupt()) for token in case.ids[1:])]
    np.testing.assert_allclose(log_p(logits), case.log_p, atol=1e-3, rtol=0)


def test_attention_matches_and_is_zero_outside_the_window(case):
    decoder, last = having_read(case), len(case.ids) - 1
    matrix = attention_matrix(decoder, case.model, len(case.ids), Interrupt())[:-1, :-1]
    np.testing.assert_allclose(matrix, case.attention, atol=1e-4)
    row = attention_row(decoder, case.model, last, Interrupt())
    np.testing.assert_allclose(row.weights, case.attention[:, :, last], atol=1e-4)
    assert np.array_equal(row.weights.any(axis=1), case.attention[:, :, last].any(axis=1))
    for layer in range(case.model.layers):
        for key in (0, last - WINDOW, last - WINDOW + 1, last):
            weight = attention_pair(decoder, case.model, row, layer, 3, key).weight
            assert weight == pytest.approx(case.attention[layer, 3, last, key], abs=1e-4)


def test_each_layers_state_and_prediction_match(case):
    inspection = having_read(case).inspect(range(len(case.ids) - 1, len(case.ids)), Interrupt(), lens=True)
    np.testing.assert_allclose(inspection.states[::2, 0], case.states, atol=1e-3, rtol=1e-4)
    np.testing.assert_allclose(log_p(inspection.logits), case.lens, atol=1e-3, rtol=0)
    np.testing.assert_allclose(inspection.logits[-1], case.logits, atol=1e-3, rtol=0)


def test_the_embeddings_and_the_sizes_match(case):
    np.testing.assert_array_equal(StoredTable(case.graph).look_up(case.ids), case.embeddings)
    assert case.model.parameters == case.parameters
    assert case.model.cache_bytes_per_token == case.decoder.cache_bytes_per_token


@pytest.mark.parametrize("kernels", ["native-1", "stock"])
def test_8_bit_stays_close(case, kernels):
    steps = []
    decoder = open_decoder(convert(case.folder, "int8", steps.append), len(case.ids) + 1, "cpu", 1, kernels=kernels)
    assert decoder.kernels.name == kernels
    decoder.prefill(case.ids, Interrupt())
    ours = log_p(decoder.score(range(len(case.ids)), Interrupt()))
    assert (np.exp(case.log_p) * (case.log_p - ours)).sum(axis=1).mean() < (
        0.003 if case.folder.name == "the real granite" else 0.02
    )
    assert steps[-1].done == steps[-1].total


@pytest.mark.parametrize("name", CONFIGS)
def test_in_4_bit_the_native_operators_agree_with_the_stock_graph(written, name):
    graph = convert(written[0] / name, "int4")
    ours, theirs = (open_decoder(graph, len(IDS) + 1, "cpu", 1, kernels=kernels) for kernels in ("auto", "stock"))
    assert ours.kernels.name == "native-1"
    p, q = (log_p(decoder.score_ahead(IDS, Interrupt())) for decoder in (theirs, ours))
    assert (np.exp(p) * (p - q)).sum(axis=1).mean() < 0.005


@pytest.mark.parametrize("name", CONFIGS)
def test_the_spelling_of_transformers_5_describes_the_same_model(written, name):
    assert describe(read_json_object(written[0] / name / "saved_config.json")) == describe(CONFIGS[name])


def test_the_catalogue_describes_the_real_gpt2():
    gpt2 = published("gpt2")
    entry, model = catalogue.find("gpt2"), describe(read_json_object(gpt2 / "config.json"))
    assert (entry.parameters, entry.context) == (model.parameters, model.positions)
    assert entry.cache_bytes_per_token == model.cache_bytes_per_token
    assert entry.download_bytes == pytest.approx(sum(path.stat().st_size for path in gpt2.iterdir()), rel=0.01)
