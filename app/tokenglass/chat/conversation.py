"""A conversation: what was asked, and each reply with its prompt and token records."""

from dataclasses import dataclass, field

from tokenglass.chat.turn import Ending
from tokenglass.engine.records import TokenRecord
from tokenglass.text.messages import Message
from tokenglass.text.prompt import Prompt


@dataclass(eq=False)
class Turn:
    """A message and its reply. The reply is running until it has an `ending` or a `failure`."""

    question: str
    prompt: Prompt
    records: list[TokenRecord] = field(default_factory=list)
    ending: Ending | None = None
    failure: str | None = None

    @property
    def running(self) -> bool:
        return self.ending is None and self.failure is None

    @property
    def text(self) -> str:
        return "".join(record.text for record in self.records)

    def context(self, index: int) -> list[int]:
        """The token IDs that the model had when it chose token `index` of the reply."""
        return [*self.prompt.ids, *(record.chosen.id for record in self.records[:index])]

    def reply(self) -> Message:
        """The reply as later prompts repeat it: with its own IDs, if they spell exactly its text."""
        spoken = self.records[:-1] if self.ending and self.ending.reason == "eos" else self.records
        exact = b"".join(record.chosen.piece for record in spoken) == self.text.encode()
        return Message("assistant", self.text, tuple(record.chosen.id for record in spoken) if exact else ())


@dataclass(eq=False)
class Conversation:
    turns: list[Turn] = field(default_factory=list)

    @property
    def dropped(self) -> int:
        """How many of the oldest messages no longer fit the context."""
        return self.turns[-1].prompt.dropped if self.turns else 0

    def messages(self, system: str, question: str) -> list[Message]:
        """What the template gets when `question` is asked next. With no system message it uses its own."""
        messages = [Message("system", system)] if system.strip() else []
        for turn in self.turns:
            messages += [Message("user", turn.question), turn.reply()]
        return [*messages, Message("user", question)]
