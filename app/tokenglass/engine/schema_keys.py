"""Finds the slips in a JSON Schema that would silently leave a reply free, since a key that is unknown is ignored."""

import difflib
from collections.abc import Iterator
from typing import Any

from tokenglass.errors import InputError

_RULES = """
    type enum const $ref allOf anyOf oneOf not if then else format pattern minLength maxLength minimum maximum
    exclusiveMinimum exclusiveMaximum multipleOf items prefixItems additionalItems unevaluatedItems contains minContains
    maxContains minItems maxItems uniqueItems properties patternProperties additionalProperties unevaluatedProperties
    propertyNames required minProperties maxProperties dependencies dependentRequired dependentSchemas
"""
_KEYWORDS = {word.casefold(): word for word in _RULES.split()}
_NOTES = {"title", "description", "default", "examples"}
_ONE_OR_LIST = ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf")
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_ALIKE = 0.85


def check_keys(schema: dict[str, Any]) -> None:
    """Other unknown keys pass, because many programs add their own."""
    unknown = [key for key in schema if key not in _NOTES and not key.startswith(("$", "x-"))]
    for key in dict.fromkeys(key for part in _parts(schema) for key in part):
        close = difflib.get_close_matches(key[:40].casefold(), _KEYWORDS, 1, _ALIKE)
        if close and (meant := _KEYWORDS[close[0]]) != key and not key.startswith("x-"):
            raise InputError(f"The schema has the key {key[:40]!r}, which would be ignored. The nearest is {meant!r}.")
    if unknown and schema.keys().isdisjoint(_KEYWORDS.values()):
        raise InputError(
            f"The schema would allow anything, since {unknown[0][:40]!r} is no keyword of JSON Schema. "
            'Write it as {"type": "object", "properties": {"name": {"type": "string"}}}.'
        )


def _parts(schema: Any) -> Iterator[dict[str, Any]]:
    """The schema and those inside it."""
    if isinstance(schema, dict):
        yield schema
        named = (schema[key].values() for key in _BY_NAME if isinstance(schema.get(key), dict))
        listed = (one if isinstance(one := schema.get(key), list) else [one] for key in _ONE_OR_LIST)
        for parts in (*named, *listed):
            for part in parts:
                yield from _parts(part)
