from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from msgspec import Meta, Struct

from tokenglass.errors import InputError
from tokenglass.validation import Fault, check, convert, inside, whole


@dataclass
class Part:
    size: Annotated[int, Meta(ge=1, le=5000)]
    name: str = "unnamed"

    def __post_init__(self):
        if self.size == 13:
            raise InputError("13 is not sold.")


class Order(Struct):
    buyer: str | None
    parts: list[Part] = []
    share: Annotated[float, Meta(ge=0, le=1)] = 1.0
    speed: Literal["slow", "fast"] = "slow"
    span: tuple[int, int] | None = None
    code: Annotated[str, Meta(pattern="^[A-Z]", description="a code in capitals")] = "A"
    stock: dict[str, int] = {}


def test_json_that_another_program_saved_again_is_read():
    value = {"buyer": None, "parts": [{"size": 3.0, "name": None}], "share": 0, "span": [1.0, 2], "note": 1}
    order = convert(value, Order)
    assert order == Order(None, [Part(3)], 0.0, span=(1, 2))
    assert (type(order.parts[0].size), type(order.share)) == (int, float)
    assert value["parts"] == [{"size": 3.0, "name": None}]


def test_a_lone_surrogate_stays_in_text_and_is_harmless_in_an_unknown_key():
    assert convert({"buyer": "\ud800", "\udc00": 1}, Order) == Order("\ud800")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"buyer": 1}, "buyer must be text, not 1."),
        ({"parts": [{"size": 1}, {}]}, "parts[1].size is missing."),
        ({"parts": [{"size": None}]}, "parts[0].size must be a whole number from 1 to 5,000, not null."),
        ({"parts": [{"size": "\ud800"}]}, r"parts[0].size must be a whole number from 1 to 5,000, not '\ud800'."),
        ({"parts": [7]}, "parts[0] must be an object, not 7."),
        ({"share": True}, "share must be a number from 0 to 1, not True."),
        ({"share": float("nan")}, "share must be a number from 0 to 1, not nan."),
        ({"speed": "at `$.share`"}, "speed must be one of fast, slow, not 'at `$.share`'."),
        ({"span": [1]}, "span must be a list of 2 items, not [1]."),
        ({"span": [1, 9e18]}, "span[1] must be a whole number, not 9e+18."),
        ({"code": "a"}, "code must be a code in capitals, not 'a'."),
        ({"stock": {"a": []}}, "stock must be a JSON object in which each value is a whole number, not {'a': []}."),
    ],
)
def test_a_fault_names_its_place_what_is_wanted_and_the_value(change, message):
    with pytest.raises(Fault) as refusal:
        convert({"buyer": "Zoë"} | change, Order, "orders", 2)
    assert str(refusal.value) == f"orders[2].{message}"


@pytest.mark.parametrize(("size", "words"), [(0, r"\.size must be"), (13, r" is wrong: 13 is not sold\.$")])
def test_errors_are_placed_inside_the_part_that_was_being_read(size, words):
    with pytest.raises(Fault, match=rf"^parts\[4\]{words}"), inside("parts"), inside(4):
        convert({"size": size}, Part)


@pytest.mark.parametrize("value", [3.0, True, 10, "\ud800"], ids=ascii)
def test_a_check_takes_a_value_as_it_stands(value):
    check(3, whole(0, 9), "seed")
    with pytest.raises(InputError, match=r"^seed must be a whole number from 0 to 9, not "):
        check(value, whole(0, 9), "seed")
