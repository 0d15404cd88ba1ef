from hypothesis import given, settings
from hypothesis import strategies as st

from tokenglass.chat.context import fit_chat
from tokenglass.chat.turn import ReplyOptions, Request, Step, reply_to
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.generation import Decision
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.records import Candidate, Odds, TokenRecord
from tokenglass.engine.sampler import Sampling
from tokenglass.storage import packing
from tokenglass.text.messages import Message
from tokenglass.text.prompt import Prompt, Segment

wholes, floats = st.integers(0, 2**31), st.floats()
candidates = st.builds(Candidate, wholes, st.binary(), wholes, floats, floats, floats)
samplings = st.builds(Sampling, st.floats(0, 2), st.floats(0, 1), st.integers(0, 99))
cuts = st.sampled_from([None, "greedy", "top-k", "top-p", "min-p"])
odds = st.builds(Odds, samplings, st.lists(candidates, max_size=3).map(tuple), wholes, cuts, wholes, floats)


@settings(max_examples=50)
@given(st.lists(st.builds(TokenRecord, candidates, st.text(), odds, st.booleans()), max_size=4))
def test_records_come_back_to_the_last_digit(records):
    assert repr(packing.unpack_records(packing.pack_records(records))) == repr(records)


@given(st.lists(st.tuples(st.integers(0, 3), st.binary(max_size=2))), st.text())
def test_prompts_come_back(tokens, text):
    prompt = Prompt((Segment("reply", text),), tuple(id for id, _ in tokens), tuple(piece for _, piece in tokens))
    assert packing.unpack_prompt(packing.pack_prompt(prompt)) == prompt


@given(st.frozensets(st.integers(0, 20)))
def test_stepped_positions_come_back(stepped):
    assert PassSplit(PassSplit.of(stepped).edges).stepped() == stepped


def test_a_real_token_with_ten_candidates_packs_into_a_few_hundred_bytes(int8_model):
    request = Request(fit_chat(int8_model, [Message("user", "Tell me a story.")]), ReplyOptions(1, 30, True))
    events = reply_to(int8_model, request, lambda *_: Decision(Sampling()), Interrupt())
    records = [event.record for event in events if isinstance(event, Step)]
    packed = packing.pack_records(records)
    assert packing.unpack_records(packed) == records
    assert len(packed) < 300 * len(records)
