from dataclasses import replace

import pytest

from tests.replies import answer, ask
from tokenglass.chat.context import fit_chat, fit_conversation, fit_raw
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.positions import Positions
from tokenglass.chat.settings import ChatSettings
from tokenglass.errors import InputError
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported
from tokenglass.text.messages import Message
from tokenglass.text.prompt import chat_prompt

CONTEXT = 256
SYSTEM = Message("system", "You are a parrot.")


@pytest.fixture(scope="module")
def model(int8_folder):
    return load_model(ModelChoice(resolve(str(int8_folder)), context=CONTEXT), unreported)


def history(turns):
    pairs = [[Message("user", f"Question {n}?"), Message("assistant", f"Answer {n}.")] for n in range(turns)]
    return [*(message for pair in pairs for message in pair), Message("user", "Last question?")]


def test_a_chat_that_fits_loses_nothing(model):
    prompt = fit_chat(model, [SYSTEM, *history(3)])
    assert prompt.dropped == 0 and "Question 0?" in prompt.text


def test_the_oldest_whole_turns_leave_down_to_half_the_context_and_the_system_message_stays(model):
    messages = history(20)
    prompt = fit_chat(model, [SYSTEM, *messages])
    first_kept = f"<|im_start|>user\nQuestion {prompt.dropped // 2}?"
    assert prompt.text.startswith(f"<|im_start|>system\nYou are a parrot.<|im_end|>\n{first_kept}")
    assert prompt.dropped % 2 == 0 and "Last question?" in prompt.text
    one_turn_more = chat_prompt(model.tokenizer, model.template, [SYSTEM, *messages[prompt.dropped - 2 :]])
    assert len(prompt.ids) <= CONTEXT // 2 < len(one_turn_more.ids)


def test_the_turn_after_a_drop_starts_as_before_and_reuses_the_cache(model):
    conversation = Conversation(ChatSettings(SYSTEM.content))
    last = conversation.root
    for message in history(20):
        last = conversation.add(last, Node(message.role, message.content))
    first = answer(model, conversation, last, tokens=4).reply
    second = answer(model, *ask("And then?", conversation), tokens=1).reply
    assert second.prompt.dropped == first.prompt.dropped > 0
    assert second.begun.reused >= first.length - 1


def test_turns_that_a_small_context_left_out_return_in_a_larger_one(model, int8_model):
    conversation = Conversation()
    last = conversation.root
    for message in history(20):
        last = conversation.add(last, Node(message.role, message.content))
    assert answer(model, conversation, last, tokens=1).reply.prompt.dropped
    _, question = ask("And then?", conversation)
    assert fit_conversation(int8_model, question.lineage(), conversation.settings, raw=False).dropped == 0


def test_a_last_turn_longer_than_half_the_context_stays_whole(model):
    long = Message("user", "word " * 200)
    prompt = fit_chat(model, [SYSTEM, *history(2)[:-1], long])
    assert prompt.dropped == 4 and long.content in prompt.text and SYSTEM.content in prompt.text


def test_too_long_a_message_names_both_counts(model):
    messages = [Message("user", "word " * 1200)]
    needed = len(chat_prompt(model.tokenizer, model.template, messages).ids)
    with pytest.raises(InputError, match=f"{needed:,} tokens.*holds {CONTEXT}"):
        fit_chat(model, messages)


def test_raw_text_must_leave_room_for_one_token(model):
    assert len(fit_raw(model, " word" * (CONTEXT - 1)).ids) == CONTEXT - 1
    with pytest.raises(InputError, match="too long"):
        fit_raw(model, " word" * CONTEXT)
    with pytest.raises(InputError, match="no tokens"):
        fit_raw(model, "")


def test_ids_that_do_not_spell_a_reply_are_not_used(model):
    cut = Message("assistant", "Hi", (*model.tokenizer.encode("Hi"), model.tokenizer.encode("🦙")[0]))
    question = Message("user", "Hello")
    assert fit_chat(model, [question, cut, question]) == fit_chat(model, [question, replace(cut, ids=()), question])


def test_a_model_with_no_template_is_sent_to_raw_completion(model):
    with pytest.raises(InputError, match="raw=True") as refusal:
        fit_chat(replace(model, template=None), history(0))
    assert "--raw" in refusal.value.with_flag()


def test_deleting_messages_that_had_left_the_prompt_costs_it_no_others(int8_model):
    model = replace(int8_model, decoder=int8_model.decoder.twin(160))
    chat = Conversation()
    for number in range(8):
        reply = answer(model, *ask(f"Question {number}, with some more words to fill the context.", chat), tokens=1)
    _, question = ask("And?", chat)

    def prompt():
        return fit_conversation(model, question.lineage(), chat.settings, raw=False)

    before = prompt()
    assert before.dropped == reply.reply.prompt.dropped >= 4
    for node in chat.path()[:4]:
        chat.delete(node, branch=False)
    assert (prompt().text, prompt().dropped) == (before.text, before.dropped - 4)
    asked = reply.parent.parent.parent
    chat.delete(asked.shown, branch=False)
    assert Positions(reply).position_of(asked, 0) is not None
