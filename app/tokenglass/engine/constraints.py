"""What a reply must keep to, beside the sampler's settings. They are fixed when it starts, and stored with it."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from msgspec import Meta

from tokenglass.errors import InputError
from tokenglass.progress import counted

MAX_SCHEMA = 65_536
"""The characters of a schema, and of all the tools' definitions together."""
MAX_STOPS, MAX_STOP_LENGTH = 16, 256

Penalty = Annotated[float, Meta(ge=-2, le=2)]
Bias = Annotated[float, Meta(ge=-100, le=100)]


@dataclass(frozen=True)
class Constraints:
    """A schema, tools, stop strings, and fixed pushes for or against tokens.

    `schema` is a JSON Schema and `tools` are definitions in OpenAI's form, all as JSON text. The model sees every tool,
    but if `callable` names some it can call only those.

    A token's score gains its `logit_bias`. If the reply holds that token already, the score loses `presence_penalty`,
    and `frequency_penalty` for each time.
    """

    schema: str = ""
    stop: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    callable: tuple[str, ...] = ()
    must_call: bool = False
    one_call: bool = False
    logit_bias: tuple[tuple[Annotated[int, Meta(ge=0)], Bias], ...] = ()
    presence_penalty: Penalty = 0
    frequency_penalty: Penalty = 0

    def __post_init__(self) -> None:
        for name, size in (("schema", len(self.schema)), ("tools", sum(map(len, self.tools)))):
            if size > MAX_SCHEMA:
                raise InputError(f"{name} has {size:,} characters, and the limit is {MAX_SCHEMA:,}. Shorten it.")
        if len(self.stop) > MAX_STOPS or not all(0 < len(string) <= MAX_STOP_LENGTH for string in self.stop):
            raise InputError(f"stop takes up to {MAX_STOPS} texts, each of 1 to {MAX_STOP_LENGTH} characters.")

    def __bool__(self) -> bool:
        return self != UNCONSTRAINED

    def __str__(self) -> str:
        """Those that are set, such as "a JSON Schema, 2 stop strings"."""
        counts = {"tool": len(self.tools), "stop string": len(self.stop), "biased token": len(self.logit_bias)}
        penalties = {"presence": self.presence_penalty, "frequency": self.frequency_penalty}
        parts = ["a JSON Schema"] if self.schema else []
        parts += [counted(count, noun) for noun, count in counts.items() if count]
        return ", ".join(parts + [f"{name} penalty {value:g}" for name, value in penalties.items() if value])

    @property
    def has_grammar(self) -> bool:
        """Whether some tokens are ruled out."""
        return bool(self.schema or self.tools)


UNCONSTRAINED = Constraints()


def constraints_json(constraints: Constraints) -> dict[str, Any]:
    """The key "constraints" with those that are set, to merge into an object. With none set there is no key."""
    given = {name: value for name, value in asdict(constraints).items() if value}
    return {"constraints": given} if given else {}
