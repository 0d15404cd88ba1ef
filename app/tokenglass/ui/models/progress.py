"""An installation's progress bar, and the sidebar's way to the model manager, which shows one too."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from tokenglass.service.installs import Install
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ElidedLabel, button, column, frame, row

_STEPS = 1000


class InstallBar(QProgressBar):
    """How far a download, a wait or a conversion has come."""

    def __init__(self) -> None:
        super().__init__(textVisible=False, maximum=_STEPS)
        self.setAccessibleName("Progress of the model's installation")

    def show_install(self, install: Install | None) -> None:
        """Work of unknown length makes the bar sweep."""
        progress = install.progress if install else None
        self.setMaximum(0 if progress and not progress.total else _STEPS)
        self.setValue(progress.done * _STEPS // (progress.total or 1) if progress else 0)


class ModelsButton(QFrame):
    """The sidebar's button for the model manager, above the progress of any installation."""

    def __init__(self, workspace: Workspace, beside: QWidget) -> None:
        super().__init__()
        self._theme, self._installs = workspace.theme, workspace.host.installs
        self.button = button("Models", workspace.models_wanted.emit, "quiet")
        self.status, self.bar = ElidedLabel(look="small"), InstallBar()
        self._install = frame(column(self.status, self.bar, spacing=4, margins=(8, 0, 8, 4)))
        line = row(self.button, beside, spacing=4)
        line.setStretch(0, 1)
        self.setLayout(column(frame(row(), "rule"), line, self._install, spacing=4))
        for signal in (self._installs.changed, self._installs.progressed):
            signal.connect(self._refresh)
        self._theme.changed.connect(self._restyle)
        self._restyle()
        self._refresh()

    def _refresh(self) -> None:
        install = next(iter(self._installs.running.values()), None)
        self._install.setVisible(install is not None)
        self.status.setText(f"Installing {install.choice.source.title}" if install else "")
        self.bar.show_install(install)

    def _restyle(self) -> None:
        self.button.setIcon(self._theme.icon("model"))
        self.button.setIconSize(QSize(self._theme.px(16), self._theme.px(16)))
