"""The chat's system message, and presets: a system message and sampler settings saved under a name."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QLineEdit, QWidget

from tokenglass.chat.settings import ChatSettings
from tokenglass.text.tokenizer import well_formed
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, frame, label, row, styled
from tokenglass.ui.widgets.dialogs import resize_within_screen
from tokenglass.ui.widgets.text_box import TextBox
from tokenglass.ui.widgets.wording import sampling_text


class SystemMessageDialog(QDialog):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("System message and presets")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._workspace, self._presets = workspace, workspace.preferences.presets
        self._settings = workspace.session.conversation.settings
        self.system = styled(TextBox(placeholderText="For example: Answer in one sentence."), "field")
        self.system.setAccessibleName("System message")
        self.system.setTabChangesFocus(True)
        self.system.refused.connect(workspace.problem)
        self.default = QCheckBox("Start new chats with it too")
        self.sampler = label(look="small", wrap=True)
        self.presets = QComboBox(placeholderText="Load a preset")
        self.presets.setAccessibleName("Saved presets")
        self.presets.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.name = QLineEdit(placeholderText="A name for these settings", maxLength=60)
        self.name.setAccessibleName("Name of the preset to save")
        self.delete, self.save = button("Delete", self._delete), button("Save preset", self._save)
        self.apply = button("Apply", self.accept, "primary")
        about = (
            "It opens every prompt of this chat. If you leave it empty, the model’s template may add one of its own."
        )
        if workspace.session.conversation.raw:
            about = "A raw completion has no template, so it ignores the system message."
        presets = row(self.presets, self.delete)
        presets.setStretch(0, 1)
        self.setLayout(
            column(
                column(label("System message", "heading"), label(about, "small", wrap=True), spacing=2),
                self.system,
                self.default,
                column(label("Presets", "heading"), self.sampler, spacing=2, margins=(0, 8, 0, 0)),
                presets,
                row(self.name, self.save),
                frame(row(), "rule"),
                row(STRETCH, button("Cancel", self.reject), self.apply),
                margins=(16, 16, 16, 16),
            )
        )
        resize_within_screen(self, workspace.theme, 480, 400)
        self.presets.textActivated.connect(lambda name: self._show(self._presets[name]))
        self.presets.currentIndexChanged.connect(self._enable)
        self.name.textChanged.connect(self._enable)
        self.name.returnPressed.connect(self.save.click)
        self.accepted.connect(self._apply)
        self._show(self._settings)
        self._list(None)

    def _apply(self) -> None:
        self._workspace.session.configure(edited := self._edited())
        if self.default.isChecked():
            self._workspace.set_default_system(edited.system)

    def _edited(self) -> ChatSettings:
        return replace(self._settings, system=well_formed(self.system.text()))

    def _show(self, settings: ChatSettings) -> None:
        self._settings = settings
        self.system.setPlainText(settings.system)
        self.sampler.setText(f"A preset holds the system message and the sampler: {sampling_text(settings.sampling)}.")

    def _list(self, current: str | None) -> None:
        self.presets.clear()
        self.presets.addItems(sorted(self._presets, key=str.casefold))
        self.presets.setCurrentIndex(-1 if current is None else self.presets.findText(current))
        self._enable()

    def _enable(self) -> None:
        self.presets.setEnabled(bool(self._presets))
        self.delete.setEnabled(self.presets.currentIndex() >= 0)
        name = self.name.text().strip()
        self.save.setEnabled(bool(name))
        self.save.setText("Replace preset" if name in self._presets else "Save preset")

    def _save(self) -> None:
        name = well_formed(self.name.text().strip())
        self._presets[name] = self._edited()
        self._workspace.remember()
        self.name.clear()
        self._list(name)

    def _delete(self) -> None:
        del self._presets[self.presets.currentText()]
        self._workspace.remember()
        self._list(None)
