import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tokenglass.engine.sampler import MAX_SEED, Sampling, distribute, draw, largest
from tokenglass.errors import InputError

logit_lists = st.one_of(
    st.lists(values, min_size=1, max_size=60)
    for values in (
        st.integers(-2, 2).map(float),  # Many ties.
        st.integers(-3000, 3000).map(lambda n: n / 100),
        st.sampled_from([-3e38, -1e4, 0.0, 1.0, 1e4, 3e38]),
    )
)
samplings = st.builds(
    Sampling,
    temperature=st.sampled_from([0, 5e-324, 1, 2]) | st.floats(0, 2),
    top_p=st.sampled_from([0, 0.5, 1 - 2**-53, 1]) | st.floats(0, 1),
    top_k=st.just(0) | st.integers(0, 70),
    min_p=st.sampled_from([0, 1]) | st.floats(0, 1),
    repeat_penalty=st.just(1) | st.sampled_from([0.1, 0.5, 1.3, 2, 10]),
)


def plain_sampler(logits, sampling, context, slack=0.0):
    """Sort everything, then cut. Returns each kept token's probability, and the last stage that removed one."""
    scores = [float(logit) for logit in logits]
    for token in set(context):
        scores[token] *= sampling.repeat_penalty if scores[token] < 0 else 1 / sampling.repeat_penalty
    ranked = sorted(range(len(scores)), key=lambda token: (-scores[token], token))
    if sampling.temperature == 0:
        return {ranked[0]: 1.0}, "greedy"
    weight = [math.exp((score - scores[ranked[0]]) / sampling.temperature) for score in scores]

    top_k = ranked[: sampling.top_k or None]
    top_p, mass, needed = [], 0.0, (sampling.top_p + slack) * math.fsum(weight[token] for token in top_k)
    for token in top_k:
        top_p.append(token)
        mass += weight[token]
        if sampling.top_p < 1 and mass >= needed:
            break
    min_p = [token for token in top_p if weight[token] >= sampling.min_p]

    stages = [("min-p", min_p, top_p), ("top-p", top_p, top_k), ("top-k", top_k, ranked)]
    total = math.fsum(weight[token] for token in min_p)
    return {token: weight[token] / total for token in min_p}, next((n for n, a, b in stages if a != b), None)


@settings(max_examples=600)
@example([-1e4, 0.0, 3e38], Sampling(5e-324, 1, 2), [])  # Beside the leader, the others round to one number.
@given(logit_lists, samplings, st.lists(st.integers(0, 59), max_size=8))
def test_the_distribution_is_that_of_a_full_sort(values, sampling, context):
    logits, context = np.array(values, np.float32), [token % len(values) for token in context]
    distribution = distribute(logits, sampling, context)
    kept = distribution.kept.tolist()

    # Where the running mass lands within rounding of top-p, either side is right.
    fewest, most = (plain_sampler(logits, sampling, context, slack) for slack in (-1e-12, 1e-12))
    assert set(fewest[0]) <= set(kept) <= set(most[0])
    if fewest == most:
        expected, cut = most
        assert distribution.p_sampled == pytest.approx([expected.get(token, 0) for token in range(len(values))])
        assert (kept, distribution.cut) == (sorted(expected), cut)
    assert distribution.p_sampled.sum() == pytest.approx(1)
    np.testing.assert_array_equal(logits, np.array(values, np.float32))


@given(logit_lists, samplings)
def test_the_models_probabilities_and_entropy_ignore_the_settings(values, sampling):
    logits = np.array(values, np.float32)
    expected, _ = plain_sampler(logits, Sampling(temperature=1, top_p=1), [])
    distribution = distribute(logits, sampling, [0])
    assert distribution.p_model == pytest.approx([expected[token] for token in range(len(values))])
    assert distribution.entropy == pytest.approx(-sum(p * math.log2(p) for p in expected.values() if p), abs=1e-9)


@pytest.mark.parametrize("spread", [0.01, 1, 5])
@pytest.mark.parametrize("top_p", [0.1, 0.9, 0.999])
def test_the_nucleus_is_exact_over_a_whole_vocabulary(spread, top_p):
    logits = np.random.default_rng(0).normal(0, spread, 49152).round(2).astype(np.float32)
    sampling = Sampling(temperature=1.5, top_p=top_p)
    assert distribute(logits, sampling).kept.tolist() == sorted(plain_sampler(logits, sampling, [])[0])


@pytest.mark.parametrize(("top_p", "kept"), [(0, [0]), (0.25, [0]), (0.26, [0, 1]), (0.5, [0, 1]), (1, [0, 1, 2, 3])])
def test_the_nucleus_ends_as_soon_as_it_reaches_top_p(top_p, kept):
    assert distribute(np.zeros(4, np.float32), Sampling(top_p=top_p)).kept.tolist() == kept


@given(logit_lists, st.integers(0, 70))
def test_the_largest_values_break_ties_towards_the_lower_index(values, count):
    ranked = sorted(range(len(values)), key=lambda index: (-values[index], index))
    assert largest(np.array(values), count).tolist() == sorted(ranked[:count])


@given(logit_lists, samplings, st.integers(0, MAX_SEED), st.integers(0, 10_000))
def test_a_draw_is_repeatable_and_never_impossible(values, sampling, seed, index):
    distribution = distribute(np.array(values, np.float32), sampling)
    token = draw(distribution, seed, index)
    assert distribution.p_sampled[token] > 0
    assert draw(distribution, seed, index) == token


def test_neighbouring_seeds_draw_independently():
    coin = distribute(np.zeros(2, np.float32), Sampling(top_p=1))
    pairs = Counter((draw(coin, seed, 1), draw(coin, seed + 1, 0)) for seed in range(2000))
    assert sorted(pairs.values()) == pytest.approx([500] * 4, abs=80)


@pytest.mark.parametrize(
    ("setting", "values"),
    [
        ("temperature", [-0.1, 2.1, math.nan, math.inf, "1", None, True]),
        ("top_p", [-0.1, 1.1]),
        ("top_k", [-1, 1.5, 10**7]),
        ("min_p", [-0.1, 1.1]),
        ("repeat_penalty", [0, 11]),
    ],
)
def test_a_setting_out_of_range_is_refused_by_name(setting, values):
    for value in values:
        with pytest.raises(InputError, match=f"{setting.replace('_', '-')} must be"):
            Sampling(**{setting: value})
