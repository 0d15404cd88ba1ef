"""A changed model beside the real one. tests/peers/test_why.py checks its numbers against transformers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.pretend_gpu import PretendGpu
from tests.tiny_model import write_tiny_llama
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError
from tokenglass.insight.contributions import contributions
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import UNCHANGED, Changes, Steering, describe, followed_by
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

TEXT = "When Mary and John went to the store, John gave a drink to"
SEA = Steering(1, 2, ("The sea is deep.",), ("The road is long.",))
CHANGES = Changes.of(["0.1", "1.ff"], SEA)


def logits(model, changes, text=TEXT):
    stop = Interrupt()
    return model.under(changes, stop, for_reply=True).decoder.prefill(model.tokenizer.encode_raw(text), stop)


def test_a_reset_gives_back_the_original_logits_bit_for_bit(either_model):
    original = logits(either_model, UNCHANGED)
    assert np.abs(logits(either_model, CHANGES) - original).max() > 1
    assert logits(either_model, UNCHANGED).tobytes() == original.tobytes()
    either_model.decoder.rewind(0)
    assert logits(either_model, UNCHANGED).tobytes() == original.tobytes()


def test_hook_points_that_change_nothing_give_the_real_models_logits(int8_model):
    idle = Changes(steering=replace(SEA, strength=0))
    np.testing.assert_array_equal(logits(int8_model, idle), logits(int8_model, UNCHANGED))


def test_rows_cached_under_other_changes_are_never_reused(int8_model):
    stop, ids = Interrupt(), int8_model.tokenizer.encode_raw(TEXT)
    first = logits(int8_model, CHANGES)
    for other in (UNCHANGED, Changes.of(["0.2"]), replace(CHANGES, steering=replace(SEA, strength=2.1))):
        logits(int8_model, other)
    changed = int8_model.under(CHANGES, stop).decoder
    changed.borrow(int8_model.decoder, ids)
    assert changed.cached(ids) == 0
    assert changed.prefill(ids, stop).tobytes() == first.tobytes()


def test_a_query_under_other_changes_evicts_neither_the_real_nor_the_changed_replys_cache(int8_model):
    stop, ids = Interrupt(), int8_model.tokenizer.encode_raw(TEXT)
    for changes in (UNCHANGED, CHANGES):
        logits(int8_model, changes)
    for head in range(3):
        ModelAccess(int8_model, stop).under(Changes.of([f"5.{head}"])).reading(ids[::-1])
    assert int8_model.decoder.ids == int8_model.under(CHANGES, stop).decoder.ids == ids


def test_borrowed_rows_give_the_logits_of_reading_them(either_model):
    stop, ids = Interrupt(), either_model.tokenizer.encode_raw(TEXT * 6)
    either_model.decoder.rewind(0)
    expected = either_model.decoder.prefill(ids, stop)
    aside = ModelAccess(either_model, stop).aside([*ids[:70], 5], room=len(ids))
    assert aside.ids == ids[:70]
    assert aside.prefill(ids, stop).tobytes() == expected.tobytes()


def test_a_model_that_the_first_release_converted_can_be_changed_and_explained():
    model = load_model(ModelChoice(resolve(str(Path(__file__).parents[1] / "data" / "model-v1"))), unreported)
    ids, plain = model.tokenizer.encode_raw("a cat"), logits(model, UNCHANGED, "a cat")
    assert not np.allclose(logits(model, Changes.of(["0.0"]), "a cat"), plain)
    found = contributions(ModelAccess(model, Interrupt()), ids, 7)
    assert found.logit == pytest.approx(plain[7] - plain.mean(), abs=0.01)
    assert abs(found.biases) < 0.05 < np.abs(found.heads).sum()


def test_a_gpu_gives_the_cpus_changed_logits_and_contributions(tmp_path, checkpoint):
    source = resolve(str(write_tiny_llama(tmp_path / "tiny", checkpoint)))
    store.install(source, "fp32", unreported)
    cpu, gpu = (load_model(ModelChoice(source, "fp32", d), unreported, PretendGpu().launch()) for d in ("cpu", "cuda"))
    np.testing.assert_allclose(logits(gpu, CHANGES), logits(cpu, CHANGES), atol=0.01)
    ids, stop = cpu.tokenizer.encode_raw(TEXT), Interrupt()
    ours, theirs = (contributions(ModelAccess(model, stop).under(CHANGES), ids, 7) for model in (gpu, cpu))
    np.testing.assert_allclose(ours.heads, theirs.heads, atol=0.01)
    expected, aside = logits(gpu, UNCHANGED), ModelAccess(gpu, stop).aside(ids)
    assert aside.ids == ids
    np.testing.assert_allclose(aside.prefill(ids, stop), expected, atol=0.01)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (Changes.of(["30.0"]), "no layer 30. Its layers are 0 to 29"),
        (Changes.of(["3.9"]), "no head 3.9. Each layer has heads 0 to 8"),
        (Changes(steering=replace(SEA, layer=-1)), "no layer -1"),
        (Changes(steering=replace(SEA, strength=1e30)), "overflow"),
        (Changes(steering=replace(SEA, strength=1e308)), "overflow"),
        (Changes(steering=replace(SEA, away=("a",))), "needs 2 to 512 tokens, and “a” has 1"),
    ],
)
def test_changes_that_do_not_fit_the_model_are_explained(int8_model, changes, words):
    with pytest.raises(InputError, match=words):
        logits(int8_model, changes)


def test_a_history_keeps_only_the_changes_that_chose_a_token():
    head = Changes.of(["3.10", "3.2", "3.ff", "1"])
    assert followed_by((), 0, UNCHANGED) == ()
    history = followed_by(followed_by(followed_by((), 0, head), 4, CHANGES), 4, UNCHANGED)
    assert history == ((0, head), (4, UNCHANGED))
    assert followed_by(history, 2, head) == ((0, head),)
    assert describe(history) == "layer 1, head 3.2, head 3.10, feed-forward 3 off; from token 5, unchanged"
