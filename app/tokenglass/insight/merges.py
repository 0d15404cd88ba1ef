"""Replays how a byte-pair encoding (BPE) tokenizer builds its tokens, one merge at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.insight.vocabulary import per_tokenizer
from tokenglass.text.tokenizer import Tokenizer

# Every step lists all its pieces, so a replay grows with the square of its length.
MAX_PIECES = 1000

_BYTE_TOKEN = re.compile(r"<0x[0-9A-Fa-f]{2}>")
_NO_RULE = 2**62


@dataclass(frozen=True)
class Merge:
    """One step of byte-pair encoding.

    `parts`, from `index` on, become `piece`.

    `rank` is the rule's place in the order that it was learned in, from 0. It is None where the tokenizer found a whole
    word in its vocabulary that no rule builds.
    """

    index: int
    parts: tuple[bytes, ...]
    piece: bytes
    rank: int | None


@dataclass(frozen=True)
class MergeTrace:
    """How a text's tokens were built.

    `merges` lead from the pieces in `start` to the tokens `ids`. The tokenizer has `rules` rules in all.
    """

    start: tuple[bytes, ...]
    merges: tuple[Merge, ...]
    ids: tuple[int, ...]
    rules: int

    def steps(self) -> Iterator[tuple[bytes, ...]]:
        """The pieces at the start, and after each merge."""
        pieces = list(self.start)
        yield self.start
        for merge in self.merges:
            pieces[merge.index : merge.index + len(merge.parts)] = [merge.piece]
            yield tuple(pieces)


def trace_merges(tokenizer: Tokenizer, ids: Sequence[int], limit: int = MAX_PIECES) -> MergeTrace:
    """How `ids`, which the tokenizer made from some text, were built.

    No merge ever crossed the edge of a finished token. So the rules, applied from the lowest rank up within those
    edges, repeat what the tokenizer did, however it normalised the text and cut it into words beforehand.
    """
    rules = _rules(tokenizer)
    if not ids:
        raise InputError("There is nothing to merge. Give a word.")
    owners: list[int] = []
    symbols: list[int] = []
    for owner, token in enumerate(ids):
        parts = [token] if tokenizer.is_added(token) else rules.letters(token)
        symbols += parts
        owners += [owner] * len(parts)
        if len(symbols) > limit:
            raise InputError(f"This text is too long to replay. Use a word or a few, up to {limit:,} bytes.")
    start = tokenizer.pieces(symbols)
    merges: list[Merge] = []

    def rank_at(index: int) -> int:
        joinable = owners[index] == owners[index + 1]
        return rules.ranks.get((symbols[index], symbols[index + 1]), _NO_RULE) if joinable else _NO_RULE

    def join(index: int, count: int, token: int, rank: int | None) -> None:
        merges.append(Merge(index, tokenizer.pieces(symbols[index : index + count]), tokenizer.piece(token), rank))
        symbols[index : index + count] = [token]
        del owners[index + 1 : index + count]

    ranks = [rank_at(index) for index in range(len(symbols) - 1)]
    while (rank := min(ranks, default=_NO_RULE)) != _NO_RULE:
        index = ranks.index(rank)
        join(index, 2, rules.results[rank], rank)
        del ranks[index]
        for beside in range(max(index - 1, 0), min(index + 1, len(ranks))):
            ranks[beside] = rank_at(beside)
    for owner, token in enumerate(ids):
        if (count := owners.count(owner)) > 1:
            join(owners.index(owner), count, token, None)
    return MergeTrace(start, tuple(merges), tuple(symbols), len(rules.results))


class _MergeTable:
    """A tokenizer's merge table.

    `ranks` gives the rank of a pair of tokens, and `results` the token that each rank makes.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        model = read_json_object(tokenizer.path)["model"]
        kind = model.get("type", "BPE" if "merges" in model else "another method")
        if kind != "BPE":
            raise InputError(
                f"This model's tokenizer uses {kind}, not byte-pair encoding (BPE), so it has no merges to replay."
            )
        self._ids: dict[str, int] = model["vocab"]
        self._written = {token: written for written, token in self._ids.items()}
        self._prefix: str = model.get("continuing_subword_prefix") or ""
        self._suffix: str = model.get("end_of_word_suffix") or ""
        self._unknown = model.get("unk_token")
        self.ranks: dict[tuple[int, int], int] = {}
        self.results: list[int] = []
        for rank, rule in enumerate(model["merges"]):
            left, right = rule.split(" ") if isinstance(rule, str) else rule
            self.ranks[self._ids[left], self._ids[right]] = rank
            self.results.append(self._ids[left + right.removeprefix(self._prefix)])

    def letters(self, token: int) -> list[int]:
        """The tokens of one character that this token starts as. A byte-level tokenizer's characters are bytes."""
        written = self._written.get(token, "")
        bare = written.removeprefix(self._prefix).removesuffix(self._suffix)
        if len(bare) < 2 or written == self._unknown or _BYTE_TOKEN.fullmatch(written):
            return [token]
        letters = [self._prefix + letter for letter in bare]
        if not written.startswith(self._prefix):
            letters[0] = bare[0]
        if written.endswith(self._suffix):
            letters[-1] += self._suffix
        return [self._ids[letter] for letter in letters] if all(map(self._ids.__contains__, letters)) else [token]


_rules = per_tokenizer(_MergeTable)
