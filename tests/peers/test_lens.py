"""A lens of the real model, on text that it was not fitted on. Fitting it is too slow for the quick tests."""

from dataclasses import replace

import numpy as np

from tests.held_out import among_final_fifty, held_out_states
from tokenglass.engine.interrupt import Interrupt
from tokenglass.insight.lens_fitting import calibrated_lens
from tokenglass.insight.scoring import log_softmax
from tokenglass.model.access import ModelAccess


def test_the_middle_layers_lead_with_one_of_the_final_fifty_and_their_odds_are_calibrated(int8_model):
    model = replace(int8_model, decoder=int8_model.decoder.twin(512))  # Other tests must not find it fitted.
    lens, states = calibrated_lens(ModelAccess(model, Interrupt())), held_out_states(model, 400)[:, ::5]
    fitted, plain = (among_final_fifty(model, states, (10, 15, 19), through) for through in (lens, None))
    assert (fitted >= 0.75).all() and (fitted > plain).all()

    def divergence(position, sharpness):
        final = log_softmax(lens.head.logits(states[-1:, position])[0])
        early = replace(lens, sharpness=sharpness).logits(states[:-1, position])[15]
        return np.exp(final) @ (final - log_softmax(early))

    sample = range(0, states.shape[1], 8)
    tempered, untempered = (np.mean([divergence(at, one) for at in sample]) for one in (lens.sharpness, np.ones(29)))
    assert tempered < untempered
