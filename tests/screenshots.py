"""Takes the manual's pictures from the real window and the default model: `python -m tests.screenshots`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import tempfile
from pathlib import Path

from PySide6.QtTest import QTest

from tests.benchmarks.figures import installed
from tests.benchmarks.window import ask, opened
from tokenglass.ui.application import start_qt

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def save(window, name):
    QTest.qWait(3000)  # The deeper panels compute in the background.
    window.grab().save(str(IMAGES / f"{name}.png"))


def main():
    choice = installed()
    start_qt()
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOKENGLASS_HOME"] = home
        window = opened(choice)
        workspace = window.workspace
        for question in ("Write a short poem about a lighthouse", "Explain recursion like I'm 5"):
            ask(window, question, 16)
        node = ask(window, "Why is the sky blue?", None)
        workspace.selection.select(node, node.reply.by_uncertainty()[0])
        window.pane.composer.box.setFocus()
        save(window, "generation")
        workspace.selection.clear()

        window.show_view("Attention")
        window.attention.show_text("The cat sat on the mat because it was tired.", 7)
        save(window, "attention")
        workspace.theme.choose("dark", 1)
        window.show_view("Embeddings")
        window.embeddings.show_map("king queen Paris London dog cat", "neighbours")
        save(window, "embeddings")
        window.close()


if __name__ == "__main__":
    main()
