"""The Attention operator, against plain NumPy in float64."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.kernels.single_node import run_node
from tokenglass.engine.kernels.library import TILE


class Case:
    """Queries, keys and values for a whole text, and a cache of two layers in which layer 1 is used."""

    def __init__(self, length=40, kv_heads=2, group=2, size=32, window=0, turned=1.0, scale=0.2):
        random, self.length = np.random.default_rng(length), length
        self.heads, self.kv_heads, self.size, self.window, self.scale = kv_heads * group, kv_heads, size, window, scale
        self.qkv = random.standard_normal((length, self.heads + 2 * kv_heads, size), np.float32)
        angles = random.uniform(0, 7, (length, int(turned * size / 2))).astype(np.float32)
        self.cos, self.sin = (np.cos(angles), np.sin(angles)) if angles.size else (None, None)

    def empty_cache(self):
        """Rows that were never written may hold anything, and must count for nothing."""
        return np.full((-(-self.length // TILE), 2, self.kv_heads, 2, TILE * self.size), np.nan, np.float16)

    def run(self, cache, start, end, threads=1, constants=(), **changes):
        inputs = {"qkv": self.qkv[start:end].reshape(1, end - start, -1), "cache": cache}
        inputs |= {"last": np.array([end - 1], np.int32), "cos": self.cos, "sin": self.sin}
        attributes = {"heads": self.heads, "kv_heads": self.kv_heads, "head_size": self.size, "window": self.window}
        attributes |= {"layer": 1, "scale": self.scale}
        for name, value in changes.items():
            (inputs if name in inputs else attributes)[name] = value
        return run_node("Attention", inputs, attributes, threads=threads, constants=constants)[0]

    def read(self, cuts=(), threads=1):
        cache, edges = self.empty_cache(), sorted({0, self.length, *(cut % self.length for cut in cuts)})
        passes = [self.run(cache, start, end, threads) for start, end in pairwise(edges)]
        return np.concatenate(passes), cache

    def rotated(self):
        """Queries, keys and values, each `[heads, length, size]`."""
        heads = self.qkv.swapaxes(0, 1).astype(float)
        if self.cos is not None:
            pairs = self.cos.shape[1]
            first, second, _ = np.split(heads[: -self.kv_heads], [pairs, 2 * pairs], axis=2)
            first[:], second[:] = first * self.cos - second * self.sin, second * self.cos + first * self.sin
        return np.split(heads, [self.heads, self.heads + self.kv_heads])

    def cached(self, cache):
        tiles = cache[:, 1].swapaxes(0, 1).astype(float)
        keys = tiles[:, :, 0].reshape(self.kv_heads, -1, self.size, TILE).swapaxes(2, 3)
        return [part.reshape(self.kv_heads, -1, self.size) for part in (keys, tiles[:, :, 1])]


cases = st.builds(
    Case,
    length=st.integers(1, 70) | st.integers(250, 270) | st.just(530),
    kv_heads=st.integers(1, 3),
    group=st.sampled_from([1, 2, 3, 4, 7]),
    size=st.sampled_from([16, 48, 64, 80, 256]),
    window=st.just(0) | st.integers(1, 40) | st.integers(250, 270),
    turned=st.sampled_from([0, 0.3, 0.75, 1]),
    scale=st.sampled_from([1 / 64, 0.2, 3.0]),
)
cuts = st.lists(st.integers(-4, -1) | st.integers(0, 600), max_size=5)


@settings(max_examples=60)
@given(cases, cuts)
def test_attention_is_the_softmax_over_the_visible_keys_as_the_cache_holds_them(case, cuts):
    result, cache = case.read(cuts)
    queries, *exact = case.rotated()
    for stored, wanted in zip(case.cached(cache), exact, strict=True):
        np.testing.assert_allclose(stored[:, : case.length], wanted, rtol=2**-11, atol=1e-6)
        assert np.isnan(stored[:, case.length :]).all()
    assert np.isnan(cache[:, 0]).all()

    keys, values = (np.repeat(part[:, : case.length], case.heads // case.kv_heads, 0) for part in case.cached(cache))
    ages = np.subtract.outer(np.arange(case.length), np.arange(case.length))
    scores = np.where((ages >= 0) & (ages < (case.window or case.length)), queries @ keys.mT * case.scale, -np.inf)
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    expected = weights @ values / weights.sum(axis=2, keepdims=True)
    np.testing.assert_allclose(result, expected.swapaxes(0, 1).reshape(case.length, -1), atol=2e-4 * case.scale + 1e-5)


@settings(max_examples=40)
@given(cases, cuts, st.integers(1, 4))
def test_a_token_gets_the_same_bits_in_any_pass_and_on_any_threads(case, cuts, threads):
    for whole, split in zip(case.read(), case.read(cuts, threads), strict=True):
        assert whole.tobytes() == split.tobytes()


def test_a_value_beyond_fp16_is_stored_as_the_largest():
    case = Case(length=1)
    case.qkv[0, -1] = -1e6
    assert (case.read()[0][0, -case.size :] == -65504).all()


def floats(*shape):
    return np.zeros(shape, np.float32)


def last(*positions):
    return {"last": np.array(positions, np.int32)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *(({name: value}, "cannot share") for name in ("heads", "kv_heads") for value in (0, -2, 3, 2**62)),
        *(({"head_size": value}, "multiple of 16") for value in (0, 8, 24, 2048)),
        *(({"layer": value}, "layer is outside") for value in (-1, 2)),
        *((last(value), "outside the cache") for value in (1, -1, -(2**31), 64, 2**31 - 1)),
        (last(40), "outside the rotary tables"),
        *((value, "one number") for value in (last(), last(2, 2))),
        ({"window": -1}, "negative"),
        ({"head_size": 16}, "queries do not fit"),
        *(({"qkv": floats(*shape)}, "queries do not fit") for shape in [(1, 3, 255), (2, 3, 256), (256,)]),
        *(
            ({"cache": np.zeros(shape, np.float16)}, "cache does not fit")
            for shape in [(2, 2, 1, 2, 1024), (2, 2, 2, 1, 1024), (2, 2, 2, 2, 1023), (1, 2, 64, 32)]
        ),
        ({"cache": np.zeros((0, 2, 2, 2, 1024), np.float16)}, "outside the cache"),
        *(({name: value}, "tables do not fit") for name in ("cos", "sin") for value in (None, floats(39, 16))),
        ({"cos": floats(40, 17), "sin": floats(40, 17)}, "tables do not fit"),
        ({"constants": ["cache"]}, "cannot be written"),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
def test_attention_that_does_not_fit_is_refused_and_writes_nothing(changes, message):
    case = Case()
    cache = case.empty_cache()
    with pytest.raises(Exception, match=message):
        case.run(**{"cache": cache, "start": 0, "end": 3} | changes)
    assert np.isnan(cache).all()
