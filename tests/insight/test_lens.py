"""The lens's arithmetic, its fitting and its file. tests/peers/test_lens.py scores a lens of the real model."""

import errno
import os
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tests.tiny_model import write_tiny_gemma, write_tiny_gpt2, write_tiny_granite, write_tiny_llama
from tokenglass.engine.graphs.output_head import OutputHead
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import softmax
from tokenglass.errors import Cancelled
from tokenglass.insight.layers import trace
from tokenglass.insight.lens import PENALTY, fit_sharpness, fit_translator
from tokenglass.insight.lens_fitting import Fitting, calibrated_lens, stored_lens
from tokenglass.library import lens_file, store
from tokenglass.library.folder import read_manifest
from tokenglass.library.source import resolve
from tokenglass.model.access import ModelAccess
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

IDS = [504, 2644, 2643]


def loaded(folder, precision="int8", **choice):
    folder = store.install(resolve(str(folder)), precision, unreported)
    return load_model(ModelChoice(resolve(str(folder)), precision, **choice), unreported)


def reloaded(model):
    """As at the next launch, with no lens in memory."""
    return replace(model, decoder=model.decoder.twin(model.decoder.context))


def fitted(model, notices=None):
    return calibrated_lens(ModelAccess(model, Interrupt()), pytest.fail if notices is None else notices.append)


def test_a_translator_is_the_ridge_regression_that_least_squares_gives():
    random = np.random.default_rng(0)
    inputs = random.normal(3, 1, (400, 12)) * random.uniform(0.2, 4, 12)
    outputs = inputs @ (np.eye(12) + random.normal(0, 0.2, (12, 12))) + random.normal(5, 0.5, (400, 12))
    x, y = inputs - inputs.mean(axis=0), outputs - outputs.mean(axis=0)
    prior = np.diag([np.polyfit(x[:, channel], y[:, channel], 1)[0] for channel in range(12)])
    weight = np.sqrt(PENALTY * np.square(x).sum(axis=0).mean())
    matrix, *_ = np.linalg.lstsq(np.vstack([x, weight * np.eye(12)]), np.vstack([y, weight * prior]))
    found = fit_translator(inputs, outputs).translate(inputs.astype(np.float32))
    np.testing.assert_allclose(found, x @ matrix + outputs.mean(axis=0), atol=0.06)


@pytest.mark.parametrize(("true", "found"), [(0.4, 0.4), (0.9, 0.9), (2, 1), (-1, 0.05)])
def test_sharpness_undoes_a_temperature_but_never_sharpens_or_reverses(true, found):
    logits = np.random.default_rng(0).normal(0, 3, (20, 500)).astype(np.float32)
    assert fit_sharpness(logits, softmax(true * logits)) == pytest.approx(found, abs=0.01)


@pytest.mark.parametrize(
    ("write", "precision"),
    [
        (lambda *given: write_tiny_llama(*given, tied=False), "int8"),
        (write_tiny_granite, "int4"),
        (write_tiny_gemma, "fp32"),
        (write_tiny_gpt2, "fp32"),
    ],
)
def test_the_output_head_alone_gives_the_whole_graphs_logits(write, precision, tmp_path, checkpoint):
    model = loaded(write(tmp_path / "model", checkpoint), precision, kernels="stock")
    inside = ModelAccess(model, Interrupt()).scratch(IDS).inspect(range(2, 3), Interrupt(), lens=True)
    np.testing.assert_allclose(OutputHead(model.graph_file).logits(inside.states[2::2, 0]), inside.logits, atol=1e-4)


def test_a_fit_survives_interruption_leaves_the_caches_and_is_kept_until_it_is_unsound(tmp_path, checkpoint):
    model = loaded(write_tiny_llama(tmp_path / "model", checkpoint), context=16)
    for decoder in (model.decoder, model.decoder.scratch):
        decoder.prefill(IDS, Interrupt())
    path, leftover = model.folder / lens_file.NAME, model.folder / ".tokenglass-killed.tmp"
    leftover.write_bytes(b"half a lens")
    assert stored_lens(model) is None

    fitting, stop, done = Fitting(model), Interrupt(), []
    stop.set()
    while fitting.lens is None:
        assert not path.exists()
        with pytest.raises(Cancelled):
            fitting.advance(stop)
        done.append(fitting.progress.done)
        fitting.advance(Interrupt())
    assert done == list(range(fitting.progress.total))
    assert (model.decoder.ids, model.decoder.scratch.ids, leftover.exists()) == (IDS, IDS, False)

    plain, fresh, kept = (
        trace(model.decoder, 2, Interrupt(), lens=lens).predictions
        for lens in (None, fitting.lens, stored_lens(reloaded(model)))
    )
    assert np.array_equal(fresh.top_p, kept.top_p) and np.array_equal(fresh.top_p[-1], plain.top_p[-1])
    assert not np.array_equal(fresh.top_p[0], plain.top_p[0])

    sound, manifest = path.read_bytes(), read_manifest(model.folder)
    other = replace(manifest, files=manifest.files | {"model.onnx.data": [1, 2]})
    assert lens_file.read(model.folder, other) is None
    flipped = (sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in range(0, len(sound), 7))
    for damaged in (b"", sound[:-1], sound.replace(b"F32", b"I32"), *flipped):
        path.write_bytes(damaged)
        assert lens_file.read(model.folder, manifest) is None
    with path.open("r+b") as file:
        file.truncate(2**30)
    tracemalloc.start()
    assert lens_file.read(model.folder, manifest) is None and tracemalloc.get_traced_memory()[1] < 2**20
    tracemalloc.stop()
    fitted(loaded(tmp_path / "model"))  # With the model's whole context, which must make no difference.
    assert path.read_bytes() == sound


def test_a_full_disk_leaves_no_file_and_a_folder_of_the_users_is_never_written(tmp_path, checkpoint, home, monkeypatch):
    converted = store.install(resolve(str(write_tiny_gpt2(tmp_path / "model", checkpoint))), "int8", unreported)
    own = shutil.move(converted, tmp_path / "own")
    model, before, notices = loaded(own), sorted(own.iterdir()), []

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        lens = fitted(model, notices)
    assert "No space left" in notices[0] and fitted(model) is lens
    assert not list(home.glob("lenses/*/*"))

    fitted(reloaded(model))
    (kept,) = home.glob("lenses/*/*")
    assert sorted(own.iterdir()) == before and stored_lens(reloaded(model))
    shutil.move(kept, own)  # Where an installer puts it.
    assert stored_lens(reloaded(model))


def test_a_model_of_one_layer_has_a_lens_with_nothing_to_translate(tmp_path, checkpoint):
    model = loaded(write_tiny_llama(tmp_path / "model", checkpoint, num_hidden_layers=1))
    fitted(model)
    decoder = ModelAccess(model, Interrupt()).scratch(IDS)
    seen = (trace(decoder, 2, Interrupt(), lens=lens).predictions for lens in (None, stored_lens(reloaded(model))))
    assert np.array_equal(*(one.top_p for one in seen))
