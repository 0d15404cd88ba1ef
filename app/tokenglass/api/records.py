"""What the API returns. Fields are named as in the commands' JSON. Positions, layers and heads count from 0."""

import reprlib
from dataclasses import dataclass, field, fields

import numpy as np
from numpy.typing import NDArray


class _Brief(reprlib.Repr):
    """Writes a value for a notebook: few digits, the start of a long list, and only the shape of an array."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlist, self.maxtuple, self.maxstring, self.maxother = 8, 3, 80, 300

    def repr_float(self, value: float, level: int) -> str:
        return f"{value:.4g}"

    def repr_ndarray(self, value: NDArray[np.generic], level: int) -> str:
        return f"<{value.dtype} array {list(value.shape)}>"


@dataclass(frozen=True, repr=False, eq=False)
class _Record:
    def __repr__(self) -> str:
        shown = (f"{field.name}={_Brief().repr(getattr(self, field.name))}" for field in fields(self) if field.repr)
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class Candidate(_Record):
    """A token that could have come next. `p_model` is the softmax of the logits; `p_sampled` is after the sampler."""

    id: int
    text: str
    p_model: float
    p_sampled: float


@dataclass(frozen=True, repr=False)
class Token(_Record):
    """One token of a reply. `text` is what it adds: nothing for an end token or half a character.

    `entropy` is the model's, in bits. `kept` counts the tokens that the sampler left, and `top` has the likeliest.
    """

    id: int
    text: str
    p_model: float
    p_sampled: float
    entropy: float
    kept: int
    top: tuple[Candidate, ...] = field(repr=False)


@dataclass(frozen=True, repr=False)
class Passage(_Record):
    """A stretch of an attached file that the model reads. `page` counts from 1, and is None if there are no pages."""

    file: str
    page: int | None
    text: str


@dataclass(frozen=True, repr=False)
class Prompt(_Record):
    """What the model reads, after the template. The oldest `dropped_messages` were left out to fit the context."""

    text: str
    ids: list[int]
    dropped_messages: int
    passages: list[Passage] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Tokens(_Record):
    """A text's token IDs and their pieces. A byte that is no whole character is written as `\\xF0`."""

    ids: list[int]
    pieces: list[str]


@dataclass(frozen=True, repr=False, eq=False)
class Scores(_Record):
    """How likely the model finds each token of a text, and the whole in nats.

    `p_model` and `rank` are `[tokens]`. Nothing predicts the first token, so it has NaN and 0. `logits`, if they were
    asked for, are those after each token: `[tokens, vocabulary]`.
    """

    ids: list[int]
    p_model: NDArray[np.float64]
    rank: NDArray[np.int64]
    log_p: float
    logits: NDArray[np.float32] | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Attention(_Record):
    """Where the token at `position` looks. `weights` is `[layers, heads, position + 1]`, and each row adds up to 1."""

    ids: list[int]
    position: int
    weights: NDArray[np.float32]


@dataclass(frozen=True, repr=False, eq=False)
class Heads(_Record):
    """Each head's mean attention weights on the probe `ids`, which has the same random tokens twice.

    `previous` is the weight on the token just before, `induction` that on the token which followed this one the first
    time, and `sink` that on the first token. Each is `[layers, heads]`, from 0 to 1.
    """

    ids: list[int] = field(repr=False)
    previous: NDArray[np.float32]
    induction: NDArray[np.float32]
    sink: NDArray[np.float32]


@dataclass(frozen=True, repr=False)
class Prediction(_Record):
    """A token and its probability, were the model to stop after some layer."""

    id: int
    text: str
    p: float


@dataclass(frozen=True, repr=False)
class FinalToken(_Record):
    """The token that the last layer finds likeliest, with its rank (from 1) and probability after an earlier one."""

    id: int
    rank: int
    p: float


@dataclass(frozen=True, repr=False)
class Movement(_Record):
    """How far each part of a layer moved the residual stream."""

    attention: float
    feed_forward: float


@dataclass(frozen=True, repr=False)
class Layer(_Record):
    """What the lens shows after one layer. `length` is that of the residual stream there."""

    top: tuple[Prediction, ...]
    final: FinalToken
    moved: Movement
    length: float


@dataclass(frozen=True, repr=False, eq=False)
class Layers(_Record):
    """One position's way through the layers.

    `states` is its residual stream, `[1 + 2 * layers, hidden]`: as it enters, and after each attention and
    feed-forward part.
    """

    ids: list[int]
    position: int
    layers: tuple[Layer, ...] = field(repr=False)
    states: NDArray[np.float32]


@dataclass(frozen=True, repr=False)
class Neighbour(_Record):
    """A token, and the cosine between its embedding and the vector that was asked about."""

    id: int
    text: str
    cosine: float


@dataclass(frozen=True, repr=False, eq=False)
class Neighbours(_Record):
    """The tokens nearest to `vector`, in order. The expression's own tokens are `left_out` of them."""

    neighbours: tuple[Neighbour, ...]
    left_out: tuple[Neighbour, ...]
    vector: NDArray[np.float32]


@dataclass(frozen=True, repr=False)
class Merges(_Record):
    """How the tokenizer builds `ids`. `steps` has the pieces at the start and after each merge.

    `ranks` has each merge's place in the order that the rules were learned in, or None for a word found whole.
    """

    steps: list[list[str]]
    ranks: list[int | None]
    ids: list[int]


@dataclass(frozen=True, repr=False)
class Source(_Record):
    """`content[start:end]` of an earlier message. `effect` is the log-probability, less the same without it."""

    message: int
    start: int
    end: int
    text: str
    effect: float


@dataclass(frozen=True, repr=False)
class Sources(_Record):
    """The log-probability of the assistant's last message in nats, and the earlier parts in their order."""

    log_p: float
    parts: tuple[Source, ...]


@dataclass(frozen=True, repr=False, eq=False)
class Contributions(_Record):
    """A token's logit, less the mean logit or a rival's, and the shares that add up to it.

    `heads` is `[layers, heads]` and `feed_forward` `[layers]`. `biases` is what belongs to no part: biases, any
    steering, and in a quantised model the rounding of activations.
    """

    logit: float
    embedding: float
    heads: NDArray[np.float64]
    feed_forward: NDArray[np.float64]
    biases: float


@dataclass(frozen=True, repr=False)
class Alternative(_Record):
    """One way for a text to go on. `p_model` has the probability of each of `ids`.

    A side branch has its first `shared` tokens in common with an earlier alternative.
    """

    text: str
    ids: list[int]
    p_model: list[float]
    shared: int
