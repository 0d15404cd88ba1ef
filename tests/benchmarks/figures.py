"""What the benchmarks share: the model, a long text, and a way to report."""

import statistics
import time
from pathlib import Path

import psutil

from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.progress import unreported

MIB = 2**20
DEPTH = 2048


def installed(name="smollm2-360m"):
    """The model in 8-bit, by its folder, so that it is found from a scratch data folder too."""
    return ModelChoice(resolve(str(store.install(resolve(name), "int8", unreported))))


def long_text(tokenizer, tokens):
    """Prose and tables from the manual."""
    pages = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
    ids = tokenizer.encode("\n".join(page.read_text(encoding="utf-8") for page in pages))
    return b"".join(tokenizer.pieces(ids[:tokens])).decode(errors="ignore")


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def memory():
    return psutil.Process().memory_info().rss / MIB


def report(name, values, unit="", target=""):
    """The median, with the range if there are several values."""
    spread = f" ({min(values):.4g} to {max(values):.4g})" if len(values) > 1 else ""
    print(f"{name}: {statistics.median(values):.4g} {unit}{spread}{f'   target: {target}' * bool(target)}", flush=True)
