"""Reads a raw text that may fill the model's context to the last position."""

from collections.abc import Sequence

from tokenglass.cli.output import ProgressLine, warn
from tokenglass.engine.decoder import Decoder
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError
from tokenglass.model.loaded import Model


def text_ids(model: Model, text: str) -> list[int]:
    ids = model.tokenizer.encode_raw(text)
    if not ids:
        raise InputError("The text has no tokens. Give some text.")
    warn(model.tokenizer.warning(text))
    return ids


def read_whole(decoder: Decoder, ids: Sequence[int]) -> None:
    if len(ids) > decoder.context:
        raise InputError(
            f"The text is too long: {len(ids):,} tokens would be read, and this model's context holds "
            f"{decoder.context:,}. Shorten it."
        )
    with ProgressLine() as progress:
        decoder.prefill(ids[: decoder.context - 1], Interrupt(), progress)
    if len(ids) == decoder.context:  # A prompt must leave room for a reply, so the last place is reached by a step.
        decoder.step(ids[-1], Interrupt())
