"""Which kernels compute a model's numbers."""

from dataclasses import dataclass

AUTO, STOCK = "auto", "stock"
# A name stands for a set of numbers, and replays record it. A change to the native arithmetic needs a new one.
NATIVE = "native-1"


@dataclass(frozen=True)
class Kernels:
    """The native operators with the instruction set that they use, or ONNX Runtime's own and the `reason` for that."""

    name: str = STOCK
    instruction_set: str = ""
    reason: str = ""

    @property
    def split_independent(self) -> bool:
        """Whether the numbers are the same bit for bit, however the tokens are split into passes."""
        return self.name != STOCK

    def __str__(self) -> str:
        if self.name != STOCK:
            return f"{self.name} ({self.instruction_set})"
        return f"{STOCK}. {self.reason}" if self.reason else STOCK


STOCK_KERNELS = Kernels()


class KernelsUnavailableError(Exception):
    """The native operators cannot run this model here. ONNX Runtime's own still can."""
