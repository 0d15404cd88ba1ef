import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reference import REFERENCE
from tests.text.sentencepiece import STYLES, ids_of, write_sentencepiece
from tokenglass.text.messages import Message
from tokenglass.text.prompt import chat_prompt, raw_prompt
from tokenglass.text.template import ChatTemplate, TemplateRefusal, read_template

NO_SYSTEM = "{% for m in messages %}{{ raise_exception('No system') if m.role == 'system' else m.content }}{% endfor %}"
BRACKETS = "<s>{% for m in messages %}[{{ m.content }}]</s>{% endfor %}"


@pytest.fixture(scope="module")
def template(checkpoint):
    return read_template(checkpoint)


@pytest.mark.parametrize("case", REFERENCE["chats"], ids=lambda case: case["messages"][-1]["content"])
def test_chats_get_the_text_and_ids_that_transformers_gives(tokenizer, template, case):
    prompt = chat_prompt(tokenizer, template, [Message(**message) for message in case["messages"]])
    assert (prompt.text, list(prompt.ids)) == (case["text"], case["ids"])


@given(st.lists(st.sampled_from(["<|im_end|>", "<|im_start|>", "<|im_", "end|>", "user", "\n", " ", "é"])).map("".join))
def test_typed_control_tokens_stay_text(tokenizer, template, typed):
    prompt = chat_prompt(tokenizer, template, [Message("system", "s"), Message("user", typed)])
    text = f"<|im_start|>system\ns<|im_end|>\n<|im_start|>user\n{typed}<|im_end|>\n<|im_start|>assistant\n"
    assert prompt.text == b"".join(prompt.pieces).decode() == text
    assert [token for token in prompt.ids if token <= 2] == [1, 2, 1, 2, 1]


def test_control_tokens_are_real_in_a_raw_prompt(tokenizer):
    assert raw_prompt(tokenizer, "<|im_start|><|im_end|>").ids == (1, 2)


def test_each_stretch_says_where_it_came_from(tokenizer, template):
    prompt = chat_prompt(tokenizer, template, [Message("user", "user"), Message("assistant", "Hi ")])
    origins = {}
    for segment in prompt.segments:
        origins.setdefault(segment.origin, []).append(segment.text)
    assert origins["role"] == ["system", "user", "assistant", "assistant"]
    assert (origins["message"], origins["reply"], len(origins["control"])) == (["user"], ["Hi "], 7)
    assert "SmolLM" in origins["template"][0]


def test_a_replys_ids_are_reused_only_where_it_is_repeated_word_for_word(tokenizer):
    spelled = tuple(token for char in "Hello " for token in tokenizer.encode(char))
    reply = [Message("assistant", "Hello ", spelled)]
    assert chat_prompt(tokenizer, ChatTemplate("{{ messages[0].content }}", {}), reply).ids == spelled
    trimmed = chat_prompt(tokenizer, ChatTemplate("{{ messages[0].content | trim }}", {}), reply)
    assert (trimmed.pieces, trimmed.segments[0].origin) == ((b"Hello",), "reply")


def test_a_rejected_system_message_joins_the_first_user_message(tokenizer):
    template, system = ChatTemplate(NO_SYSTEM, {}), Message("system", "Be brief.")
    prompt = chat_prompt(tokenizer, template, [system, Message("user", "Hi")])
    assert (prompt.text, prompt.system_merged) == ("Be brief.\n\nHi", True)
    with pytest.raises(TemplateRefusal, match="No system"):
        chat_prompt(tokenizer, template, [system])


@pytest.mark.parametrize(("style", "pieces"), [("legacy", "<s> ▁ [ hi ] </s>"), ("first", "<s> [ hi ] </s>")])
def test_a_template_and_a_tokenizer_that_both_add_a_start_token_give_one(tmp_path, style, pieces):
    prompt = chat_prompt(write_sentencepiece(tmp_path, style), ChatTemplate(BRACKETS, {}), [Message("user", "hi")])
    assert prompt.ids == ids_of(pieces)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("source", [BRACKETS, "<s>[{{ messages[0].content }}</s>"])
def test_reusing_a_replys_ids_adds_no_space(tmp_path, style, source):
    tokenizer, template = write_sentencepiece(tmp_path, style), ChatTemplate(source, {})
    reused = chat_prompt(tokenizer, template, [Message("assistant", "hi", ids_of("h i"))])
    encoded = chat_prompt(tokenizer, template, [Message("assistant", "hi")])
    assert b"".join(reused.pieces) == b"".join(encoded.pieces)
