"""One model's facts and precisions, and the one thing to do with it next."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QLabel, QScrollArea

from tokenglass.library import removal
from tokenglass.library.inventory import Listing
from tokenglass.ui.models import words
from tokenglass.ui.models.options import Options
from tokenglass.ui.models.progress import InstallBar
from tokenglass.ui.models.token_field import TokenField
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ElidedLabel, button, column, frame, label, row, styled

_FACTS = ("Download", "Licence", "Context", "Memory", "Untested", "On disk")


class Details(QFrame):
    """The card for the selected model, with its main `action` at the foot."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "card")
        self.setAccessibleName("The selected model")
        self._theme, self._host, self._library = workspace.theme, workspace.host, workspace.library
        self.listing: Listing | None = None
        self.precision = ""
        self._picked: dict[str, str] = {}
        self._asking = False
        self._next: Callable[[], object] = lambda: None
        self._build()
        self.precisions.picked.connect(self._pick)
        self._host.installs.progressed.connect(self._show_progress)

    def show_listing(self, listing: Listing) -> None:
        self._asking &= bool(self.listing and self.listing.name == listing.name)
        self.listing = listing
        self._refresh()

    def _build(self) -> None:
        self.title, self.origin = ElidedLabel(look="display"), ElidedLabel(look="small")
        self.about = label(look="muted", wrap=True)
        self.facts = {name: label(wrap=True) for name in _FACTS}
        self._names = {name: label(name, "muted") for name in _FACTS}
        self._grid = grid = QGridLayout()
        for line, name in enumerate(_FACTS):
            grid.addWidget(self._names[name], line, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(self.facts[name], line, 1)
        grid.setColumnStretch(1, 1)
        grid.setVerticalSpacing(4)
        self.precisions = Options(self._theme, "Precision")
        heading = column(self.title, self.origin, spacing=0)
        self._choice = frame(column(label("Precision", "heading"), self.precisions, spacing=6, margins=(0, 4, 0, 0)))
        page = column(heading, self.about, grid, self._choice, STRETCH, spacing=12, margins=(16, 4, 16, 0))
        scroll = styled(QScrollArea(widgetResizable=True), "bare")
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(frame(page, "surface"))

        self.problem, self.question = _message(), _message()
        self._alert = frame(row(self.problem, margins=(12, 8, 12, 8)), "alert")
        self._prompt = frame(row(self.question, margins=(12, 8, 12, 8)), "notice")
        self.token = TokenField(self._library, self._act)
        self.bar, self.status = InstallBar(), ElidedLabel(look="small")
        self.remove, self.cancel = button("Remove…", partial(self._ask, True)), button("Cancel", self._cancel)
        self.keep, self.confirm = button("Keep", partial(self._ask, False)), button("Remove", self._remove, "danger")
        self.action = button("", self.token.submit, "primary")
        actions = row(self.remove, self.status, self.cancel, self.keep, self.confirm, self.action)
        foot = column(self._alert, self.token, self._prompt, self.bar, actions, margins=(16, 8, 16, 12))
        self.setLayout(column(scroll, foot, spacing=0, margins=(0, 12, 0, 0)))

    def _refresh(self) -> None:
        listing, contents, library = self.listing, self._library.contents, self._library
        assert listing and contents
        options = words.precisions(listing)
        self.precision = precision = self._precision_among(listing, [option.name for option in options])
        self.title.setText(listing.title)
        self.origin.setText(words.origin(listing))
        self.about.setText(words.about(listing))
        self.about.setVisible(bool(self.about.text()))
        facts, needed = words.facts(listing, precision, contents.memory), contents.memory.needed(listing, precision)
        self._grid.setColumnMinimumWidth(0, self._theme.px(76))
        for name, fact in self.facts.items():
            fact.setText(facts.get(name, ""))
            fact.setVisible(name in facts)
            self._names[name].setVisible(name in facts)
        styled(self.facts["Memory"], "error" if needed and contents.memory.verdict(needed) == "no" else "")
        self.precisions.show_options(options, precision)
        self.precisions.lead_to(
            self.token.box, self.token.forget, self.remove, self.cancel, self.keep, self.confirm, self.action
        )
        self._choice.setVisible(bool(options))

        fault, installing = library.fault(listing, precision), listing.name in self._host.installs.running
        loading = self._host.state == "loading" and library.is_chosen(listing)
        busy, asking = installing or loading, self._asking and not installing and not loading
        self.problem.setText(fault.message if fault else "" if listing.program else listing.problem)
        self._alert.setVisible(bool(self.problem.text()) and not busy and not asking)
        gated = listing.entry and listing.entry.gated and not listing.copy(precision)
        self.token.setVisible(bool(gated or (fault and fault.wants_token)) and not busy and not asking)
        self.precisions.setEnabled(not busy)
        had_focus = any(each.hasFocus() for each in (self.action, self.cancel, self.remove, self.keep, self.confirm))
        self._offer(listing, damaged=bool(fault and fault.damaged))
        # The main button keeps its place while it is off, or a double click would land on Cancel.
        self.action.setEnabled(self.action.isEnabled() and not busy)
        shown = {
            self.action: not asking and listing.source is not None,
            self.cancel: busy,
            self.keep: asking,
            self.confirm: asking,
            self.remove: not (busy or asking) and removal.can_remove(listing),
        }
        for each, visible in shown.items():
            each.setVisible(visible)
        self.remove.setEnabled(self._host.state != "loading")
        if had_focus and not any(each.hasFocus() for each in shown):
            next((each for each in shown if shown[each] and each.isEnabled()), self.action).setFocus()
        self._prompt.setVisible(asking)
        self.bar.setVisible(installing)
        self._show_progress()

    def _precision_among(self, listing: Listing, offered: list[str]) -> str:
        """The one that is being installed, or else was picked, is loaded, is at hand, or suits the model."""
        assert self._library.contents
        install = self._host.installs.running.get(listing.name)
        wishes = [
            install and install.choice.precision,
            self._picked.get(listing.name),
            self._library.is_chosen(listing) and self._host.choice.precision,
            *(copy.precision for copy in listing.copies),
            words.first_precision(listing, self._library.contents.memory),
            *offered,
        ]
        return next((str(wish) for wish in wishes if wish in offered), "int8")

    def _offer(self, listing: Listing, *, damaged: bool) -> None:
        host, library, copy = self._host, self._library, listing.copy(self.precision)
        verb = "Download" if listing.source and listing.source.repository else "Convert"
        act, enabled = library.install, True
        if copy is None and (listing.program or (listing.source and listing.source.gguf)):
            text, act = "Convert and use", library.install_and_use
        elif copy is None:
            text = "Resume download" if listing.unfinished and verb == "Download" else verb
        elif damaged and copy.owner == "tokenglass":
            text = f"{verb} again"
        elif library.in_use(listing, self.precision):
            text, enabled = "In use", False
        else:
            text, act, enabled = "Use this model", library.use, host.state != "loading"
        self.action.setText(text)
        self.action.setEnabled(enabled)
        self._next = partial(act, listing, self.precision)

    def _show_progress(self) -> None:
        if listing := self.listing:
            install = self._host.installs.running.get(listing.name)
            loading = self._host.state == "loading" and self._library.is_chosen(listing)
            self.status.setText(install.status if install else "Loading…" if loading else "")
            self.bar.show_install(install)

    def _pick(self, precision: str) -> None:
        assert self.listing
        self._picked[self.listing.name], self._asking = precision, False
        self._refresh()

    def _act(self) -> None:
        self._next()

    def _cancel(self) -> None:
        assert self.listing
        if self.listing.name in self._host.installs.running:
            self._host.installs.cancel(self.listing.name)
        else:
            self._host.cancel()

    def _doomed(self, listing: Listing) -> str | None:
        """The selected precision if the model has more than that one copy. Otherwise None, for all of it."""
        selected = listing.deletable(self.precision)
        return self.precision if selected and selected != listing.deletable() else None

    def _ask(self, asking: bool) -> None:
        listing = self.listing
        assert listing
        precision = self._doomed(listing)
        size = sum(copy.size for copy in listing.deletable(precision)) if precision else listing.disk
        self._asking = asking
        self.question.setText(words.removal_question(listing, precision, size))
        self.confirm.setAccessibleDescription(self.question.text())
        self._refresh()

    def _remove(self) -> None:
        assert self.listing
        self._library.remove(self.listing, self._doomed(self.listing))
        self._picked.pop(self.listing.name, None)
        self._ask(False)


def _message() -> QLabel:
    message = label(wrap=True)
    message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    message.setMinimumWidth(1)
    return message
