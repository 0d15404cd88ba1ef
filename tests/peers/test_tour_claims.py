"""What each lesson claims holds on the recommended model, and its control tells the claim from an accident.

The figures are held against transformers, so both run in fp32. Each claim has a margin far wider than 8-bit rounding.
"""

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.peers.environments import run_in
from tests.peers.test_families import published
from tokenglass.chat import plans
from tokenglass.chat.conversation import Conversation
from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.sampler import Sampling
from tokenglass.library import catalogue, store
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported
from tokenglass.service.blocking import ReplyStream, call, serve
from tokenglass.ui.tour.figures.example import PRESETS
from tokenglass.ui.tour.lesson_file import built_in_chapters
from tokenglass.ui.tour.runner import measure

LAYERS = 28
PANELS = ("Model", "Compare", "Tokenizer", "Embeddings", "Attention", "Layers", "Sources", "Contributions")
PANELS += ("Next token", "Sampler", "Chat template", "Token IDs")
LESSONS = {lesson.figures[0]: lesson for chapter in built_in_chapters(PANELS) for lesson in chapter.lessons}


@pytest.fixture(scope="module")
def weights():
    return published(catalogue.recommended_name())


@pytest.fixture(scope="module")
def truth(weights):
    steerings = [asdict(PRESETS[name].steering(LAYERS)) for name in ("The sea", "Cheerful")]
    script = Path(__file__).with_name("transformers_tour.py")
    return json.loads(run_in("transformers", script, weights, json.dumps(steerings)))


@pytest.fixture(scope="module")
def take(weights, tmp_path_factory):
    """Gives a lesson's figures, or those of its measurement with other arguments."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENGLASS_HOME", str(tmp_path_factory.mktemp("home")))
        choice = ModelChoice(resolve(str(store.install(resolve(str(weights)), "fp32", unreported))), device="cpu")
        service = serve(choice, load_model(choice, unreported))

    @cache
    def figures(name, *arguments):
        lesson = LESSONS[name]
        length = lesson.max_tokens if name == "loop" else 2  # The others are about the reply's first word.
        chat = Conversation(ChatSettings("", Sampling(lesson.temperature), 1, length), lesson.raw)
        list(ReplyStream(service, plans.send(chat, lesson.say[0]), unreported).events())
        asked = [name, *arguments] if arguments else lesson.figures
        return call(service, lambda access: measure(asked, chat.last, lesson.raw, access), unreported)

    yield figures
    service.close()


def near(expected):
    return pytest.approx(expected, rel=2e-3)


def number(written):
    return float(written.replace("−", "-"))


def pick(figures, *names):
    return [figures[name] for name in names]


def test_the_shape_is_the_models_own(take, truth):
    found = take("shape")
    assert pick(found, "layers", "heads", "width", "parameters") == [LAYERS, 16, 1024, truth["parameters"]]
    assert (found["token"], found["p"]) == ("«·Paris»", near(truth["layers"][0]))


def test_training_favours_a_sentence_over_its_own_words_jumbled(take, truth):
    found = take("learned")
    assert pick(found, "p", "control") == near(truth["learned"])
    assert found["order"] == "matters" and found["p"] > 50 * found["control"]


def test_rare_words_take_several_tokens_and_common_ones_one(take):
    [(_, common)] = LESSONS["tokens"].buttons.values()
    assert pick(take("tokens"), "words", "tokens") == ["5 words", "10 tokens"]
    assert pick(take("tokens", common), "words", "tokens") == ["5 words", "6 tokens"]  # With the full stop.


def test_with_the_template_it_answers_and_without_it_goes_on_with_the_sentence(take):
    found = take("template")
    assert found["token"] == "«The»" and found["p"] > 0.9 and found["bare"].startswith("«'s ")


def test_the_famous_sum_finds_queen_but_king_alone_is_nearer_to_it(take):
    found = take("neighbours")
    assert pick(found, "nearest", "arithmetic") == ["«·queen»", "not"]
    assert number(found["control"]) > number(found["cosine"]) > 0.5


def test_the_head_that_looks_from_it_to_cat_also_looks_there_from_sat(take, truth):
    found, to_cat = take("attention"), truth["attention"]["to_cat"]
    others = to_cat[2:7] + to_cat[8:]
    assert pick(found, "layer", "head") == truth["attention"]["head"]
    assert pick(found, "best", "control", "rest") == near([to_cat[7], max(others), np.mean(others)])
    assert pick(found, "rival", "looks") == ["«·sat»", "elsewhere"]


def test_the_induction_head_needs_the_repetition(take, truth):
    found = take("induction")
    assert pick(found, "weight", "control") == near([one[found["layer"]][found["head"]] for one in truth["induction"]])
    assert found["habit"] == "shown" and found["weight"] > 0.8 and found["control"] < 0.05


def test_a_feed_forward_part_pushes_paris_wherever_a_city_is_due(take, truth):
    found, layer = take("feed_forward"), int(np.argmax(truth["feed_forward"][0]))
    assert pick(found, "token", "layer", "pushes") == ["«·Paris»", layer, "kind"]
    pushes = list(map(number, pick(found, "push", "similar", "control")))
    assert pushes == pytest.approx([shares[layer] for shares in truth["feed_forward"]], abs=0.006)
    assert found["share"] == truth["feed_forward_weights"] / truth["parameters"]


def test_one_input_vector_gives_two_predictions(take, truth):
    found = take("layers")
    assert [found["p"], found["control"]] == near(truth["layers"][:2]) and found["p"] > 50 * found["control"]
    assert (found["entering"], number(found["leaving"])) == ("1.000", pytest.approx(truth["layers"][2], abs=0.001))


def test_the_gap_between_two_logits_gives_the_ratio_of_their_chances(take):
    found = take("softmax")
    assert number(found["ratio"]) == pytest.approx(found["first_p"] / found["second_p"], abs=0.06)


def test_an_open_sentence_has_far_more_entropy_than_a_fact(take, truth):
    bits = list(map(number, pick(take("entropy"), "bits", "control_bits")))
    assert bits == pytest.approx(truth["entropy"], abs=0.006) and bits[0] > bits[1] + 5


def test_the_two_temperatures_fall_either_side_of_the_models_own_odds(take):
    found = take("sampling")
    assert found["low_p"] > found["p"] > found["high_p"] and 1 < found["low_kept"] < found["high_kept"]


def test_the_end_token_is_likely_only_at_the_end(take):
    found = take("loop")
    assert found["ending"] == "eos" and found["last_p"] > 0.9 and found["control"] < 0.001


def test_another_request_moves_a_whole_word_and_another_wording_does_not(take, truth):
    found = take("prompts")
    assert pick(found, "p", "changed", "control") == near(truth["prompts"])
    assert pick(found, "token", "effect") == ["«Hello»", "shown"] and abs(found["control"] - found["p"]) < 0.05


def test_only_the_sentence_that_holds_the_fact_is_a_source(take, truth):
    found = take("sources")
    assert pick(found, "p", "without", "control") == near(truth["sources"])
    assert pick(found, "word", "source", "effect") == ["«Lisbon»", "«Mia lives in Lisbon.»", "shown"]


def test_the_name_needs_five_heads_and_not_their_neighbours(take, truth):
    found = take("switch_off")
    heads, others = (set(found[name].split(", ")) for name in ("heads", "others"))
    assert heads == set(truth["switch_off"]["heads"]) and len(others - heads) == 5
    assert pick(found, "p", "off") == near(truth["switch_off"]["p"])
    assert pick(found, "token", "effect") == ["«·Mary»", "shown"] and abs(found["control"] - found["p"]) < 0.05


def test_steering_to_the_sea_raises_sea_and_another_direction_does_not(take, truth):
    found = take("steering")
    assert pick(found, "p", "steered", "control") == near(truth["steering"])
    assert found["effect"] == "shown" and found["steered"] > 20 * max(found["p"], found["control"])


def test_the_familiar_name_wins_whether_it_is_true_or_not(take, truth):
    found = take("truth")
    assert pick(found, "true", "false", "control_true", "control_false") == near(truth["truth"])
    assert found["likelier"] == "false" and found["control_false"] > found["control_true"]


def test_the_pairs_grow_with_the_square_and_the_cache_in_line(take):
    plots = take("square")["plots"]
    pairs, sizes = (list(series.values) for series in plots.series)
    assert pairs == [length * (length + 1) // 2 for length in plots.lengths]
    assert sizes == [length * LAYERS * 2 * 4 * 64 * 4 for length in plots.lengths]  # Keys and values: 4 × 64 floats.
