import json

import pytest

from tokenglass.errors import InputError
from tokenglass.text.budget import RunawayTemplate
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


def forever(body, start="'ab'"):
    return f"{{% set ns = namespace(x={start}) %}}{{% for i in range(99999) %}}{body}{{% endfor %}}{{{{ ns.x }}}}"


@pytest.mark.parametrize(
    "source",
    [
        forever("{% for j in range(99999) %}{% endfor %}"),
        forever("{% for j in range(99999) if false %}{% endfor %}"),
        "{% macro f(n) %}{{ f(n + 1) }}{% endmacro %}{{ f(0) }}",
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}",
        "{% for m in messages recursive %}{{ loop(messages) }}{% endfor %}",
        forever("{% set keys = dict.fromkeys(range(1000)) %}"),
        forever("x" * 1000),
        "{% set all %}" + forever("x" * 1000) + "{% endset %}",
        *(
            forever(f"{{% set ns.x = {doubled} %}}")
            for doubled in ("ns.x + ns.x", "ns.x ~ ns.x", "[ns.x, ns.x]", "dict(a=ns.x, b=ns.x)", "{1: ns.x, 2: ns.x}")
        ),
        forever("{% set ns.x = ns.x * ns.x %}", 3),
        forever("{% set ns.x %}{{ ns.x }}{{ ns.x }}{% endset %}"),
        forever("{% set ns.x = ns.x | tojson %}"),
        *(
            f"{{% set big = 'a\\n' * 300000 %}}{{{{ {expression} }}}}"
            for expression in (
                "'a' * 10 ** 12",
                "10 ** 12 * [0]",
                "9 ** (9 ** 9)",
                "range(10 ** 12) | list",
                "'a' | center(10 ** 12)",
                "'a'.ljust(10 ** 12)",
                "big | indent(width=100000)",
                "big | replace('a', big)",
                "big.replace('', big)",
                "big | join(big)",
                "big.join(big)",
                "big | map('center', 100000) | list",
                "big | wordwrap(1, wrapstring=big)",
                "[1] | batch(10 ** 12, 0) | list",
                "[[1]] | tojson(indent=10 ** 12)",
                "1 | round(10 ** 12, 'ceil')",
                "'%999999999999d' % 1",
                "'%999999999999d' is odd",
                "'%*d' | format(10 ** 12, 1)",
                "'{:{}}'.format(1, 10 ** 12)",
            )
        ),
    ],
    ids=lambda source: source[-70:],
)
def test_a_template_that_loops_or_grows_without_end_is_stopped(source):
    with pytest.raises(RunawayTemplate, match="without end"):
        ChatTemplate(source, {}).render(MESSAGES)


def test_the_budget_grows_with_the_chat():
    source = "{% set ns = namespace(x='') %}{% for m in messages %}{% set ns.x = ns.x + m.content | trim %}{% endfor %}"
    chat = [Message("user", "word " * 600)] * 1000
    assert len(ChatTemplate(source + "{{ ns.x }}", {}).render(chat)) == 2999 * 1000


def test_a_template_that_is_nested_too_deeply_is_refused():
    with pytest.raises(InputError, match="nested too deeply"):
        ChatTemplate("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", {})
