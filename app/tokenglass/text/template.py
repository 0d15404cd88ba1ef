"""The model's own Jinja chat template, rendered as transformers renders it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension
from jinja2.parser import Parser

from tokenglass.errors import InputError
from tokenglass.files import parse_json, read_json_object, read_unicode
from tokenglass.text import tool_calls
from tokenglass.text.budget import Budget, RunawayTemplate
from tokenglass.text.dates import english_strftime
from tokenglass.text.messages import Message
from tokenglass.text.sandbox import BudgetedEnvironment

_LONGEST_SOURCE = 2**18
_MARK = "tokenglass_mark"


class TemplateRefusal(InputError):
    """The template does not accept these messages."""


@dataclass(frozen=True)
class Variables:
    """What a template is told besides the messages.

    `think` is its `enable_thinking`; with None it decides itself. `tools` are definitions, each as JSON text.
    """

    think: bool | None = None
    now: datetime = field(default_factory=datetime.now)
    tools: tuple[str, ...] = ()


class ChatTemplate:
    """A model's chat template. `can_think` says whether it has a switch for thinking."""

    def __init__(self, source: str, special_tokens: dict[str, str]) -> None:
        self.source = source
        self.special_tokens = special_tokens
        self.can_think = re.search(r"\benable_thinking\b", source) is not None
        if len(source) > _LONGEST_SOURCE:
            raise InputError(f"The chat template has {len(source):,} characters, and the limit is {_LONGEST_SOURCE:,}.")
        environment = BudgetedEnvironment(
            {"tojson": _to_json},
            trim_blocks=True,
            lstrip_blocks=True,
            extensions=[_GenerationTag, "jinja2.ext.loopcontrols"],
        )
        try:
            self._template = environment.compile_budgeted(source)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"The chat template has an error on line {error.lineno}: {error.message}") from error
        except (RecursionError, SyntaxError, ValueError, MemoryError) as error:
            raise InputError("The chat template is nested too deeply or holds a number that is too long.") from error

    @cached_property
    def thinks_by_default(self) -> bool:
        hello, unset = [Message("user", "Hello")], Variables()
        try:
            return self.can_think and self.render(hello, unset) == self.render(hello, replace(unset, think=True))
        except InputError:
            return False

    @cached_property
    def takes_tools(self) -> bool:
        """Whether it shows the model its tools, and tells it to call them in the form of `tool_calls`."""
        function = {"name": _MARK, "description": "", "parameters": {"type": "object", "properties": {}}}
        tool = json.dumps({"type": "function", "function": function})
        text = self._tried([Message("user", "Hello")], Variables(tools=(tool,)))
        return _MARK in text and re.search(rf'{tool_calls.OPENING}\s*{{"name": .*"arguments": ', text) is not None

    @cached_property
    def takes_results(self) -> bool:
        """Whether it passes on a message with the role "tool"."""
        return _MARK in self._tried([Message("user", "Hello"), Message("assistant", "Hello"), Message("tool", _MARK)])

    def _tried(self, messages: Sequence[Message], given: Variables | None = None) -> str:
        try:
            return self.render(messages, given)
        except TemplateRefusal:
            return ""

    def render(self, messages: Sequence[Message], given: Variables | None = None) -> str:
        """The text that asks the model for the next reply."""
        given = given or Variables()
        texts = [*(message.content for message in messages), *given.tools]
        budget = Budget(len(texts), sum(map(len, texts)))
        variables: dict[str, Any] = {
            "messages": [{"role": message.role, "content": message.content} for message in messages],
            "add_generation_prompt": True,
            "tools": [parse_json(tool, "A tool") for tool in given.tools] or None,
            "documents": None,
            "raise_exception": _refuse,
            "strftime_now": lambda form: budget.charge(english_strftime(given.now, budget.charge(form, 256))),
        }
        if given.think is not None:
            variables["enable_thinking"] = given.think
        try:
            return BudgetedEnvironment.render(self._template, budget, variables | self.special_tokens)
        except RunawayTemplate:
            raise
        except RecursionError:
            budget.stop("it calls itself without end")
        except Exception as error:  # A template is a program: it can fail in any way that Python can.
            raise TemplateRefusal(f"The model's chat template refused these messages: {error}") from error


def read_template(folder: Path) -> ChatTemplate | None:
    """The folder's template, if it has one. chat_template.jinja wins over tokenizer_config.json."""
    config = read_json_object(folder / "tokenizer_config.json", optional=True)
    file = folder / "chat_template.jinja"
    source = read_unicode(file) if file.exists() else config.get("chat_template")
    if file.exists() and not str(source).strip():
        raise InputError(f"{file} is empty. Restore it, or delete it.")
    if isinstance(source, dict):
        source = source.get("default")
    if isinstance(source, list):
        source = next((t.get("template") for t in source if isinstance(t, dict) and t.get("name") == "default"), None)
    return ChatTemplate(source, special_tokens(folder)) if isinstance(source, str) and source.strip() else None


def special_tokens(folder: Path) -> dict[str, str]:
    """The tokens that a template can name, such as `eos_token`."""
    tokens = {}
    for name in ("special_tokens_map.json", "tokenizer_config.json"):
        for key, value in read_json_object(folder / name, optional=True).items():
            content = value.get("content") if isinstance(value, dict) else value
            if key.endswith("_token") and isinstance(content, str):
                tokens[key] = content
    return tokens


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training. Here it only passes its body through."""

    tags = {"generation"}  # noqa: RUF012 - Jinja's own attribute

    def parse(self, parser: Parser) -> jinja2.nodes.Node:
        line = next(parser.stream).lineno
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes HTML and sorts keys, which models were not trained on."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
