"""Lends the model to a panel, without disturbing the chat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tokenglass.engine.decoder import Decoder, Logits
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError, TokenglassError
from tokenglass.model.changes import Changes
from tokenglass.model.loaded import Model
from tokenglass.progress import Report, unreported


class ModelBusy(TokenglassError):
    """The query needs the chat's cache, which a running reply is using."""


@dataclass(frozen=True)
class ModelAccess:
    """Runs a panel's queries on the model without disturbing the chat's cache. If it is `idle`, no reply is running."""

    model: Model
    interrupt: Interrupt
    report: Report = unreported
    idle: bool = True

    def under(self, changes: Changes) -> "ModelAccess":
        """The same access to the model with `changes`."""
        return replace(self, model=self.model.under(changes, self.interrupt))

    def aside(self, ids: Sequence[int], room: int = 0) -> Decoder:
        """A new cache for `ids` and `room` more tokens. It starts with a copy of what the chat's holds of them."""
        chat = self.model.decoder
        if len(ids) >= chat.context:
            raise InputError(
                f"This takes {len(ids):,} tokens of context, and the model now runs with {chat.context:,}. "
                "Choose an earlier token, or a longer context."
            )
        decoder = chat.twin(min(len(ids) + room + 1, chat.context))
        for lender in (chat, chat.scratch):
            decoder.borrow(lender, ids)
        return decoder

    def reading(self, ids: Sequence[int]) -> Decoder:
        """A decoder whose cache starts with `ids`, only to look at. Unlike `holding`, it never rewrites the chat's."""
        if self.model.decoder.holds(ids):
            return self.model.decoder
        if len(ids) < self.model.decoder.scratch.context:
            return self.scratch(ids)
        decoder = self.aside(ids)
        decoder.prefill(ids, self.interrupt, self.report)
        return decoder

    def holding(self, ids: Sequence[int]) -> Decoder:
        """A decoder whose cache starts with `ids`. The chat's is rewritten only for a long context that it lacks."""
        chat = self.model.decoder
        if chat.holds(ids):
            return chat
        # A reply's last token is not cached yet. Reading it now gives the row that the next prompt would.
        only_last_missing = self.idle and len(ids) > 1 and chat.ids == list(ids[:-1])
        if len(ids) < chat.scratch.context and not only_last_missing:
            return self.scratch(ids)
        if not self.idle:
            raise ModelBusy("This will be computed when the running reply ends.")
        chat.prefill(ids, self.interrupt, self.report)
        return chat

    def check_fits(self, ids: Sequence[int]) -> None:
        if len(ids) > (context := self.model.decoder.context):
            raise InputError(
                f"The text is too long: {len(ids):,} tokens would be read, and this model's context holds "
                f"{context:,}. Shorten it."
            )

    def whole(self, ids: Sequence[int]) -> Decoder:
        """A new cache that holds a text of any length, up to the last position of the context."""
        self.check_fits(ids)
        context = self.model.decoder.context
        decoder = self.model.decoder.twin(min(len(ids) + 1, context))
        decoder.prefill(ids[: context - 1], self.interrupt, self.report)
        if len(ids) == context:  # A prompt must leave room for a reply, so the last place is reached by a step.
            decoder.step(ids[-1], self.interrupt)
        return decoder

    def logits_after(self, ids: Sequence[int]) -> Logits:
        """For text that is not the chat's."""
        return self.scratch(ids).logits_after(len(ids), self.interrupt)

    def scratch(self, ids: Sequence[int]) -> Decoder:
        """The small cache, starting with `ids`. For text that is not the chat's."""
        decoder = self.model.decoder.scratch
        if not ids:
            raise InputError("There are no tokens to read. Type some text.")
        if len(ids) >= decoder.context:
            raise InputError(f"This text has {len(ids):,} tokens, and the limit here is {decoder.context - 1:,}.")
        if not decoder.holds(ids):
            decoder.prefill(ids, self.interrupt, self.report)
        return decoder
