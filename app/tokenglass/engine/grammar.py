"""Turns a schema and tools into a grammar for llguidance. It is all text, so it suits any tokenizer."""

import json
import re
from typing import Any, Literal

from tokenglass.engine.constraints import Constraints
from tokenglass.engine.schema_keys import check_keys
from tokenglass.errors import InputError
from tokenglass.files import parse_json
from tokenglass.text import reasoning, tool_calls
from tokenglass.text.tokenizer import well_formed
from tokenglass.validation import convert

Thinking = Literal["no", "may", "begun"]
"""Whether reasoning comes before the answer: not at all, if the model opens it, or since the prompt has opened it."""

# With unbounded white space, a model that dislikes the schema can write blanks until the context is full.
_LAYOUT = {"whitespace_pattern": r"\x20|\n[\x20\t]{0,24}"}
_ANY_TEXT = r"/(.|\n)*/"


def grammar_of(constraints: Constraints, thinking: Thinking = "no") -> str:
    """In llguidance's dialect of Lark. A `lazy` rule ends at its first match."""
    rules = {"TEXT": _ANY_TEXT, "GAP": r"/[\x20\n]{1,4}/"}
    if constraints.tools and not (constraints.must_call or constraints.schema) and thinking == "no":
        thinking = "may"  # Free text can open reasoning on any model, and a call in there would be lost.
    answers = []
    if constraints.schema and not constraints.must_call:
        answers.append("answer")
        rules["answer"] = _json_rule(parse_json(constraints.schema, "The schema"))
    if constraints.tools:
        answers += _tool_rules(constraints, rules)
    answer = f"({' | '.join(answers)})"
    rules["THINK"] = f"GAP? {_literal(reasoning.OPENING)}"
    rules["thought[lazy]"] = f"TEXT {_literal(reasoning.CLOSING)}"
    rules["start"] = {
        "no": answer,
        "may": f"(THINK thought GAP?)? {answer}",
        "begun": f"thought GAP? {answer}",
    }[thinking]
    return "\n".join(f"{name}: {rule}" for name, rule in rules.items())


def _tool_rules(constraints: Constraints, rules: dict[str, str]) -> list[str]:
    """Adds the rules for calls, and gives the forms that the whole answer can take."""
    calls = []
    for index, definition in enumerate(constraints.tools):
        function = convert(parse_json(definition, "A tool"), dict[str, Any]).get("function", {})
        if not constraints.callable or function["name"] in constraints.callable:
            parameters = function.get("parameters") or {"additionalProperties": False}
            rules[f"arguments{index}"] = _json_rule({"type": "object"} | parameters)
            calls.append(f"{_literal(tool_calls.head(function['name']))} arguments{index}")
    opening = _literal(tool_calls.OPENING)
    rules["call"] = f"({' | '.join(calls)}) {_literal(tool_calls.TAIL)}"
    more = "" if constraints.one_call else f' ("\\n" {opening} call)*'
    if constraints.must_call or constraints.schema:
        return [f"{opening} call{more}"]
    rules["PROSE"] = f"TEXT & ~(/\\s*/ {_literal(reasoning.OPENING)} TEXT)"
    rules["preamble[lazy]"] = f"PROSE {opening}"
    return ["PROSE", f"preamble call{more}"]


def schema_text(schema: Any) -> str:
    """A parsed JSON Schema as `Constraints` holds it. The wrapper that OpenAI's API puts around one is taken off."""
    if isinstance(schema, dict) and schema.get("type") == "json_schema":
        schema = schema.get("json_schema", schema)
    if isinstance(schema, dict) and "schema" in schema and not schema.keys() & {"properties", "$ref"}:
        schema = schema["schema"]
    if not isinstance(schema, dict):
        raise InputError('The schema must be a JSON object, such as {"type": "object"}.')
    try:
        return well_formed(json.dumps(schema, ensure_ascii=False, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The schema is not JSON: {error}.") from error


def check_grammar(constraints: Constraints) -> None:
    """Refuse a schema that cannot be enforced in full. It needs no model, and takes up to a second."""
    if constraints.schema:
        check_keys(convert(parse_json(constraints.schema, "The schema"), dict[str, Any], "The schema"))
    if constraints.has_grammar:
        from llguidance import LLMatcher  # Launch does not wait for it.

        failed, messages = LLMatcher.validate_grammar_with_warnings(grammar_of(constraints))
        if failed:
            raise refusal(messages[0])


def refusal(message: str) -> InputError:
    """llguidance's complaint, without its excerpt of a grammar that the user never wrote."""
    cause = re.sub(r"^at \d+\(\d+\): (failed to compile JSON schema: )?", "", message.partition("\n")[0])
    if cause.startswith("regex parse error"):
        cause = "a pattern is malformed, or looks ahead or behind"
    if cause.startswith("oneOf"):
        cause = "the choices of a oneOf overlap. Use anyOf"
    return InputError(f"The schema cannot be enforced: {cause[:300].removesuffix('.')}.")


def _json_rule(schema: Any) -> str:
    # The schema's own "x-guidance" is replaced, since it could have keywords ignored.
    text = json.dumps(convert(schema, dict[str, Any], "The schema") | {"x-guidance": _LAYOUT})
    return f"%json {json.dumps(json.loads(text, parse_float=_plainest))}"


def _plainest(digits: str) -> float:
    """To JSON Schema, a length of 12.0 is 12. llguidance would refuse it."""
    return int(number) if (number := float(digits)).is_integer() and abs(number) < 2**53 else number


def _literal(text: str) -> str:
    return json.dumps(text)
