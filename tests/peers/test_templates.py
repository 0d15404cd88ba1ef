"""Every chat template in the trl wheel, against what transformers renders."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from tests.peers.environments import environment, run_in
from tokenglass.text.messages import Message
from tokenglass.text.prompt import chat_prompt
from tokenglass.text.template import ChatTemplate, TemplateRefusal, Variables, special_tokens

MOMENT = "2026-03-04T05:06:07"
SYSTEM = ("system", "Answer in one sentence.")
QUESTION = ("user", ' Is <b>"é" & 你好</b> a word?\n')
TURNS = [QUESTION, ("assistant", "<think>\nHm.\n</think>\n\nNo. "), ("user", "Why?"), ("assistant", "It is two.")]
PLAIN = {"plain": [QUESTION], "multi-turn": [*TURNS, ("user", "Thanks")]}
CHATS = {
    **PLAIN,
    **{f"{name}, system": [SYSTEM, *chat] for name, chat in PLAIN.items()},
    **{f"{name}, system, joined": [("user", f"{SYSTEM[1]}\n\n{QUESTION[1]}"), *c[1:]] for name, c in PLAIN.items()},
    "long": [*TURNS * 50, ("user", "A long file. " * 10_000)],
}


@pytest.fixture(scope="module")
def templates(checkpoint):
    (folder,) = environment("trl", "--no-deps").parents[1].rglob("trl/chat_templates")
    return folder, {
        file.stem: ChatTemplate(file.read_text(encoding="utf-8"), special_tokens(checkpoint))
        for file in folder.glob("*.jinja")
    }


@pytest.fixture(scope="module")
def expected(templates, checkpoint, tmp_path_factory):
    chats = tmp_path_factory.mktemp("templates") / "chats.json"
    written = {name: [{"role": role, "content": text} for role, text in chat] for name, chat in CHATS.items()}
    chats.write_text(json.dumps(written), encoding="utf-8")
    script = Path(__file__).with_name("transformers_templates.py")
    return json.loads(run_in("transformers", script, checkpoint, templates[0], chats, MOMENT))


@pytest.mark.parametrize("chat", [name for name in CHATS if "joined" not in name])
def test_every_template_renders_as_in_transformers(templates, expected, tokenizer, chat):
    variables = Variables(now=datetime.fromisoformat(MOMENT))
    messages = [Message(*message) for message in CHATS[chat]]

    def ours(template):
        try:
            if chat == "long":  # This one tries the budget.
                return template.render(messages, variables), False
            prompt = chat_prompt(tokenizer, template, messages, variables)
        except TemplateRefusal:
            return None, False
        return prompt.text, prompt.system_merged

    def theirs(texts):
        joined = texts.get(f"{chat}, joined")
        return (joined, True) if texts[chat] is None and joined is not None else (texts[chat], False)

    assert [name for name, template in templates[1].items() if ours(template) != theirs(expected[name])] == []
    assert sum(theirs(texts)[0] is not None for texts in expected.values()) > 190


def test_gemma_is_among_those_that_reject_a_system_message(expected):
    assert expected["gemma"]["plain, system"] is None
    assert SYSTEM[1] in expected["gemma"]["plain, system, joined"]
