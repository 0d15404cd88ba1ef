"""A reply as a stream of tokens."""

from collections.abc import Generator, Iterator
from typing import Self

from tokenglass.api import records
from tokenglass.api.attachments import prompt_record
from tokenglass.chat.turn import Ending, Event, Request, Step
from tokenglass.engine.records import TokenRecord
from tokenglass.text.pieces import piece_text


class Generation:
    """A reply, which is made as it is iterated over. Leaving the loop pauses it, and Ctrl+C stops it.

    `text` and `new_tokens` grow with it. `reason` is None until it has ended, and the two timings are 0.
    """

    def __init__(self, request: Request, device: str, events: Generator[Event, None, None]) -> None:
        prompt = request.prompt
        self.prompt = prompt_record(prompt)
        self.seed, self.device, self.prompt_tokens = request.options.seed, device, len(prompt.ids)
        self.text, self.new_tokens = "", 0
        self.reason: str | None = None
        self.first_token_seconds = self.tokens_per_second = 0.0
        self._events = events

    def __iter__(self) -> Iterator[records.Token]:
        return self

    def __next__(self) -> records.Token:
        try:
            for event in self._events:
                if isinstance(event, Step):
                    self.text, self.new_tokens = self.text + event.record.text, self.new_tokens + 1
                    return token_of(event.record)
                if isinstance(event, Ending):
                    self.reason = event.reason
                    self.first_token_seconds, self.tokens_per_second = (
                        event.first_token_seconds,
                        event.tokens_per_second,
                    )
        except BaseException:
            self.close()
            raise
        raise StopIteration

    def finish(self) -> Self:
        """Make the rest of the reply without looking at its tokens."""
        for _ in self:
            pass
        return self

    def close(self) -> None:
        """Stop the reply where it is."""
        self._events.close()
        self.reason = self.reason or "stopped"

    def __repr__(self) -> str:
        state = f"ended by {self.reason!r}" if self.reason else "unfinished (iterate over it, or call finish)"
        return f"<Generation of {self.new_tokens:,} tokens, {state}: {self.text!r}>"


def token_of(record: TokenRecord) -> records.Token:
    chosen, odds = record.chosen, record.odds
    top = tuple(records.Candidate(one.id, piece_text(one.piece), one.p_model, one.p_sampled) for one in odds.top)
    return records.Token(chosen.id, record.text, chosen.p_model, chosen.p_sampled, odds.entropy, odds.kept, top)
