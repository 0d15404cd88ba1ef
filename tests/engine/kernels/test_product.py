"""The Product and Mix operators, against plain NumPy in float64."""

import math
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.kernels.single_node import run_node
from tokenglass.convert.feedback import ErrorFeedback
from tokenglass.convert.mixing import group_mixer, mix, mixer
from tokenglass.convert.quantise import int4_blocks, int8_blocks, int8_rows
from tokenglass.engine.kernels.library import Activation, Format, Matrix, installed_library

ACTIVATIONS = {
    Activation.IDENTITY: lambda x: x,
    Activation.SILU: lambda x: x * (1 + np.tanh(x / 2)) / 2,
    Activation.GELU: lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    Activation.GELU_TANH: lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
}


def quantised(form, weights):
    """The codes and scales that the converter stores, and the weights `[outputs, inputs]` that they stand for."""
    if form == Format.ROWS_8:
        codes, scales = int8_rows(weights, lambda rows: rows)
        return codes, scales, codes.T * scales[:, None].astype(float)
    if form == Format.BLOCKS_8:
        codes, scales = int8_blocks(weights, lambda rows: rows)
        levels = codes - 128.0
    else:
        codes, scales = int4_blocks(weights, lambda rows: rows, ErrorFeedback(weights, 32))
        levels, scales = np.stack([codes % 16, codes // 16], -1).reshape(*scales.shape, 32) - 8.0, scales.astype("f2")
    return codes, scales, (levels * scales[..., None]).reshape(len(weights), -1)[:, : weights.shape[1]]


class Case:
    """A Product node's inputs and attributes."""

    def __init__(self, matrix, tokens=3, activation=Activation.IDENTITY, extras=True, seed=0, weights=None):
        random, library, rows = np.random.default_rng(seed), installed_library(), matrix.format == Format.ROWS_8

        def normal(*shape):
            return random.standard_normal(shape, np.float32)

        self.matrix, self.activation, self.weights = matrix, activation, []
        self.within = mixer(matrix.inputs, 64 if rows else 32)
        enlarged = 31 * math.sqrt(matrix.inputs)
        packed = np.zeros(64 + library.packed_bytes(matrix), np.uint8)
        for half in range(1 + matrix.gated):
            plain = normal(matrix.outputs, matrix.inputs) / math.sqrt(matrix.inputs) / (enlarged if rows else 1)
            codes, scales, stood_for = quantised(matrix.format, plain if weights is None else weights)
            library.pack(matrix, half, codes, scales, packed[64:])
            self.weights.append(stood_for)
        self.inputs = {
            "vectors": normal(1, tokens, matrix.inputs),
            "weights": packed,
            "factors": normal(matrix.inputs) if extras else None,
            "across": group_mixer(matrix.inputs // len(self.within)) * np.float32(enlarged) if rows else None,
            "bias": normal(matrix.outputs) if extras else None,
            "second_bias": normal(matrix.outputs) if extras and matrix.gated else None,
        }
        given = asdict(matrix) | {"group": len(self.within), "activation": activation, "offset": 64}
        self.attributes = {name: int(value) for name, value in given.items()}

    def run(self, threads=1, **changes):
        inputs = self.inputs | {name: value for name, value in changes.items() if not isinstance(value, int)}
        attributes = self.attributes | {name: value for name, value in changes.items() if isinstance(value, int)}
        return run_node("Product", inputs, attributes, threads=threads)[0]

    def expected(self):
        """The result, and how far float32 may stray from it. An input on the edge between two codes may get either."""
        width, given = self.matrix.inputs, self.inputs
        balanced = given["vectors"][0].astype(float) * (1 if given["factors"] is None else given["factors"])
        mixed = mix(balanced, self.within, given["across"])
        if self.matrix.format == Format.ROWS_8:
            steps = np.linalg.norm(balanced, axis=1, keepdims=True)
        else:
            blocks = np.pad(mixed, ((0, 0), (0, -width % 32))).reshape(len(mixed), -1, 32)
            steps = np.repeat(np.abs(blocks).max(axis=2) / 127, 32, axis=1)[:, :width]
        levels = mixed / steps
        rounded = np.rint(levels).clip(-128, 127) * steps
        doubt = (np.abs(levels % 1 - 0.5) < 1e-3) * steps
        # Eight-bit blocks have their scales narrowed to fp16.
        doubt = doubt + np.abs(rounded) * (2**-11 if self.matrix.format == Format.BLOCKS_8 else 1e-6)
        biases = [0 if given[name] is None else given[name] for name in ("bias", "second_bias")]
        sums = [rounded @ weights.T + bias for weights, bias in zip(self.weights, biases, strict=False)]
        slack = [doubt @ np.abs(weights.T) + 1e-5 for weights in self.weights]
        result, allowed = ACTIVATIONS[self.activation](sums[0]), 1.2 * slack[0]
        if self.matrix.gated:
            return result * sums[1], allowed * (np.abs(sums[1]) + slack[1]) + np.abs(result) * slack[1]
        return result, allowed

    def check(self):
        expected, allowed = self.expected()
        assert (np.abs(self.run() - expected) <= allowed).all()


widths = st.integers(1, 70) | st.integers(1, 15).map(lambda n: 16 * n) | st.sampled_from([320, 960])
matrices = st.builds(Matrix, st.sampled_from(Format), widths, st.integers(1, 100), st.booleans())
cases = st.builds(Case, matrices, st.integers(1, 19), st.sampled_from(Activation), st.booleans(), st.integers(0, 99))


@settings(max_examples=200)
@given(cases)
def test_a_product_is_that_of_the_rounded_inputs_and_the_stored_weights(case):
    case.check()


@settings(max_examples=40)
@given(cases, st.integers(0, 18), st.integers(2, 4))
def test_a_token_gets_the_same_bits_in_any_pass_and_on_any_threads(case, cut, threads):
    parts = [case.run(threads, vectors=part.copy()) for part in np.split(case.inputs["vectors"], [cut], axis=1)]
    assert np.concatenate(parts).tobytes() == case.run().tobytes()


@pytest.mark.parametrize("form", Format)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("pattern", [[1, 1], [1, 0], [-1, -1], [-1, 1, 1, 1]])
def test_the_largest_inputs_and_weights_overflow_nothing(form, sign, pattern):
    case = Case(Matrix(form, 64, 5), extras=False, weights=np.resize(np.float32(pattern), (5, 64)))
    # These mix to equal values, which all get the largest code.
    case.inputs["vectors"][:] = sign * (np.arange(64) % len(case.within) == 0)
    if form == Format.ROWS_8:
        case.inputs["across"] *= 10
    case.check()


@pytest.mark.parametrize("form", Format)
def test_zeros_give_zeros_and_a_nan_spoils_only_its_own_token(form):
    case = Case(Matrix(form, 96, 7, gated=True), activation=Activation.SILU, extras=False)
    case.inputs["vectors"][0, 0], case.inputs["vectors"][0, 1, 40] = 0, np.nan
    zeros, spoilt, sound = case.run()
    assert not zeros.any() and np.isnan(spoilt).all() and np.isfinite(sound).all()


def floats(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *(({name: value}, "format or an impossible size") for name in ("format", "gated") for value in (-1, 3)),
        *(({name: value}, "impossible size") for name in ("inputs", "outputs") for value in (0, -64, 2**62)),
        *(({"group": value}, "group does not fit") for value in (0, -64, 3, 48, 128)),
        *(({"offset": value}, "outside the weights") for value in (-1, 65, 2**63 - 1)),
        ({"activation": 4}, "activation is unknown"),
        ({"outputs": 33}, "outside the weights"),
        ({"format": 2, "across": None}, "group does not fit"),
        ({"weights": np.zeros(100, np.uint8)}, "outside the weights"),
        ({"weights": np.zeros((), np.uint8)}, "outside the weights"),
        ({"weights": floats(9999)}, "type|Type"),
        *(({"vectors": floats(*shape)}, "vectors do not fit") for shape in [(1, 3, 127), (2, 3, 128), (128,), ()]),
        ({"vectors": None}, "empty|required|vectors do not fit"),
        ({"factors": floats(127)}, "factors do not fit"),
        *(({"across": value}, "mixer does not fit") for value in (None, floats(1, 1), floats(4))),
        ({"bias": floats(19)}, "bias does not fit"),
        ({"second_bias": floats(20)}, "second bias does not fit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
def test_a_product_that_does_not_fit_is_refused(changes, message):
    with pytest.raises(Exception, match=message):
        Case(Matrix(Format.ROWS_8, 128, 20)).run(**changes)


def test_arrays_of_the_wrong_size_are_not_packed():
    matrix, library = Matrix(Format.BLOCKS_4, 64, 3), installed_library()
    arrays = [np.zeros(96, np.uint8), np.zeros(6, np.float16), np.zeros(library.packed_bytes(matrix), np.uint8)]
    for short in range(3):
        with pytest.raises(ValueError, match="do not fit"):
            library.pack(matrix, 0, *(array[1:] if index == short else array for index, array in enumerate(arrays)))
    with pytest.raises(ValueError, match="do not fit"):
        library.pack(matrix, 1, *arrays)


@given(widths, st.integers(1, 5))
def test_mix_multiplies_each_group_by_the_hadamard_matrix(width, tokens):
    vectors, within = np.random.default_rng(0).standard_normal((1, tokens, width), np.float32), mixer(width)
    mixed = run_node("Mix", {"vectors": vectors}, {"inputs": width, "group": len(within)})
    np.testing.assert_allclose(mixed[0], mix(vectors[0], within), atol=1e-5)


@pytest.mark.parametrize(("width", "group"), [(47, 1), (48, 32), (48, 0), (0, 1)])
def test_a_mix_that_does_not_fit_is_refused(width, group):
    with pytest.raises(Exception, match=r"another width|does not fit"):
        run_node("Mix", {"vectors": floats(1, 2, 48)}, {"inputs": width, "group": group})
