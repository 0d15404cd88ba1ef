"""The second release's settings and lesson files still open. tests/data/README.md describes them."""

import shutil

from tests.storage.samples import DATA
from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.constraints import Constraints
from tokenglass.engine.sampler import Sampling
from tokenglass.storage.server_settings import ServerSettings
from tokenglass.ui.tour.lesson_file import read_chapter


def test_its_settings_give_their_layout_presets_and_server(launch, home):
    home.mkdir()
    shutil.copy(DATA / "settings-v1-second-release.json", home / "settings.json")
    app = launch(DATA / "model-v1")
    preferences = app.workspace.preferences
    assert [dock for dock in app.window.views.docks if dock.isVisible()] == [app.window.steer]
    constraints = Constraints('{"type": "string"}', ("END",), presence_penalty=0.5)
    assert preferences.presets == {"Short JSON": ChatSettings("Be brief.", Sampling(0), 7, 8, False, 40, constraints)}
    assert preferences.server == ServerSettings(8500, "not-a-secret", ("http://localhost:3000",))


def test_a_version_1_lesson_file_keeps_its_cues_and_figures():
    chapter = read_chapter(DATA / "lesson-v1.toml", ("Next token", "Tokenizer"))
    rhyme, name = chapter.lessons
    assert (chapter.title, rhyme.figures, rhyme.after) == ("Odds and tokens", ["softmax"], (["select", 0],))
    assert (rhyme.raw, rhyme.max_tokens, rhyme.temperature, rhyme.bars) == (True, 4, 0.5, {"{first}": "first_p"})
    assert (name.panels, name.buttons) == (("Tokenizer",), {"Try a common name": ["split", "John Smith"]})
