"""What the catalogue says of its models. tests/peers checks the sizes against the published files."""

from dataclasses import replace

import pytest

from tokenglass.engine.sampler import Sampling
from tokenglass.library import catalogue, fit, inventory
from tokenglass.library.folder import PRECISIONS
from tokenglass.library.precisions import bits_per_weight, fidelity

MIB = 2**20


def test_the_recommended_model_leads_and_the_untried_come_last():
    entries = catalogue.entries()
    assert entries[0].name == catalogue.recommended_name() == "granite4-350m"
    assert catalogue.default_name() == "smollm2-360m"
    assert entries == sorted(entries, key=lambda entry: not entry.tried)


@pytest.mark.parametrize("entry", catalogue.entries(), ids=lambda entry: entry.name)
def test_an_entry_has_one_line_of_advice_and_settings_that_can_be_used(entry):
    assert 0 < len(entry.good_for) <= 80
    assert {entry.precision, *entry.fidelity} <= set(PRECISIONS)
    assert entry.tried or not entry.fidelity
    sampling = Sampling(**entry.sampling)
    assert {name: getattr(sampling, name) for name in entry.sampling} == entry.sampling


@pytest.mark.parametrize(("precision", "bits"), [("int8", 8), ("int4", 4)])
def test_a_precision_states_its_size_and_names_the_model_measured(precision, bits):
    assert bits < bits_per_weight(precision) < bits + 1.5
    assert fidelity(None, precision).startswith("Not measured for this model. On SmolLM2 360M")


def test_a_model_has_its_own_fidelity_only_in_the_precisions_that_were_measured():
    entry = replace(catalogue.find("smollm3-3b"), fidelity={"int4": catalogue.Fidelity(0.0312, 0.934, 384)})
    own = "The likeliest token is the same as in fp32 at 93% of steps (mean KL divergence 0.031 nats)."
    assert fidelity(entry, "int4") == own
    assert fidelity(entry, "int8") == fidelity(None, "int8")
    assert "no rounding" in fidelity(entry, "fp32")


def laptop(runtime):
    return fit.Memory(total=8 * 10**9, available=45 * 10**8, runtime=runtime)


def test_gemmas_memory_counts_its_tokenizer():
    """The tokenizer was measured at 455 MiB, beside 400 for the app."""
    listing = inventory.find("gemma3-1b")
    cache = listing.entry.cache_bytes_per_token * fit.CHAT_TOKENS
    assert laptop("stock").needed(listing, "int8") - fit.weight_bytes(listing, "int8") - cache >= 855 * MIB


@pytest.mark.parametrize(("runtime", "engine", "cache"), [("stock", 3190, 288), ("native", 2300, 144)])
def test_smollm3_in_4_bit_is_not_underestimated_and_fits_in_8_gb(runtime, engine, cache):
    """The MiB were measured with an empty cache: the stock engine alone, and the whole window on native operators."""
    needed = laptop(runtime).needed(inventory.find("smollm3-3b"), "int4")
    assert (engine + cache) * MIB < needed < 1.25 * (engine + cache) * MIB
    assert laptop(runtime).verdict(needed) == "yes"


def test_a_gpu_counts_the_weights_twice():
    listing = inventory.find("smollm3-3b")
    more = laptop("gpu").needed(listing, "int8") - laptop("stock").needed(listing, "int8")
    assert more == fit.weight_bytes(listing, "int8")
