"""A panel of several pages, each with a field to type in, one question for the worker, and a chart of the answer."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QResizeEvent
from PySide6.QtWidgets import QLabel, QLayout, QLineEdit, QSizePolicy, QStackedLayout, QWidget

from tokenglass.model.access import ModelAccess
from tokenglass.model.loaded import ModelInfo
from tokenglass.ui.panels.figure.origin import Origin, of_texts
from tokenglass.ui.panels.figure.unrolling import screen_only
from tokenglass.ui.panels.panel import MARGINS, Panel, empty_state
from tokenglass.ui.panels.saving import SaveButton, Table
from tokenglass.ui.panels.vocabulary.followed import Followed
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, column, frame, label, row, styled
from tokenglass.ui.widgets.sub_tabs import SubTabs
from tokenglass.ui.widgets.text_box import TextBox

T = TypeVar("T")

_TYPING_MILLISECONDS = 250
_FOLLOW_MILLISECONDS = 1000
_ROOM_FOR_SENTENCE = 460
_PASTE_LIMIT = 2**20


class Question(NamedTuple, Generic[T]):
    """What a page asks the model.

    `origin` says where the subject came from if nobody typed it, and `made_by` whose token IDs it holds.
    `about` is the subject in words, for a figure's caption.
    """

    key: Hashable
    work: Callable[[ModelAccess], T]
    origin: str = ""
    made_by: ModelInfo | None = None
    about: str = ""


class Page(QWidget, Generic[T]):
    """The last answer stays on show while the next is computed, so that following a reply does not flicker."""

    changed = Signal()
    chart: QWidget
    """What is saved as a figure."""
    heading: QLabel | None = None
    """The sentence over the results, which is a figure's title."""

    def __init__(self, workspace: Workspace, name: str, sentence: str) -> None:
        super().__init__()
        self.name, self.theme, self.host = name, workspace.theme, workspace.host
        self._problem = workspace.problem
        self.setAccessibleName(name)
        self.setAccessibleDescription(sentence)
        self.answer: T | None = None
        self.origin = self._about = ""
        self.model_query: ModelQuery[T] = ModelQuery(workspace.session)
        self.message = empty_state("")
        self.message.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._sentence = label(sentence, "muted", wrap=True)
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self._typing.timeout.connect(self.changed)
        self.model_query.changed.connect(self.changed)
        self.host.leaving.connect(self._forget)

    def question(self, followed: Followed | None) -> Question[T]:
        raise NotImplementedError

    def present(self, answer: T) -> None:
        raise NotImplementedError

    def table(self, answer: T) -> Table:
        raise NotImplementedError

    def lack(self, followed: Followed | None) -> str:
        """Why there is no question to ask yet, if there is none."""
        return ""

    def legend(self) -> Mapping[str, str]:
        """What the colours of its figure mean."""
        return {}

    def figure_origin(self) -> Origin:
        return of_texts(self.host.model.info if self.host.model else None, {"Input": self._about}, "")

    def line_field(self, name: str, hint: str) -> QLineEdit:
        field = QLineEdit(placeholderText=hint, maxLength=_PASTE_LIMIT)
        field.setAccessibleName(name)
        field.textChanged.connect(lambda: self._typing.start())
        field.returnPressed.connect(self.ask_now)
        clear = field.addAction(self.theme.icon("close"), QLineEdit.ActionPosition.TrailingPosition)
        clear.setText("Clear")
        clear.setVisible(False)
        clear.triggered.connect(field.clear)
        field.textChanged.connect(lambda text: clear.setVisible(bool(text)))
        self.theme.changed.connect(lambda: clear.setIcon(self.theme.icon("close")))
        return field

    def text_field(self, name: str, hint: str, lines: int) -> TextBox:
        field = styled(TextBox(placeholderText=hint, tabChangesFocus=True), "field")
        field.setAccessibleName(name)
        field.textChanged.connect(self._typing.start)
        field.refused.connect(self._problem)

        def fit() -> None:
            field.setFixedHeight(self.theme.px(18 * lines + 16))

        self.theme.changed.connect(fit)
        fit()
        return field

    def arrange(self, inputs: Sequence[QWidget | QLayout], results: QLayout) -> None:
        self.chart = self.results = frame(results)
        if self.heading:
            screen_only(self.heading)
        self.results.hide()
        layout = column(self._sentence, *inputs, self.message, self.results)
        layout.setStretchFactor(self.results, 1)
        self.setLayout(layout)

    def ask_now(self) -> None:
        self._typing.stop()
        self.changed.emit()

    def refresh(self, followed: Followed | None) -> None:
        if self._typing.isActive():  # Half a word would only flash an error.
            return
        answer, origin, about = None, "", ""
        if lack := self.lack(followed):
            self.model_query.cancel()
        else:
            key, work, origin, made_by, about = self.question(followed)
            answer = self.model_query.get((self.host.model and self.host.model.folder, key), work, made_by=made_by)
        if answer is None and self.model_query.pending and self.answer is not None:
            return
        self.message.setVisible(answer is None)
        self.results.setVisible(answer is not None)
        self.message.setText(lack or self.model_query.status)
        styled(self.message, "error" if self.model_query.failed else "muted")
        # An error belongs under the field that it is about.
        self.message.setAlignment(
            Qt.AlignmentFlag.AlignTop if self.model_query.failed else Qt.AlignmentFlag.AlignCenter
        )
        new = answer is not self.answer or origin != self.origin
        self.answer, self.origin, self._about = answer, origin, about
        if new and answer is not None:
            self.present(answer)

    def _forget(self) -> None:
        """The old model's answer must not stay on show while the new one's is computed."""
        self.answer = None
        self.results.hide()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Where the chart would be squeezed, the sentence is left to the tab's tooltip."""
        self._sentence.setVisible(self.height() >= self.theme.px(_ROOM_FOR_SENTENCE))

    def hideEvent(self, event: QHideEvent) -> None:
        if self.model_query.pending:
            self.model_query.cancel()


class PagedPanel(Panel):
    """A panel with several pages. Only the page in view asks for anything."""

    def __init__(self, workspace: Workspace, title: str, sentence: str, pages: Sequence[Page[Any]]) -> None:
        self.save = SaveButton(
            workspace,
            title.lower(),
            lambda: self.page.chart,
            self._table,
            self._title,
            origin=lambda: self.page.figure_origin(),
            legend=lambda: self.page.legend(),
        )
        super().__init__(workspace.theme, title, sentence, self.save)
        self._session, self._selection = workspace.session, workspace.selection
        self.pages, self.page = tuple(pages), pages[0]
        self._followed: Followed | None = None
        self._pace = QTimer(self, singleShot=True, interval=_FOLLOW_MILLISECONDS)
        self._stack = QStackedLayout()
        stacked = frame(self._stack)  # Before any page is added, or the first one flashes up as a window of its own.
        self.tabs = SubTabs(f"Pages of {title}", {page.name: page.accessibleDescription() for page in pages})
        self.tabs.changed.connect(lambda index: self.open(self.pages[index]))
        for page in pages:
            self._stack.addWidget(page)
            page.changed.connect(self.invalidate)
        self.set_body(column(row(self.tabs, STRETCH), stacked, margins=MARGINS))
        self._pace.timeout.connect(self.invalidate)
        self._selection.changed.connect(self.invalidate)

    def open(self, page: Page[Any]) -> None:
        self.page = page
        self._stack.setCurrentWidget(page)
        self.tabs.choose(self.pages.index(page))
        page.ask_now()

    def refresh(self) -> None:
        if self.isVisible():
            self._follow()
            self.page.refresh(self._followed)
            self.save.setEnabled(self.page.answer is not None)

    def _follow(self) -> None:
        """A click is followed at once, and a streaming reply once a second."""
        focus, held = self._selection.focus, self._followed
        streaming = self._session.run is not None and (focus is None or focus.why != "paused")
        clicked = focus and focus.why == "selected" and not (held and held.focus == focus)
        # Before a reply's first token nothing is in focus, and going back to the example would be a jolt.
        if streaming and not clicked and (focus is None or self._pace.isActive()):
            return
        self._followed = Followed.of(focus) if focus else None
        if streaming:
            self._pace.start()

    def _title(self) -> str:
        page = self.page
        return f"{page.heading.text() if page.heading else page.name}\n{page.accessibleDescription()}"

    def _table(self) -> Table:
        return self.page.table(self.page.answer) if self.page.answer is not None else ()
