"""Keeps a table that is made from a tokenizer for as long as that tokenizer lives, and no longer."""

from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from tokenglass.text.tokenizer import Tokenizer

T = TypeVar("T")


def per_tokenizer(make: Callable[[Tokenizer], T]) -> Callable[[Tokenizer], T]:
    made: WeakKeyDictionary[Tokenizer, T] = WeakKeyDictionary()

    def get(tokenizer: Tokenizer) -> T:
        if tokenizer not in made:
            made[tokenizer] = make(tokenizer)
        return made[tokenizer]

    return get
