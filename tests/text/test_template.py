import json

import pytest

from tokenglass.errors import InputError
from tokenglass.text.messages import Message
from tokenglass.text.template import ChatTemplate, TemplateRefusal, read_template

MESSAGES = [Message("user", "<é>"), Message("assistant", "b")]
FEATURES = {
    "  {% if true %}\nx\n  {% endif %}\n": "x\n",
    "{% for m in messages %}{{ m.content }}{% break %}{% endfor %}": "<é>",
    "{% generation %}{{ messages[1].content }}{% endgeneration %}": "b",
    "{{ messages[0] | tojson }}": '{"role": "user", "content": "<é>"}',
    "{{ [1] | tojson(indent=1) }}": "[\n 1\n]",
    "{{ strftime_now('%Y') | length }}": "4",
    "{{ add_generation_prompt }} {{ tools }} {{ eos_token }}{{ undefined_name }}": "True None </s>",
}


@pytest.mark.parametrize(("source", "text"), FEATURES.items())
def test_templates_have_what_transformers_offers(source, text):
    assert ChatTemplate(source, {"eos_token": "</s>"}).render(MESSAGES) == text


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{{ 1 / 0 }}", "division"),
    ],
)
def test_a_template_that_fails_or_leaves_the_sandbox_is_refused(source, cause):
    with pytest.raises(TemplateRefusal, match=cause):
        ChatTemplate(source, {}).render(MESSAGES)


def test_a_syntax_error_gives_its_line():
    with pytest.raises(InputError, match="line 2"):
        ChatTemplate("a\n{% if %}", {})


def test_the_jinja_file_wins_over_the_default_of_a_named_list(tmp_path):
    assert read_template(tmp_path) is None
    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "listed{{ eos_token }}"}]
    config = {"chat_template": named, "eos_token": {"content": "</s>"}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config), encoding="utf-8")
    assert read_template(tmp_path).render(MESSAGES) == "listed</s>"
    (tmp_path / "chat_template.jinja").write_text("file{{ eos_token }}", encoding="utf-8")
    assert read_template(tmp_path).render(MESSAGES) == "file</s>"
