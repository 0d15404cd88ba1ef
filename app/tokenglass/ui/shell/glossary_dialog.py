"""The Glossary window. It is not modal, so the panel that it explains stays in use."""

import html

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QLabel, QLineEdit, QListWidget, QTextBrowser, QWidget

from tokenglass.ui.panels.panel import Panel
from tokenglass.ui.widgets.controls import STRETCH, button, column, frame, label, row, styled
from tokenglass.ui.widgets.dialogs import come_forward, resize_within_screen
from tokenglass.ui.widgets.glossary import Term, glossary, look_up, mentions, search
from tokenglass.ui.widgets.sub_tabs import SubTabs
from tokenglass.ui.widgets.terms import SCHEME, with_term_links
from tokenglass.ui.widgets.theme import Theme

ALL, ON_SCREEN = range(2)
_SCOPES = {"&All terms": "", "&On screen": "The terms that the open panels use"}
_SIZE, _LIST_WIDTH = (680, 440), 200
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class GlossaryDialog(QDialog):
    def __init__(self, theme: Theme, window: QWidget) -> None:
        super().__init__(window)
        self._theme, self._window = theme, window
        self.setWindowTitle("Glossary")
        self.setAccessibleName("Glossary")
        self.box = QLineEdit(placeholderText="Search the glossary")
        self.box.setAccessibleName("Search the glossary. Up and down pick a term")
        self.scope = SubTabs("Which terms to list", _SCOPES)
        self.terms = QListWidget()
        self.terms.setAccessibleName("Terms")
        self.terms.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.heading = label(look="display", wrap=True)
        self.definition = styled(QTextBrowser(openLinks=False), "bare")
        self.definition.document().setDocumentMargin(0)
        card = frame(column(self.heading, self.definition, margins=(16, 12, 16, 12)), "card")
        close = button("Close", self.reject)
        parts = row(self.box, self.scope), row(self.terms, card, spacing=12), row(STRETCH, close)
        self.setLayout(column(*parts, spacing=12, margins=(16, 16, 16, 12)))

        self.box.textChanged.connect(self._list)
        self.scope.changed.connect(self._list)
        self.terms.currentRowChanged.connect(self._define)
        self.definition.anchorClicked.connect(self._follow)
        theme.changed.connect(self._restyle)
        self._list()
        self._restyle()
        resize_within_screen(self, theme, *_SIZE)

    @property
    def term(self) -> Term | None:
        """The one whose definition is shown."""
        item = self.terms.currentItem()
        return glossary()[item.text()] if item else None

    def show_term(self, name: str) -> None:
        """Come forward, at the term that has this spelling. Any other name is searched for."""
        if term := look_up(name):
            self.box.clear()
            self.scope.choose(ALL)
            self.terms.setCurrentRow(list(glossary()).index(term.name))
        elif name:
            self.box.setText(name)
        elif self.scope.current == ON_SCREEN:
            self._list()
        come_forward(self)
        self.terms.scrollTo(self.terms.currentIndex())
        self.box.setFocus()
        self.box.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.box.hasFocus() and event.key() in _LIST_KEYS:
            self.terms.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def _list(self) -> None:
        found = search(self.box.text())
        if self.scope.current == ON_SCREEN:
            used = _terms_on_screen(self._window)
            found = [term for term in found if term in used]
        self.terms.clear()
        self.terms.addItems([term.name for term in found])
        self.terms.setCurrentRow(0)
        self._define()

    def _define(self) -> None:
        term = self.term
        self.heading.setText(term.name if term else "No such term")
        advice = "Try All terms." if self.scope.current == ON_SCREEN else "Try fewer or other words."
        paragraphs = term.paragraphs if term else (advice,)
        text = "".join(f'<p style="line-height: 125%">{html.escape(part, quote=False)}</p>' for part in paragraphs)
        self.definition.setHtml(with_term_links(text, everyday=True, but=term))
        self.definition.setAccessibleName(f"Definition of {term.name}" if term else "Definition")
        self.terms.setAccessibleDescription(" ".join(paragraphs))

    def _follow(self, link: QUrl) -> None:
        self.show_term(link.toString().removeprefix(SCHEME))

    def _restyle(self) -> None:
        theme = self._theme
        self.terms.setFixedWidth(theme.px(_LIST_WIDTH))
        self.terms.setStyleSheet(f"QListView::item {{ padding: {theme.px(3)}px; }}")
        self.definition.setStyleSheet(f"font-size: {theme.font('reading').pixelSize()}px")
        self.definition.document().setDefaultStyleSheet(
            f"a {{ color: {theme.colour('accent').name()}; text-decoration: underline; }}"
        )
        self._define()


def _terms_on_screen(window: QWidget) -> set[Term]:
    """A chart paints its own words, so what it tells a screen reader counts too."""
    texts = [
        text
        for panel in window.findChildren(Panel)
        for widget in (panel, *panel.findChildren(QWidget))
        if widget.isVisible()
        for text in (
            widget.accessibleName(),
            widget.accessibleDescription(),
            widget.text() if isinstance(widget, QLabel) else "",
        )
    ]
    return {mention.term for text in texts for mention in mentions(text)}
