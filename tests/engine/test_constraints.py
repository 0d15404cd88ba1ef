"""Schemas, biases and stop strings, as stages of the sampler and the detokenizer."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.local_server import WEATHER
from tokenglass.engine.constrainer import Constrainer
from tokenglass.engine.constraints import Constraints
from tokenglass.engine.grammar import check_grammar, grammar_of
from tokenglass.engine.records import summarise
from tokenglass.engine.sampler import Limits, Sampling, distribute
from tokenglass.errors import InputError
from tokenglass.text.detokenizer import Detokenizer

AGE = Constraints(json.dumps({"properties": {"age": {"type": "integer"}}, "required": ["age"], "type": "object"}))
TOOLS = Constraints(tools=(json.dumps(WEATHER),))
CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n</tool_call>'


def test_ruled_out_tokens_go_before_the_other_cuts_and_the_models_odds_stay():
    logits = np.log(np.array([0.5, 0.2, 0.15, 0.1, 0.05], np.float32))
    limits = Limits({4: np.log(4)}, np.array([False, False, True, True, True]))
    whole = distribute(logits, Sampling(1, 1), limits=limits)
    assert whole.p_sampled == pytest.approx(np.array([0, 0, 0.15, 0.1, 0.2]) / 0.45) and whole.cut == "schema"
    assert whole.p_model == pytest.approx(np.exp(logits))
    assert distribute(logits, Sampling(1, 1, top_k=2), limits=limits).kept.tolist() == [2, 4]
    assert distribute(logits, Sampling(0), limits=limits).kept.tolist() == [4]
    ruled_out = summarise(whole, bytes, 1).ruled_out
    assert (ruled_out.count, ruled_out.p_model, ruled_out.listed) == (2, pytest.approx(0.7), (0,))


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"title": "Dune", "year": 1965}, "allow anything, since 'year'"),
        ({"name": "find", "input_schema": {"type": "object"}}, "allow anything"),
        ({"Type": "object"}, "nearest is 'type'"),
        ({"type": "object", "requried": ["a"]}, "nearest is 'required'"),
        ({"items": {"anyOf": [{"properties": {"a": {"max_length": 3}}}]}}, "nearest is 'maxLength'"),
    ],
)
def test_a_schema_whose_keys_would_be_ignored_is_refused(schema, cause):
    with pytest.raises(InputError, match=cause):
        check_grammar(Constraints(json.dumps(schema)))


def test_other_programs_keys_pass_and_a_whole_number_may_have_a_point():
    def person(length):
        name = {"type": "string", "maxLength": length, "nullable": True, "example": "Ada", "default": {"Type": 1}}
        return Constraints(json.dumps({"properties": {"Type": name}, "propertyOrdering": ["Type"], "x-items": 1}))

    check_grammar(person(12.0))
    assert grammar_of(person(12.0)) == grammar_of(person(12))


def test_the_penalties_follow_openais_formula(int8_model):
    constraints = Constraints(logit_bias=((7, 10), (9, -3)), presence_penalty=0.5, frequency_penalty=0.25)
    limits = Constrainer(constraints, int8_model.vocabulary, "no", [7, 8, 7, 7]).limits()
    assert limits == Limits({7: 10 - 3 * 0.25 - 0.5, 8: -0.25 - 0.5, 9: -3})


@pytest.mark.parametrize(
    ("constraints", "thinking", "text", "fits"),
    [
        (AGE, "no", '{\n  "age": 36\n}', True),
        (AGE, "no", '{"age": 3.5}', False),
        (AGE, "no", '{"age": 36', False),
        (AGE, "no", "{" + " " * 30 + '"age": 36}', False),
        (AGE, "no", '{\n\n\n"age": 36}', False),
        (AGE, "no", '<think></think>{"age": 36}', False),
        (AGE, "may", '<think>\nAny {text}.</think>\n\n{"age": 36}', True),
        (AGE, "begun", '{"age": 36}', False),
        (TOOLS, "no", "Only words.", True),
        (TOOLS, "no", f"First words.\n{CALL}\n{CALL}", True),
        (TOOLS, "no", CALL.replace("get_", "set_"), False),
        (TOOLS, "no", CALL.replace("city", "town"), False),
        (TOOLS, "may", f"<think>Use <tool_call> now?</think>\n\n{CALL}", True),
        (TOOLS, "no", f"<think>{CALL}", False),
    ],
)
def test_what_a_grammar_accepts(int8_model, constraints, thinking, text, fits):
    """A forced token that is ruled out ends the grammar, so the text fits if the grammar lasts and may end there."""
    ids = [token for character in text for token in int8_model.tokenizer.encode(character)]
    allowed = Constrainer(constraints, int8_model.vocabulary, thinking, ids).limits().allowed
    assert bool(allowed is not None and allowed[min(int8_model.end_tokens)]) == fits


@given(st.lists(st.text("abé", min_size=1, max_size=3)), st.lists(st.text("abé", min_size=1, max_size=4), max_size=2))
def test_the_text_ends_before_the_first_stop_string_to_be_completed(pieces, stop):
    detokenizer, shown, whole = Detokenizer(lambda token: pieces[token].encode(), stop=stop), "", ""
    for token, piece in enumerate(pieces):
        shown, whole = shown + detokenizer.add(token), whole + piece
        assert detokenizer.stopped == any(string in whole for string in stop)
        if detokenizer.stopped:
            whole = whole[: min(whole.index(string) for string in stop if string in whole)]
            break
    assert shown + detokenizer.flush() == whole
