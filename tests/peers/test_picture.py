"""The values in the picture of the model against transformers with hooks, for every family and the real 135M."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.peers.environments import ask_transformers
from tests.peers.test_families import CONFIGS, published
from tests.peers.test_why import STEER, with_vocabulary
from tests.short_tokenizer import write_short_tokenizer
from tokenglass.engine.interrupt import Interrupt
from tokenglass.insight import anatomy
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import UNCHANGED, Changes, parse_steering
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

REAL = "smollm2-135m"
TEXT = "When Mary and John went to the store, John gave a drink to"
LAYER, REAL_LAYER, HEAD, LISTED = 2, 24, 1, 8
OFF = ["2.0", "0.ff"]
CHANGES = {"real": UNCHANGED, "changed": Changes.of(OFF, parse_steering(STEER))}


@pytest.fixture(scope="module")
def written(tmp_path_factory, checkpoint):
    folder, text_files = tmp_path_factory.mktemp("p"), write_short_tokenizer(tmp_path_factory.mktemp("t"), checkpoint)
    asked = {"text": TEXT, "layer": LAYER, "changes": {"off": OFF, "steer": STEER}}
    cases = {REAL: asked | {"folder": str(published(REAL)), "layer": REAL_LAYER}}
    for name, config in CONFIGS.items():
        cases[name] = asked | {"config": with_vocabulary(config), "text_files": str(text_files)}
    ask_transformers("picture", cases, folder)
    return folder


def converted(folder, precision):
    return load_model(ModelChoice(resolve(str(store.install(resolve(str(folder)), precision, unreported)))), unreported)


def looked_at(model, stored, which, layer):
    """Ours, and transformers' as `truth`."""
    ids, interrupt = stored["ids"].tolist(), Interrupt()
    decoder = ModelAccess(model, interrupt).under(CHANGES[which]).scratch(ids)
    step = anatomy.read_step(model, decoder, len(ids) - 1, interrupt)
    return SimpleNamespace(
        step=step,
        head=anatomy.read_head(model, decoder, step, layer=layer, head=HEAD, listed=LISTED),
        neurons=anatomy.read_neurons(model, decoder, step, layer=layer, listed=LISTED),
        truth={key.removeprefix(f"{which}_"): stored[key] for key in stored if key.startswith(which)},
    )


def close(ours, theirs):
    """A trained model's stream has numbers in the thousands, beside others near 0."""
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * max(np.abs(theirs).max(), 1))


def check_step(step, truth, which):
    for ours, theirs in zip(step.states, truth["states"], strict=True):
        close(ours, theirs)
    close(step.logits, truth["logits"])
    close(step.row.weights, truth["weights"])
    close(step.head_sizes, np.linalg.norm(truth["head_updates"], axis=2))
    added = np.diff(truth["states"], axis=0).reshape(step.updates.shape)
    unsteered = [layer for layer in range(len(added)) if which == "real" or layer != STEER["layer"]]
    close(step.updates[unsteered], added[unsteered])
    if which == "changed":
        assert step.head_sizes[2, 0] == 0 and not step.updates[0, 1].any()


def check_head(head, truth, layer, position):
    """The query is pinned by its scores, which differ as the logarithms of transformers' weights do."""
    weights = truth["weights"][layer, HEAD]
    assert head.positions == sorted(np.argsort(-weights)[: min(LISTED, np.count_nonzero(weights))])
    shared = HEAD * len(truth["keys"]) // len(truth["blends"])
    # A sliding window's cache keeps only its last rows.
    first = position + 1 - truth["keys"].shape[1]
    kept = [index for index, key in enumerate(head.positions) if key >= first]
    rows = np.array(head.positions)[kept] - first
    close(head.keys[kept], truth["keys"][shared, rows])
    close(head.values[kept], truth["values"][shared, rows])
    close(head.scores - head.scores.max(), np.log(weights[head.positions] / weights.max()))
    close(head.output, truth["blends"][HEAD])
    close(head.update, truth["head_updates"][layer, HEAD])


def check_neurons(model, seen):
    neurons, truth = seen.neurons, seen.truth
    close(neurons.sizes, truth["neuron_sizes"])
    assert neurons.strongest == np.argsort(-truth["neuron_sizes"])[:LISTED].tolist()
    candidates = np.argsort(-truth["logits"])[: anatomy.CANDIDATES]
    for whole, among in ((True, np.arange(len(truth["logits"]))), (False, candidates)):
        pushes = anatomy.read_pushes(model, seen.step, neurons, listed=4, whole_vocabulary=whole)
        assert np.isin(pushes.tokens, among).all()
        close(pushes.amounts, -np.sort(-truth["pushes"][:, among])[:, :4])
        close(pushes.amounts, np.take_along_axis(truth["pushes"], pushes.tokens, axis=1))


@pytest.mark.parametrize("name", [*CONFIGS, REAL])
def test_every_value_matches_in_the_real_model_and_in_a_changed_one(written, name, request):
    model = request.getfixturevalue("fp32_model") if name == REAL else converted(written / name, "fp32")
    layer = REAL_LAYER if name == REAL else LAYER
    with np.load(written / name / "truth.npz") as stored:
        for which in CHANGES:
            seen = looked_at(model, stored, which, layer)
            check_step(seen.step, seen.truth, which)
            check_head(seen.head, seen.truth, layer, len(stored["ids"]) - 1)
            check_neurons(model, seen)
        counts = anatomy.count_parameters(seen.step.architecture)
        assert [counts.attention, counts.feed_forward] == stored["parameters"].tolist()


@pytest.mark.parametrize("precision", ["int8", "int4"])
@pytest.mark.parametrize("name", ["llama-biased", "gemma3", "gpt2", "granite-4"])
def test_a_quantised_models_neurons_have_the_sizes_of_the_original_ones(written, name, precision):
    """The converter moves factors between a neuron's weights, which must not show."""
    model = converted(written / name, precision)
    assert model.decoder.kernels.split_independent
    with np.load(written / name / "truth.npz") as stored:
        seen = looked_at(model, stored, "real", LAYER)
    sizes = (seen.neurons.sizes, seen.truth["neuron_sizes"])
    heads = (seen.step.head_sizes, np.linalg.norm(seen.truth["head_updates"], axis=2))
    for ours, theirs in (sizes, heads):
        assert np.linalg.norm(ours - theirs) < {"int8": 0.08, "int4": 0.5}[precision] * np.linalg.norm(theirs)
