"""How a reply was made: its model, its prompt and a record of every token."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Self

from tokenglass.chat.turn import Begun, Ending, ReplyOptions, Request
from tokenglass.engine.records import TokenRecord
from tokenglass.model.changes import Changes, History, changes_at, followed_by
from tokenglass.model.loaded import ModelInfo
from tokenglass.text.alignment import Span
from tokenglass.text.prompt import Prompt
from tokenglass.text.reasoning import Reasoning, find_reasoning


@dataclass(eq=False)
class Reply:
    """The record of a model's message: who made it, from which prompt, and each token's odds.

    `ids` are the IDs of `records`, of which the first `inherited` were there before the latest run began.

    With no `ending` the reply is still running, or has failed, or its process died. The prompt and the records are
    unpacked on first use, so that a long chat opens quickly.
    """

    model: ModelInfo
    options: ReplyOptions
    unpack_prompt: Callable[[], Prompt]
    unpack_records: Callable[[], list[TokenRecord]]
    ids: list[int] = field(default_factory=list)
    inherited: int = 0
    begun: Begun | None = None
    ending: Ending | None = None
    reasoning_seconds: float | None = None
    """How long the model took over its reasoning, or None if that is not known."""
    changes: History = ()
    """How the model was changed, token by token. It is empty for a reply of the real model."""
    _spans: list[Span] = field(default_factory=list, init=False, repr=False)
    _forced: tuple[int, tuple[int, ...]] = field(default=(0, ()), init=False, repr=False)
    """How many tokens have been looked at, and the forced ones among them."""

    @classmethod
    def start(
        cls, model: ModelInfo, request: Request, inherited: Sequence[TokenRecord] = (), changes: History = ()
    ) -> Self:
        """`changes` are those under which the `inherited` tokens were made."""
        records = list(inherited)
        return cls(
            model,
            request.options,
            lambda: request.prompt,
            lambda: records,
            list(request.inherited),
            len(records),
            reasoning_seconds=0.0,
            changes=followed_by(changes, len(records), request.changes),
        )

    @cached_property
    def prompt(self) -> Prompt:
        return self.unpack_prompt()

    @cached_property
    def records(self) -> list[TokenRecord]:
        return self.unpack_records()

    @property
    def length(self) -> int:
        """The tokens of the prompt and the reply together. A position counts through both."""
        return len(self.prompt.ids) + len(self.ids)

    def reasoning(self, text: str) -> Reasoning | None:
        """Where the reasoning is in `text`, which is this reply's."""
        return find_reasoning(text, opened=self.prompt.opens_reasoning)

    def context(self, position: int) -> list[int]:
        """The token IDs before `position`."""
        return [*self.prompt.ids, *self.ids][:position]

    def changes_at(self, position: int) -> Changes:
        """The changes to the model that chose the token at `position`."""
        return changes_at(self.changes, position - len(self.prompt.ids))

    def note_changes(self, changes: Changes) -> None:
        """They are in force for the next token."""
        self.changes = followed_by(self.changes, len(self.ids), changes)

    def pieces(self) -> list[bytes]:
        return [*self.prompt.pieces, *(record.chosen.piece for record in self.records)]

    def record_at(self, position: int) -> TokenRecord | None:
        """None for a token of the prompt, which was given and not sampled, and past the end."""
        index = position - len(self.prompt.ids)
        return self.records[index] if 0 <= index < len(self.ids) else None

    def id_at(self, position: int) -> int:
        index = position - len(self.prompt.ids)
        return self.ids[index] if index >= 0 else self.prompt.ids[position]

    def piece_at(self, position: int) -> bytes:
        record = self.record_at(position)
        return record.chosen.piece if record else self.prompt.pieces[position]

    def spans(self) -> Sequence[Span]:
        """Each token's characters in the reply. A growing reply pays only for its new tokens."""
        done = len(self._spans)
        start = self._spans[-1][0] + len(self.records[done - 1].text) if done else 0
        self._spans += record_spans(self.records[done:], start)
        return self._spans

    def forced(self) -> list[int]:
        """The indices of the tokens that the user chose. A growing reply pays only for its new tokens."""
        (done, found), count = self._forced, len(self.records)
        found += tuple(index for index in range(done, count) if self.records[index].forced)
        self._forced = count, found
        return list(found)

    def by_uncertainty(self) -> list[int]:
        """The positions of the reply's tokens, starting where the model's entropy was highest."""
        order = sorted(range(len(self.records)), key=lambda index: -self.records[index].odds.entropy)
        return [len(self.prompt.ids) + index for index in order]


def record_spans(records: Sequence[TokenRecord], start: int = 0) -> list[Span]:
    """Each token's characters, counted from `start`. Half a character covers the character that it starts."""
    starts = accumulate((len(record.text) for record in records), initial=start)
    return [(at, at + (len(record.text) or 1)) for record, at in zip(records, starts, strict=False)]
