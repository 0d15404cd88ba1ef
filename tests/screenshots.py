"""Takes the manual's pictures from the real window and the recommended model: `python -m tests.screenshots`.

It needs a screen, such as `xvfb-run` gives.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import shutil
import tempfile
from pathlib import Path

from PySide6.QtGui import QImage

from tests.benchmarks.figures import installed
from tests.benchmarks.window import ask, opened, until, wait
from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.sampler import Sampling
from tokenglass.library import catalogue
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.ui.application import start_qt

IMAGES = Path(__file__).parents[1] / "docs" / "images"
BRIDGE = (
    "The old bridge opened in 1971. The first survey was done by Karlsvik Engineering. The repair starts in May and "
    "costs four million. The contract went to a firm from Luleå, whose name is not yet public. "
    "Who is repairing the bridge?"
)


def save(window, name):
    wait(8000)  # The deeper panels compute in the background.
    window.grab().toImage().convertToFormat(QImage.Format.Format_RGB888).save(str(IMAGES / f"{name}.png"), quality=0)


def main():
    name = catalogue.recommended_name()
    folder = installed(name).folder
    start_qt()
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOKENGLASS_HOME"] = os.environ["HF_HUB_CACHE"] = home
        choice = ModelChoice(resolve(name), device="cpu")
        shutil.copytree(folder, choice.folder)
        window = opened(choice)
        workspace = window.workspace
        workspace.theme.choose("light", 1)
        for question in ("Write a short poem about a lighthouse", "Explain recursion like I'm 5"):
            ask(window, question, 16)
        node = ask(window, "Why is the sky blue?", 200)
        workspace.selection.select(node, node.reply.by_uncertainty()[0])
        window.pane.composer.box.setFocus()
        save(window, "generation")
        workspace.selection.clear()

        workspace.session.new_chat(ChatSettings(sampling=Sampling(0)))
        workspace.session.send(BRIDGE)
        until(lambda: workspace.session.run is None)
        node = workspace.session.conversation.path()[-1]
        workspace.selection.select_character(node, node.text.index("Karlsvik"))
        window.show_view("Sources")
        save(window, "sources")
        workspace.selection.clear()

        window.show_view("Attention")
        window.attention.show_text("The cat sat on the mat because it was tired.", 7)
        window.attention.pick(11, 4)  # The head in which "it" looks most at "cat".
        save(window, "attention")
        save(window.models(), "models")
        window.models().close()
        workspace.theme.choose("dark", 1)
        window.show_view("Embeddings")
        window.embeddings.show_map("king queen Paris London dog cat", "neighbours")
        save(window, "embeddings")
        window.close()


if __name__ == "__main__":
    main()
