"""The settings of one chat. A preset is the same thing under a name."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from tokenglass.chat.turn import MAX_COUNT, ReplyOptions, check_whole
from tokenglass.engine.constraints import UNCONSTRAINED, Constraints, constraints_json
from tokenglass.engine.sampler import MAX_SEED, Sampling, new_seed
from tokenglass.text.messages import check_length
from tokenglass.validation import check, convert


@dataclass(frozen=True)
class ChatSettings:
    """A chat's system message, sampler, seed, length limit, thinking and constraints.

    With no system message the template uses its own, if it has one. With no seed each reply gets a new one. With no
    `think` the template decides whether the model reasons first. `read_whole` is how many tokens of documents are read
    whole, if that is not the usual number.
    """

    system: str = ""
    sampling: Sampling = field(default_factory=Sampling)
    seed: int | None = None
    max_tokens: int | None = None
    think: bool | None = None
    read_whole: int | None = None
    constraints: Constraints = UNCONSTRAINED

    def __post_init__(self) -> None:
        check(self.system, str, "The system message")
        check_length(len(self.system), "The system message")
        check_whole("seed", self.seed, 0, MAX_SEED)
        check_whole("max-tokens", self.max_tokens, 1, MAX_COUNT)
        check_whole("read-whole", self.read_whole, 1, MAX_COUNT)

    def reply_options(self) -> ReplyOptions:
        seed = new_seed() if self.seed is None else self.seed
        return ReplyOptions(seed, self.max_tokens, constraints=self.constraints)

    def to_json(self) -> dict[str, Any]:
        fields = dict(item for item in asdict(self).items() if item not in (("think", None), ("read_whole", None)))
        del fields["constraints"]
        return fields | constraints_json(self.constraints)

    @classmethod
    def from_json(cls, value: Any) -> Self:
        """Missing and null fields take their defaults, and unknown ones are ignored."""
        return convert(value, cls)
