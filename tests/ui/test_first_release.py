"""The settings that the first release saved still arrange the window."""

import json
import shutil
from pathlib import Path

from PySide6.QtCore import Qt

from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.sampler import Sampling

DATA = Path(__file__).parents[1] / "data"


def test_version_1_settings_give_their_layout_and_presets_and_are_saved_under_the_same_keys(launch, home):
    home.mkdir()
    shutil.copy(DATA / "settings-v1.json", home / "settings.json")
    app = launch(DATA / "model-v1")
    window, workspace = app.window, app.workspace
    assert not app.notice
    assert [dock for dock in window.views.docks if dock.isVisible()] == [window.token_ids, window.layers]
    assert window.dockWidgetArea(window.token_ids) == Qt.DockWidgetArea.LeftDockWidgetArea
    assert window.pipeline_bar.isHidden()
    assert (workspace.theme.dark, workspace.theme.zoom, workspace.preferences.token_view) == (True, 1.1, True)
    assert app.session.conversation.settings == ChatSettings(
        "Answer in one sentence.", Sampling(0.4, 0.8, 40, 0.05, 1.1), 7, 200
    )
    assert workspace.preferences.presets == {"Zoë’s poet": ChatSettings("Reply in rhyme.", Sampling(1.2))}

    window.close()
    before, after = (json.loads(path.read_text()) for path in (DATA / "settings-v1.json", home / "settings.json"))
    assert before.keys() <= after.keys()
    assert all(after[key] == before[key] for key in ("version", "scheme", "zoom", "defaults", "presets"))
