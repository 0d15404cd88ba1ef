"""The Chat template panel: the exact string that the model received, and then the reply that it added."""

import re
from bisect import bisect_left

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QFont, QMouseEvent, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QTextEdit

from tokenglass.chat.positions import token_at
from tokenglass.chat.reply import Reply
from tokenglass.text.alignment import Span
from tokenglass.ui.panels.panel import MARGINS, Panel, add_token_keys, empty_state
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ToolButton, column, label, styled
from tokenglass.ui.widgets.text_box import LONGEST_WORD, TextBox
from tokenglass.ui.widgets.wording import counted

# Characters that Qt would hide or take for a line break become visible stand-ins, one for one.
_STAND_INS = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\n\t"} | {0x7F: 0x2421}
_STAND_INS |= dict.fromkeys((0x2028, 0x2029, 0xFDD0, 0xFDD1), 0x2424)
_JOINER = "\u2060"
_BREAKS = re.compile(r"(?<=[|/-])(?=\S)")
_LEGEND = {
    "control": "special token",
    "role": "role",
    "template": "added by the template",
    "message": "yours",
    "reply": "reply",
}


class _Text(TextBox):
    """The prompt's text, coloured by where it came from.

    Positions are Python's, in characters. Qt counts UTF-16 units, and the joiners in special tokens.
    """

    clicked = Signal(int)

    def __init__(self, name: str) -> None:
        super().__init__()
        styled(self, "code")
        self.setAccessibleName(name)
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setTabChangesFocus(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)  # A line's last space can overhang.
        self.setMinimumHeight(24)
        self.document().setDocumentMargin(0)
        self.content = ""
        self._joins: list[int] = []  # The characters that have a joiner before them.

    def reset(self) -> None:
        self.setPlainText("")
        self.content, self._joins = "", []

    def add(self, stretches: list[tuple[str, QTextCharFormat]]) -> None:
        self.wrap_for(self.content[-LONGEST_WORD:] + "".join(text for text, _ in stretches))
        cursor = QTextCursor(self.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.beginEditBlock()
        for text, look in stretches:
            shown = text.translate(_STAND_INS)
            if look.background().style() != Qt.BrushStyle.NoBrush:  # A special token, which a line must not split.
                self._joins += [len(self.content) + gap.start() for gap in _BREAKS.finditer(shown)]
                shown = _BREAKS.sub(_JOINER, shown)
            cursor.insertText(shown, look)
            self.content += text
        cursor.endEditBlock()

    def cursor_over(self, span: Span) -> QTextCursor:
        start, end = map(self._units, span)
        cursor = QTextCursor(self.document())
        cursor.setPosition(start)
        cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if event.button() == Qt.MouseButton.LeftButton and not self.textCursor().hasSelection():
            point = event.position().toPoint()
            cursor = self.cursorForPosition(point)
            # The nearest gap between characters is found, and the click may be on the character before it.
            units = cursor.position() - (point.x() < self.cursorRect(cursor).x() and not cursor.atBlockStart())
            self.clicked.emit(self._index(units + 1) - 1)

    def toPlainText(self) -> str:
        return self.content

    def createMimeDataFromSelection(self) -> QMimeData:
        """What is copied is what the model got, with no joiners or stand-ins."""
        # Data made in Python would crash the program as it exits. Qt's own fills itself when it is first read.
        cursor, data = self.textCursor(), super().createMimeDataFromSelection()
        data.text()
        data.clear()
        data.setText(self.content[self._index(cursor.selectionStart()) : self._index(cursor.selectionEnd())])
        return data

    def _units(self, index: int) -> int:
        return len(self.content[:index].encode("utf-16-le")) // 2 + bisect_left(self._joins, index)

    def _index(self, units: int) -> int:
        """The first gap between characters that is not before Qt's position."""
        return bisect_left(range(len(self.content) + 1), units, key=self._units)


class TemplatePanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        theme, host, selection = workspace.theme, workspace.host, workspace.selection
        self.show_source = ToolButton(theme, "Jinja source", tip="Show the template that wraps the messages")
        super().__init__(theme, "Chat template", "The exact text that the model got.", self.show_source)
        self._host, self._selection = host, selection
        self._reply: Reply | None = None
        self._records = 0
        self._marked: Span | None = None
        self._revealed: Focus | None = None
        self.text, self.source = _Text("The prompt and the reply"), _Text("The template's Jinja source")
        self.empty = empty_state(
            "A model has no notion of a chat. Its template turns your messages into one string, shown here."
        )
        self.note = label(look="small", wrap=True)
        self.legend = label(look="small", wrap=True)
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.legend.setMinimumWidth(1)
        self.set_body(column(self.note, self.text, self.source, self.empty, self.legend, spacing=4, margins=MARGINS))

        self.show_source.setCheckable(True)
        for signal in (self.show_source.toggled, selection.changed, host.changed):
            signal.connect(self.invalidate)
        theme.changed.connect(self._forget)
        self.text.clicked.connect(self._select)
        add_token_keys(self.text, selection)

    def refresh(self) -> None:
        node, source = self._selection.node, self.show_source.isChecked()
        reply = node.reply if node else None
        self.source.setVisible(source)
        self.empty.setVisible(not source and reply is None)
        for widget in (self.text, self.legend):
            widget.setVisible(not source and reply is not None)
        self.note.setText("" if reply is None else self._source_note(reply) if source else self._note(reply))
        self.note.setVisible(bool(self.note.text()))
        if source and self.source.toPlainText() != (text := self._source_text()):
            self.source.reset()
            self.source.add([(text, QTextCharFormat())])
            self.source.moveCursor(QTextCursor.MoveOperation.Start)
        if reply and not source:
            self._extend(reply)
            self._mark(reply)

    def _source_text(self) -> str:
        model = self._host.model
        if model is None:
            return "The template comes with the model, which is not loaded."
        return model.template.source if model.template else "This model has no chat template."

    def _source_note(self, reply: Reply) -> str:
        model = self._host.model
        if model is None or model.info.name == reply.model.name:
            return ""
        return f"This is about {model.info.title}, which is loaded. The reply is from {reply.model.title}."

    def _note(self, reply: Reply) -> str:
        prompt, notes = reply.prompt, []
        if prompt.dropped:
            notes.append(
                f"The oldest {counted(prompt.dropped, 'message')} no longer fit the context, and were left out."
            )
        if prompt.system_merged:
            notes.append("This template has no system role, so the system message joined your first message.")
        if prompt.raw:
            notes.append("Raw completion: no template was used.")
        return " ".join(notes)

    def _extend(self, reply: Reply) -> None:
        looks = self._looks()
        if reply is not self._reply:
            self._reply, self._records, self._marked = reply, 0, None
            self.text.reset()
            self.text.add([(segment.text, looks[segment.origin]) for segment in reply.prompt.segments])
            # The view rests on the end of the prompt. The transcript already follows the reply.
            self.text.moveCursor(QTextCursor.MoveOperation.End)
            self.text.moveCursor(QTextCursor.MoveOperation.PreviousCharacter)
            self.legend.setText(" &nbsp; ".join(_legend_entry(name, looks[origin]) for origin, name in _LEGEND.items()))
        if new := reply.records[self._records :]:
            self._records = len(reply.records)
            self.text.add([("".join(record.text for record in new), looks["reply"])])
        ended = reply.ending and reply.ending.reason == "eos" and reply.records
        if ended and not self.text.content.endswith(end := reply.records[-1].chosen.piece.decode(errors="replace")):
            self.text.add([(end, looks["control"])])

    def _spans(self, reply: Reply) -> list[Span]:
        assert self._selection.positions
        start = len(reply.prompt.text)
        spans = [(start + first, start + last) for first, last in reply.spans()]
        if spans and not reply.records[-1].text:  # The end token, which is written out here.
            spans[-1] = (spans[-1][0], len(self.text.content))
        return self._selection.positions.prompt_spans + spans

    def _mark(self, reply: Reply) -> None:
        focus = self._selection.focus
        span = self._spans(reply)[focus.position] if focus and focus.why in ("selected", "least certain") else None
        if focus and span and focus is self._selection.selected and focus is not self._revealed:
            self._revealed = focus
            self.text.setTextCursor(self.text.cursor_over((span[0], span[0])))
        if span == self._marked:
            return
        self._marked, marks = span, []
        if span:
            mark = QTextEdit.ExtraSelection()
            mark.cursor = self.text.cursor_over(span)
            mark.format.setBackground(self.theme.colour("highlight"))
            mark.format.setForeground(self.theme.colour("text"))
            mark.format.setFontUnderline(True)
            marks.append(mark)
        self.text.setExtraSelections(marks)

    def _select(self, character: int) -> None:
        if (node := self._selection.node) and node.reply and node.reply is self._reply:
            self._selection.select(node, token_at(self._spans(node.reply), character))

    def _forget(self) -> None:
        self._reply = None

    def _looks(self) -> dict[str, QTextCharFormat]:
        inks = {"control": "special", "role": "special", "template": "muted", "message": "prompt", "reply": "reply"}
        looks = {origin: QTextCharFormat() for origin in inks}
        for origin, ink in inks.items():
            looks[origin].setForeground(self.theme.colour(ink))
        looks["control"].setBackground(self.theme.colour("special_fill"))
        looks["role"].setFontWeight(QFont.Weight.Bold)
        looks["template"].setFontItalic(True)
        return looks


def _legend_entry(name: str, look: QTextCharFormat) -> str:
    style = f"color: {look.foreground().color().name()}; font-weight: {look.fontWeight()};"
    if look.fontItalic():
        style += "font-style: italic;"
    if look.background().style() != Qt.BrushStyle.NoBrush:
        style += f"background: {look.background().color().name()};"
    return f'<span style="{style}">{name}</span>'
