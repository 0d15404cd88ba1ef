"""The Settings dialog: the choices that hold for the whole app. Each takes effect at once."""

from PySide6.QtCore import QSignalBlocker, Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QComboBox, QDialog, QLayout, QScrollArea, QSizePolicy, QWidget

from tokenglass.folders import data_folder
from tokenglass.text.tokenizer import well_formed
from tokenglass.ui.requests.server_section import ServerSection
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ElidedLabel, button, column, frame, label, row, styled
from tokenglass.ui.widgets.dialogs import resize_within_screen
from tokenglass.ui.widgets.sub_tabs import SubTabs
from tokenglass.ui.widgets.text_box import TextBox
from tokenglass.ui.widgets.theme import MAX_ZOOM, MIN_ZOOM, SCHEMES

_ZOOMS = range(round(100 * MIN_ZOOM), round(100 * MAX_ZOOM) + 1, 10)
_SIZE = (560, 660)


class SettingsDialog(QDialog):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Settings")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._theme = theme = workspace.theme
        self.scheme = SubTabs("Theme", {name.capitalize(): "" for name in SCHEMES})
        self.zoom = QComboBox()
        self.zoom.setAccessibleName("Zoom")
        self.zoom.addItems([f"{zoom}%" for zoom in _ZOOMS])
        self.system = styled(TextBox(placeholderText="None: the model’s template may add one of its own"), "field")
        self.system.setAccessibleName("System message for new chats")
        self.system.setTabChangesFocus(True)
        self.system.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.system.setMinimumHeight(theme.px(64))
        self.system.setPlainText(workspace.preferences.defaults.system)
        self.server = ServerSection(workspace)
        folder, self.models = data_folder(), button("Models and devices…", self.accept)
        self.models.clicked.connect(workspace.models_wanted)
        show = button("Open the folder", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(folder)))
        sections = column(
            _section("Appearance", "", row(label("Theme"), self.scheme, STRETCH, label("Zoom"), self.zoom)),
            _section(
                "New chats",
                "They start with this system message. Each chat can then have its own.",
                column(self.system),
            ),
            _section(
                "Local server", "It speaks OpenAI’s API. Each request appears in the sidebar.", column(self.server)
            ),
            _section(
                "Your data", "Chats, settings and models stay in this folder.", row(ElidedLabel(str(folder)), show)
            ),
            STRETCH,
            spacing=20,
            margins=(16, 16, 16, 8),
        )
        area = styled(QScrollArea(widgetResizable=True), "bare")
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        area.setWidget(frame(sections, "window"))
        actions = row(self.models, STRETCH, button("Done", self.accept, "primary"), margins=(16, 0, 16, 16))
        self.setLayout(column(area, frame(row(), "rule"), actions, spacing=12))
        resize_within_screen(self, theme, *_SIZE)

        self._show_theme()
        theme.changed.connect(self._show_theme)
        self.scheme.changed.connect(lambda index: theme.choose(SCHEMES[index], theme.zoom))
        self.zoom.activated.connect(lambda index: theme.choose(theme.scheme, _ZOOMS[index] / 100))
        self.system.refused.connect(workspace.problem)
        self.system.textChanged.connect(lambda: workspace.set_default_system(well_formed(self.system.text())))

    def _show_theme(self) -> None:
        with QSignalBlocker(self.scheme):
            self.scheme.choose(SCHEMES.index(self._theme.scheme))
        self.zoom.setCurrentIndex(round((100 * self._theme.zoom - _ZOOMS.start) / _ZOOMS.step))


def _section(title: str, about: str, controls: QLayout) -> QLayout:
    return column(label(title, "heading"), *([label(about, "small", wrap=True)] if about else []), controls, spacing=4)
