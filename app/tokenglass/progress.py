"""How long work reports its progress and learns that it was cancelled, and how amounts are written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    """How far long work has come.

    It is `done` of `total` bytes (download), tensors (convert), tokens (prefill), runs (time), passages (index), parts
    (leave out, summarise, condense), steps (fit), or seconds of a wait that the Hub asked for (rate limit, outage). An
    unknown total is 0.
    """

    activity: Literal[
        "wait",
        "download",
        "rate limit",
        "outage",
        "convert",
        "load",
        "prefill",
        "time",
        "leave out",
        "parse",
        "index",
        "summarise",
        "condense",
        "fit",
    ]
    done: int = 0
    total: int = 0

    def __str__(self) -> str:
        match self.activity:
            case "wait":
                return "Waiting for another Tokenglass that is installing this model"
            case "download" if self.total:
                return f"Downloading {size_text(self.done)} of {size_text(self.total)}"
            case "download":
                return "Contacting huggingface.co"
            case "rate limit" | "outage":
                cause = "Too many requests for the Hub" if self.activity == "rate limit" else "The Hub is unavailable"
                return f"{cause}. Retrying in {duration_text(self.total - self.done)}"
            case "convert":
                return f"Converting tensor {self.done:,} of {self.total:,}"
            case "load":
                return "Loading the model"
            case "prefill":
                return f"Reading {self.done:,} of {self.total:,} tokens"
            case "leave out":
                return f"Leaving out part {self.done:,} of {self.total:,}"
            case "time":
                return f"Timing run {self.done} of {self.total}"
            case "parse":
                return "Reading the file"
            case "index":
                return f"Indexing passage {self.done:,} of {self.total:,}"
            case "fit":
                return f"Fitting the lens, step {self.done:,} of {self.total:,}"
            case "summarise":
                return f"Summarising part {self.done:,} of {self.total:,}"
            case "condense":
                return f"Condensing the notes, part {self.done:,} of {self.total:,}"


Report = Callable[[Progress], None]
"""Called often during long work. It raises `Cancelled` to stop that work."""


def unreported(progress: Progress) -> None:
    """The report of a caller that does not care."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration_text(seconds: int) -> str:
    if seconds < 120:
        return f"{seconds} s"
    return f"{round(seconds / 60)} minutes" if seconds < 7200 else f"{round(seconds / 3600):,} hours"


def size_text(size: int) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"
