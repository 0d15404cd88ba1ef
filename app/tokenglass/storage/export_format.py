"""The declared shape of a chat's JSON export. docs/formats.md describes it, and `export.py` writes it.

The long lists hold `Any`. Their items are converted one at a time, so that other threads run in between.
"""

import math
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from tokenglass.chat.turn import MAX_COUNT
from tokenglass.engine.generation import Reason
from tokenglass.engine.kernels.choice import STOCK
from tokenglass.engine.sampler import MAX_SEED, Cut, Sampling
from tokenglass.text.prompt import Segment

LARGEST = 2**31 - 1

Id = Annotated[
    str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z", description="an ID of up to 64 letters and digits")
]
Line = Annotated[str, Meta(max_length=32_767)]  # What a one-line field holds in Qt.
Content = Annotated[str | list[Any], Meta(description="text")]
Time = Annotated[float, Meta(ge=0, le=32_503_680_000)]  # The year 3000, past which Windows cannot show a date.
Size = Annotated[int, Meta(ge=1, le=LARGEST)]
Timing = Annotated[float, Meta(ge=0, le=1e12)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Logit = Annotated[float, Meta(ge=-3.5e38, le=3.5e38)] | Literal["-inf"]  # What float32 holds. JSON has no infinity.
Piece = str | list[Annotated[int, Meta(ge=0, le=255)]]  # A list of bytes, if they are not whole characters.


class Label(Struct):
    """What every version of the format has."""

    format: Literal["tokenglass-chat"]
    version: Size


class Chat(Struct):
    id: Id
    created: Time
    updated: Time
    raw: bool
    messages: list[Any]
    title: Line = ""
    settings: dict[str, Any] = {}
    draft: Content = ""
    draft_attachments: list[Any] = []
    shown: str | None = None


class Model(Struct):
    name: Line
    title: Line
    precision: Line
    device: Line
    context: Size
    weights: Line = ""
    kernels: Line = STOCK


class Options(Struct):
    """What an export must have of `ReplyOptions`. Its other fields are read as that class declares them."""

    seed: Annotated[int, Meta(ge=0, le=MAX_SEED)]
    ignore_eos: bool
    listed: Annotated[int, Meta(ge=0, le=MAX_COUNT)]
    max_tokens: Annotated[int, Meta(ge=1, le=MAX_COUNT)] | None = None
    draft: bool = False


class Ending(Struct):
    """What an export must have of `turn.Ending`. Its other fields are read as that class declares them."""

    reason: Reason
    first_token_seconds: Timing
    tokens_per_second: Timing


class Begun(Struct):
    stepped: list[Annotated[tuple[int, int], Meta(description="a pair of positions")]]
    reused: int


class Prompt(Struct):
    segments: list[Segment]
    ids: tuple[int, ...]
    pieces: list[Piece]
    system_merged: bool
    dropped: Annotated[int, Meta(ge=0, le=LARGEST)]
    left_out: tuple[str, ...] = ()
    reading: dict[str, Any] = {}


class Candidate(Struct):
    id: int
    piece: Piece
    rank: int
    logit: Logit
    p_model: Probability
    p_sampled: Probability


class RuledOut(Struct):
    count: Annotated[int, Meta(ge=0, le=LARGEST)]
    p_model: Probability
    listed: tuple[int, ...]


class Token(Candidate):
    text: str
    forced: bool
    entropy: Annotated[float, Meta(ge=0, le=math.log2(LARGEST))]
    kept: int
    vocabulary: Size
    sampling: Sampling
    top: list[Candidate]
    cut: Cut | None = None
    ruled_out: RuledOut | None = None


class Reply(Struct):
    model: Model
    options: dict[str, Any]
    inherited: int
    prompt: Prompt
    tokens: list[Any]
    begun: Begun | None = None
    ending: dict[str, Any] | None = None
    reasoning_seconds: Annotated[float, Meta(ge=0, le=1e12)] | None = None
    changes: list[dict[str, Any]] = []


class Message(Struct):
    id: Id
    parent: Annotated[str | None, Meta(description="null or the ID of a message")]
    role: str
    content: Content
    created: Time
    shown: str | None = None
    attachments: list[Any] = []
    reply: Reply | None = None
