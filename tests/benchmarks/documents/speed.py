"""A long PDF in the real window: `python -m tests.benchmarks.documents.speed [PAGES...]`. It needs a screen."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import sys
import tempfile
import time
from itertools import pairwise

from PySide6.QtCore import QTimer

from tests.benchmarks.documents.retrieval import write_pdf
from tests.benchmarks.figures import installed, memory, report, seconds
from tests.benchmarks.window import opened, until, wait
from tests.document_files import install_embedding_model
from tokenglass.documents.retriever import shared_retriever
from tokenglass.library import embedding_model
from tokenglass.progress import unreported
from tokenglass.ui.application import start_qt

_TARGETS = {100: ("3", "20")}


def measure(window, path, pages):
    workspace, documents, ticks = window.workspace, window.workspace.host.documents, [time.perf_counter()]
    clock = QTimer(interval=5)
    clock.timeout.connect(lambda: ticks.append(time.perf_counter()))
    clock.start()
    before, began, work = memory(), time.perf_counter(), time.process_time()
    ready, indexed = _TARGETS.get(pages, ("in step", "in step"))

    window.pane.composer.attach([path])
    until(lambda: workspace.draft.tokens.long)
    files = workspace.draft.tokens.long
    searched = []
    workspace.background.fetch(lambda: shared_retriever().search(files, "Who is the ombudsman?", 1), searched.extend)
    until(lambda: searched)
    assert "Marit Eide" in searched[0].passage.text
    report(f"{pages:,} pages, to the first question's passages", [time.perf_counter() - began], "s", ready)

    (index,) = shared_retriever().indexes(files)
    until(lambda: index.complete and not documents.progress)
    report(f"  all {len(index.passages):,} passages indexed", [time.perf_counter() - began], "s", indexed)
    report("  processor time, without the parser's", [time.process_time() - work], "s")
    report("  the window's longest pause", [1000 * max(b - a for a, b in pairwise(ticks))], "ms", "150")
    clock.stop()
    report("  a search", [1000 * seconds(lambda: shared_retriever().search(files, "Are pets allowed?", 10))], "ms")
    report("  memory added", [memory() - before], "MiB")


def main():
    choice, embedder = installed("smollm2-135m"), embedding_model.install(unreported)
    start_qt()
    for pages in map(int, sys.argv[1:] or (100, 1000)):
        with tempfile.TemporaryDirectory() as home:
            os.environ["TOKENGLASS_HOME"] = home
            install_embedding_model(embedder)
            path, window = write_pdf(home, pages), opened(choice)
            wait(1000)
            measure(window, path, pages)
            window.close()


if __name__ == "__main__":
    main()
