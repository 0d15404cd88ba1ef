"""The settings of one chat. A preset is the same thing under a name."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from tokenglass.chat.turn import MAX_COUNT, ReplyOptions, check_whole
from tokenglass.engine.sampler import MAX_SEED, Sampling, new_seed
from tokenglass.errors import InputError
from tokenglass.files import as_whole
from tokenglass.text.messages import check_length


@dataclass(frozen=True)
class ChatSettings:
    """With no system message the template uses its own, if it has one. With no seed each reply gets a new one."""

    system: str = ""
    sampling: Sampling = field(default_factory=Sampling)
    seed: int | None = None
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.system, str):
            raise InputError(f"The system message must be text, not {self.system!r}.")
        check_length(len(self.system), "The system message")
        check_whole("seed", self.seed, 0, MAX_SEED)
        check_whole("max-tokens", self.max_tokens, 1, MAX_COUNT)

    def reply_options(self) -> ReplyOptions:
        return ReplyOptions(new_seed() if self.seed is None else self.seed, self.max_tokens)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: Any) -> Self:
        """Missing and null fields take their defaults, and unknown ones are ignored."""
        given = _known_fields(cls, value)
        given["sampling"] = sampling_from_json(given.get("sampling", {}))
        return cls(**given)


def sampling_from_json(value: Any) -> Sampling:
    return Sampling(**_known_fields(Sampling, value))


def _known_fields(kind: Any, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"Settings must be a JSON object, not {type(value).__name__}.")
    given = {f: value[f.name] for f in fields(kind) if value.get(f.name) is not None}
    return {f.name: item if f.type is float else as_whole(item) for f, item in given.items()}
