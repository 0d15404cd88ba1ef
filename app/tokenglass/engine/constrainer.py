"""Applies a reply's constraints token by token: which tokens may come next, and how their scores are pushed."""

import re
from collections.abc import Sequence, Set
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tokenglass.engine.constraints import Constraints
from tokenglass.engine.grammar import Thinking, grammar_of, refusal
from tokenglass.engine.sampler import Limits
from tokenglass.errors import InputError
from tokenglass.text import reasoning, tool_calls
from tokenglass.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from llguidance import LLMatcher, LLTokenizer

# A grammar spells these out, so they count as text even where the tokenizer has them as control tokens.
_TAGS = (reasoning.OPENING, reasoning.CLOSING, tool_calls.OPENING, tool_calls.CLOSING)
_TAG = re.compile(f"({'|'.join(_TAGS)})")


class Vocabulary:
    """A model's `size` tokens, as llguidance needs them. That is built on first use."""

    def __init__(self, tokenizer: Tokenizer, size: int, end_tokens: Set[int]) -> None:
        self.size, self._tokenizer, self._ends = size, tokenizer, sorted(token for token in end_tokens if token < size)

    def matcher(self, grammar: str) -> "LLMatcher":
        from llguidance import LLMatcher  # Launch does not wait for it.

        return LLMatcher(self._compiled, grammar, log_level=0)

    @cached_property
    def _compiled(self) -> "LLTokenizer":
        from llguidance import LLTokenizer, TokenizerWrapper

        if not self._ends:
            raise InputError("This model has no end token, so it could never finish a reply that has a schema.")
        wrapper = TokenizerWrapper(_Spelling(self._tokenizer, self.size, self._ends))
        return LLTokenizer(wrapper, eos_token=self._ends, slices=[])


class _Spelling:
    """What `llguidance.TokenizerWrapper` reads. The `special_token_ids` never stand for text."""

    def __init__(self, tokenizer: Tokenizer, size: int, ends: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self.eos_token_id, self.bos_token_id = ends[0], None
        self.tokens = tokenizer.pieces(range(size))
        controls = (token for name, token in tokenizer.controls.items() if name not in _TAGS)
        self.special_token_ids = sorted({*controls, *ends})

    def __call__(self, text: bytes) -> list[int]:
        """The usual tokens of a text that the grammar dictates, such as a key's name."""
        tokenizer = self._tokenizer
        if tokenizer.spaces_stretches:  # It would put a space first, so the text goes after a character of its own.
            return tokenizer.encode("\0" + text.decode())[len(tokenizer.encode("\0")) :]
        parts = _TAG.split(text.decode())
        return tokenizer.encode_parts([tokenizer.controls.get(part, part) if part in _TAGS else part for part in parts])


class Constrainer:
    """Follows one reply, starting after its `given` tokens.

    If the user forces a token that the grammar rules out, the grammar no longer holds for the rest of the reply.
    """

    def __init__(
        self, constraints: Constraints, vocabulary: Vocabulary, thinking: Thinking, given: Sequence[int] = ()
    ) -> None:
        self._constraints, self._size = constraints, vocabulary.size
        self._matcher = vocabulary.matcher(grammar_of(constraints, thinking)) if constraints.has_grammar else None
        self._bias = {token: bias for token, bias in constraints.logit_bias if token < self._size}
        self._seen = set[int]()
        for token in given:
            self.add(token)

    def limits(self) -> Limits:
        """For the next token."""
        if not self._matcher:
            return Limits(dict(self._bias))
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        if self._matcher.is_error():
            raise refusal(self._matcher.get_error())
        return Limits(dict(self._bias), np.unpackbits(bits, count=self._size, bitorder="little").view(np.bool_))

    def add(self, token: int) -> None:
        constraints = self._constraints
        if penalty := constraints.frequency_penalty + constraints.presence_penalty * (token not in self._seen):
            self._bias[token] = self._bias.get(token, 0) - penalty
        self._seen.add(token)
        if self._matcher and not self._matcher.is_error() and not self._matcher.try_consume_tokens([token]):
            self._matcher = None
