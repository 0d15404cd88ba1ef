"""A chat's JSON Schema and stop strings."""

import json
import re
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QWidget
from shiboken6 import isValid

from tokenglass.engine.constraints import UNCONSTRAINED, Constraints
from tokenglass.engine.grammar import check_grammar, schema_text
from tokenglass.errors import InputError
from tokenglass.files import parse_json
from tokenglass.text.tokenizer import well_formed
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, frame, label, row, styled
from tokenglass.ui.widgets.dialogs import resize_within_screen
from tokenglass.ui.widgets.text_box import TextBox

_EXAMPLE = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_UNESCAPED = {escape: character for character, escape in _ESCAPES.items()}
_ABOUT_SCHEMA = (
    "Each reply will be JSON that fits it, because every token that would not is ruled out. The model does not see the "
    "schema, so say in your message what you want."
)
_ABOUT_STOP = "A reply ends before any of these. One on each line, with \\n for a line break."


class ConstraintsDialog(QDialog):
    """Edits the open chat's schema and stop strings. What a request brought besides can be kept or dropped."""

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Schema and stop strings")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._workspace, theme = workspace, workspace.theme
        given = workspace.session.conversation.settings.constraints
        self._others = replace(given, schema="", stop=())
        self.schema = styled(TextBox(placeholderText=f"None. For example:\n{json.dumps(_EXAMPLE)}"), "code-field")
        self.stop = styled(TextBox(placeholderText="None"), "code-field")
        self.stop.setFixedHeight(theme.px(64))
        for box, name in ((self.schema, "JSON Schema"), (self.stop, "Stop strings")):
            box.setAccessibleName(name)
            box.setTabChangesFocus(True)
        self.schema.setPlainText(given.schema and json.dumps(json.loads(given.schema), indent=2, ensure_ascii=False))
        self.stop.setPlainText("\n".join(string.translate(str.maketrans(_ESCAPES)) for string in given.stop))
        self.keep = QCheckBox(f"Keep {self._others}", self)
        self.keep.setChecked(True)
        self.keep.setHidden(not self._others)
        self.problem = label(look="small-error", wrap=True)
        self.apply = button("Apply", self._check, "primary")
        self.setLayout(
            column(
                column(label("JSON Schema", "heading"), label(_ABOUT_SCHEMA, "small", wrap=True), spacing=2),
                self.schema,
                column(label("Stop strings", "heading"), label(_ABOUT_STOP, "small", wrap=True), spacing=2),
                self.stop,
                self.keep,
                self.problem,
                frame(row(), "rule"),
                row(STRETCH, button("Cancel", self.reject), self.apply),
                margins=(16, 16, 16, 16),
            )
        )
        self.problem.hide()
        resize_within_screen(self, theme, 520, 480)

    def _check(self) -> None:
        others = self._others if self.keep.isChecked() else UNCONSTRAINED
        self.apply.setEnabled(False)
        self._workspace.background.fetch(partial(_read, others, self.schema.text(), self.stop.text()), self._conclude)

    def _conclude(self, outcome: Constraints | InputError) -> None:
        if not (isValid(self) and self.isVisible()):
            return
        self.apply.setEnabled(True)
        if isinstance(outcome, InputError):
            self.problem.setText(f"Not changed. {outcome}")
            self.problem.show()
        else:
            session = self._workspace.session
            session.configure(replace(session.conversation.settings, constraints=outcome))
            self.accept()


def _read(others: Constraints, schema: str, stop: str) -> Constraints | InputError:
    strings = (re.sub(r"\\[\\nrt]", lambda escape: _UNESCAPED[escape[0]], line) for line in stop.split("\n") if line)
    try:
        schema = schema_text(parse_json(schema, "The schema")) if schema.strip() else ""
        constraints = replace(others, schema=schema, stop=tuple(map(well_formed, strings)))
        check_grammar(constraints)
    except InputError as error:
        return error
    return constraints
