"""Makes docs/images from the real window and the recommended model: `python -m tests.screenshots [NAME…]`.

It needs a screen of 1280×800, such as `xvfb-run` gives.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import shutil
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.figures import installed
from tests.benchmarks.window import opened
from tests.screenshots.animation import animation
from tests.screenshots.stills import STILLS, save_still
from tokenglass.library import catalogue, embedding_model
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.progress import unreported
from tokenglass.ui.application import start_qt

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def main(names):
    model = catalogue.recommended_name()
    folder, embedder = installed(model).folder, embedding_model.install(unreported)
    start_qt()
    for name in names or ["animation", *STILLS]:
        with tempfile.TemporaryDirectory() as home:  # Each picture starts as a first launch does.
            os.environ["TOKENGLASS_HOME"] = os.environ["HF_HUB_CACHE"] = home
            choice = ModelChoice(resolve(model), device="cpu")
            shutil.copytree(folder, choice.folder)
            shutil.copytree(embedder, choice.folder.parent / embedder.name)
            window = opened(choice)
            window.workspace.theme.choose("light", 1)
            if name == "animation":
                animation(window, IMAGES / "animation.gif")
            else:
                save_still(STILLS[name](window) or window, IMAGES / f"{name}.png")
            window.close()


if __name__ == "__main__":
    main(sys.argv[1:])
