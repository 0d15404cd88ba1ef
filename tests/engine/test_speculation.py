from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.replies import GREEDY, steady
from tokenglass.chat.context import fit_raw
from tokenglass.chat.turn import ReplyOptions, Request, reply_to
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.kernels.choice import STOCK_KERNELS
from tokenglass.engine.sampler import Sampling
from tokenglass.engine.speculation import BOLD, CAUTIOUS, guess, stepped_in_reply
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

VERSE = "The rain in the hills had stopped by noon, and the road to the old mill was dry again.\n"
REPEATING = f"{VERSE}{VERSE}The rain in the hills had"
SPECULATING = SimpleNamespace(graph=SimpleNamespace(speculates=True), kernels=STOCK_KERNELS)


def steps(model, decide, tokens=24, inherited=(), **options):
    options = ReplyOptions(3, tokens, ignore_eos=True, **options)
    return list(reply_to(model, Request(fit_raw(model, REPEATING), options, inherited), decide, Interrupt()))[1:-1]


def ids(steps):
    return [step.record.chosen.id for step in steps]


@given(st.lists(st.integers(0, 1), min_size=1, max_size=40), st.sampled_from([(CAUTIOUS, 3), (BOLD, 2)]))
def test_a_guess_is_what_followed_the_same_words_before(context, policy):
    def occurs(run):
        return any(context[start : start + len(run)] == run for start in range(len(context) - len(run) + 1))

    counts, shortest = policy
    ending, guessed = context[-shortest:], guess(context, counts)
    assert bool(guessed) == (len(context) > shortest and (occurs([*ending, 0]) or occurs([*ending, 1])))
    assert occurs(ending + guessed)
    assert stepped_in_reply(SPECULATING, context, 2, speculate=True) == {
        i for i in range(2, len(context)) if not guess(context[: i + 1], CAUTIOUS)
    }


@pytest.mark.parametrize("sampling", [GREEDY, Sampling(1.2, top_p=0.95)])
def test_in_fp32_a_seed_gives_the_same_reply_and_distributions_with_and_without_speculation(fp32_model, sampling):
    decide = steady(sampling, {9: 1000})  # The forced token falls in the middle of the guesses.
    plain, speculated = (steps(fp32_model, decide, 20, speculate=speculate) for speculate in (False, True))
    assert len(fp32_model.decoder.split.stepped()) < 19
    assert ids(speculated) == ids(plain)
    assert max(np.abs(one.logits - other.logits).max() for one, other in zip(plain, speculated, strict=True)) < 1e-3


def test_on_the_native_operators_speculation_changes_no_bit_of_a_reply(int8_model):
    decide = steady(Sampling(1.2, top_p=0.95), {9: 1000})
    plain, speculated = (steps(int8_model, decide, 20, speculate=speculate) for speculate in (False, True))
    assert np.array_equal([step.logits for step in plain], [step.logits for step in speculated])


def test_repeated_text_takes_far_fewer_passes_than_tokens(int8_model, monkeypatch):
    int8_model.decoder.prefill(fit_raw(int8_model, REPEATING).ids, Interrupt())
    graph, passes = int8_model.decoder.graph, []
    run = graph.run
    monkeypatch.setattr(graph, "run", lambda *given, **named: passes.append(given[1]) or run(*given, **named))
    assert "".join(step.record.text for step in steps(int8_model, steady(GREEDY), 14)) in VERSE
    assert len(passes) <= 4 and all(earlier < later for earlier, later in pairwise(passes))


def test_in_8_bit_neither_a_look_nor_a_cut_in_the_middle_of_the_guesses_changes_the_reply(either_model):
    decoder, decide = either_model.decoder, steady(Sampling(1.2, top_p=0.95))

    def looking(index, logits):
        decoder.inspect(range(len(decoder.ids) - 1, len(decoder.ids)), Interrupt())
        return decide(index, logits)

    whole = steps(either_model, decide, 16)
    assert [step.record for step in steps(either_model, looking, 16)] == [step.record for step in whole]
    rest = steps(either_model, decide, 13, inherited=tuple(ids(steps(either_model, decide, 3))))
    assert ids(rest) == ids(whole[3:])
    assert np.allclose(rest[-1].logits, whole[-1].logits, atol=1e-4)


def test_guessing_stops_at_the_end_of_the_context(int8_model, int8_folder):
    length = len(fit_raw(int8_model, REPEATING).ids)
    model = load_model(ModelChoice(resolve(str(int8_folder)), context=length + 4), unreported)
    assert ids(steps(model, steady(GREEDY))) == ids(steps(int8_model, steady(GREEDY), 4))
