import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from tests.replies import GREEDY, WILD, answer, ask, steady
from tokenglass.chat.context import fit_raw
from tokenglass.chat.turn import Begun, Ending, ReplyOptions, Request, Step, reply_to
from tokenglass.engine.generation import Decision
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError
from tokenglass.library.folder import MANIFEST, seal
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

IM_END, END_OF_TEXT = 2, 0
STORY = "Tell me a long story about a fox."


def test_a_reply_ends_at_the_end_token_which_has_no_text(int8_model):
    node = answer(int8_model, *ask("What is the capital of France?"), tokens=60)
    assert node.reply.ending.reason == "eos"
    assert node.reply.ids[-1] == IM_END
    assert "Paris" in node.text and "<|" not in node.text


def test_each_of_a_list_of_end_tokens_ends_a_reply_and_none_appears(int8_folder, tmp_path, tokenizer):
    (comma,) = tokenizer.encode(",")
    folder = tmp_path / "several ends"
    shutil.copytree(int8_folder, folder, ignore=shutil.ignore_patterns(MANIFEST))
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [END_OF_TEXT, comma]}))
    seal(folder, "several", "Several ends", "int8", 64, unreported)
    model = load_model(ModelChoice(resolve(str(folder))), unreported)
    for end in (END_OF_TEXT, comma, IM_END):
        node = answer(model, *ask("The cat sat", raw=True), steady(GREEDY, {2: end}))
        assert (node.reply.ending.reason, len(node.reply.ids)) == ("eos", 3)
        assert node.text == b"".join(tokenizer.pieces(node.reply.ids[:2])).decode()


def test_ignoring_end_tokens_goes_past_them_and_still_hides_them(int8_model):
    request = Request(fit_raw(int8_model, "The cat"), ReplyOptions(1, 3, ignore_eos=True))
    begun, *steps, ending = reply_to(int8_model, request, steady(GREEDY, {0: IM_END}), Interrupt())
    assert isinstance(begun, Begun) and all(isinstance(step, Step) for step in steps)
    assert (len(steps), steps[0].record.text, ending.reason) == (3, "", "length")


def test_a_reply_ends_at_its_length_limit(int8_model):
    reply = answer(int8_model, *ask(STORY), tokens=5).reply
    assert (reply.ending.reason, len(reply.ids)) == ("length", 5)


def test_a_reply_ends_when_the_context_is_full(int8_folder):
    model = load_model(ModelChoice(resolve(str(int8_folder)), context=16), unreported)
    reply = answer(model, *ask("one, two, three, four,", raw=True), tokens=None).reply
    assert (reply.ending.reason, reply.length) == ("context", 16)


def test_stop_keeps_the_tokens_so_far_and_the_model_usable(int8_model):
    stopped = answer(int8_model, *ask(STORY), stop_after=3).reply
    assert (stopped.ending.reason, len(stopped.ids)) == ("stopped", 3)
    assert answer(int8_model, *ask(STORY)).reply.ids[:3] == stopped.ids


def test_stop_during_the_prompt_gives_only_an_ending(int8_model):
    stop = Interrupt()
    request = Request(fit_raw(int8_model, "Stop me. " * 40), ReplyOptions(1))
    events = reply_to(int8_model, request, steady(GREEDY), stop, lambda progress: progress.done and stop.set())
    assert list(events) == [Ending("stopped")]


def test_a_moved_slider_counts_from_the_next_token(int8_model):
    def decide(index, logits):
        return Decision(GREEDY if index < 4 else WILD)

    greedy = answer(int8_model, *ask(STORY)).reply
    moved = answer(int8_model, *ask(STORY), decide).reply
    assert [record.odds.sampling for record in moved.records] == [GREEDY] * 4 + [WILD] * 4
    assert [record.odds.kept for record in moved.records] == [1] * 4 + [49_152] * 4
    assert moved.records[:4] == greedy.records[:4]


def test_a_forced_token_is_marked_and_keeps_the_models_own_probability(int8_model, tokenizer):
    (banana,) = tokenizer.encode(" banana")
    logits = []
    node = answer(int8_model, *ask("The capital of France is", raw=True), steady(GREEDY, {0: banana}), logits=logits)
    first, second = node.reply.records[:2]
    weights = np.exp(logits[0].astype(np.float64))
    assert (first.text, first.forced, second.forced) == (" banana", True, False)
    assert first.chosen.p_model == pytest.approx(weights[banana] / weights.sum())


def test_the_same_seed_gives_the_same_reply_whatever_the_cache_holds(int8_model):
    int8_model.decoder.rewind(0)
    first, again, other = (answer(int8_model, *ask(STORY), steady(WILD), seed=seed).reply for seed in (7, 7, 8))
    assert first.begun.reused == 0 < again.begun.reused
    assert first.records == again.records
    assert first.ids != other.ids


def test_the_next_turn_reuses_the_generated_ids_and_the_cache(int8_model, tokenizer):
    letters = [token for letter in "Hello" for token in tokenizer.encode(letter)]
    assert letters != tokenizer.encode("Hello")
    conversation, question = ask("Greet me.")
    first = answer(int8_model, conversation, question, steady(GREEDY, enumerate([*letters, IM_END]))).reply
    second = answer(int8_model, *ask("Again.", conversation), tokens=1).reply
    assert second.prompt.ids[: first.length] == (*first.prompt.ids, *letters, IM_END)
    assert second.begun.reused == first.length - 1  # The end token was chosen but never read.


def test_a_branch_completes_the_half_character_that_it_inherits(int8_model, tokenizer):
    llama = tokenizer.encode("🦙")
    decide = steady(GREEDY, enumerate(llama))
    conversation, question = ask("An emoji:", raw=True)
    half = answer(int8_model, conversation, question, decide, tokens=1)
    whole = answer(int8_model, conversation, question, decide, tokens=len(llama) - 1, inherited=half.reply.records)
    assert (half.text, whole.text) == ("", "🦙")


def test_a_branch_reuses_the_cache_and_has_the_logits_of_a_fresh_run(fp32_model, tokenizer):
    (dog,) = tokenizer.encode(" dog")
    conversation, question = ask("The cat sat on the", raw=True)
    first = answer(fp32_model, conversation, question).reply
    logits = []
    decide = steady(GREEDY, {3: dog})
    branch = answer(fp32_model, conversation, question, decide, tokens=3, inherited=first.records[:3], logits=logits)
    start = len(first.prompt.ids) + 3
    assert branch.reply.ids[:4] == [*first.ids[:3], dog]
    assert branch.reply.begun.reused == start - 1
    for offset, seen in enumerate(logits):
        fp32_model.decoder.rewind(0)
        fresh = fp32_model.decoder.prefill(branch.reply.context(start + offset), Interrupt())
        assert np.abs(seen - fresh).max() < 1e-3


def test_a_branch_starts_from_the_very_odds_that_were_shown(int8_model):
    conversation, question = ask(STORY)
    first = answer(int8_model, conversation, question, steady(WILD)).reply
    branch = answer(int8_model, conversation, question, steady(WILD), tokens=4, inherited=first.records[:4]).reply
    assert branch.records == first.records


def test_peeking_gives_the_very_logits_of_each_step(int8_model):
    logits = []
    reply = answer(int8_model, *ask(STORY), steady(WILD), logits=logits).reply
    for index in (5, 0, 7, 1):
        peeked = int8_model.decoder.logits_after(len(reply.prompt.ids) + index, Interrupt())
        assert np.array_equal(peeked, logits[index])
    assert not int8_model.decoder.holds([*reply.prompt.ids, END_OF_TEXT])


def test_peeking_changes_neither_the_running_reply_nor_a_later_one(int8_model):
    decoder = int8_model.decoder

    def peeking(index, logits):
        for length in (3, len(decoder.ids) - 1):
            assert decoder.logits_after(length, Interrupt()).shape == (decoder.vocabulary,)
        return Decision(WILD)

    def two_turns(decide):
        decoder.rewind(0)
        conversation, question = ask(STORY)
        first = answer(int8_model, conversation, question, decide, tokens=5)
        second = answer(int8_model, *ask("Go on.", conversation), decide, tokens=5)
        return first.reply.records + second.reply.records

    assert two_turns(peeking) == two_turns(steady(WILD))


@pytest.mark.parametrize("wrong", [{"seed": -1}, {"seed": True}, {"max_tokens": 0}, {"listed": 1.5}])
def test_options_out_of_range_are_refused(wrong):
    with pytest.raises(InputError, match="must be a whole number"):
        replace(ReplyOptions(1), **wrong)
