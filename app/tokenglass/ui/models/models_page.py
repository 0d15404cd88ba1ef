"""The manager's first page: the list, the ways to add to it, and the selected model."""

from collections.abc import Callable

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QLineEdit, QWidget

from tokenglass.library import fit
from tokenglass.library.inventory import Listing
from tokenglass.ui.models import words
from tokenglass.ui.models.details import Details
from tokenglass.ui.models.model_list import ModelList, Row
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import button, column, frame, row

_LIST_WIDTH = 280


class ModelsPage(QWidget):
    def __init__(self, workspace: Workspace, add: Callable[[str], object], choose_folder: Callable[[], object]) -> None:
        super().__init__()
        self._theme, self._host, self._library, self._add = workspace.theme, workspace.host, workspace.library, add
        self._selected = ""
        self.list, self.details = ModelList(self._theme), Details(workspace)
        self.hub_id = QLineEdit(placeholderText="Hub ID, as owner/name")
        self.hub_id.setAccessibleName("A Hugging Face ID or a folder to add")
        self.add_typed = button("Add", self._submit)
        self.add_folder = button("Add a folder…", choose_folder)
        self.add_folder.setToolTip("Or drop a model’s folder on this window")
        adding = column(row(self.hub_id, self.add_typed, spacing=4), self.add_folder, spacing=6, margins=(0, 0, 12, 0))
        self._side = frame(column(self.list, adding))
        self.setLayout(row(self._side, self.details, spacing=0))
        self.setFocusProxy(self.list)
        self.details.hide()

        self.list.picked.connect(self.select)
        self.list.activated.connect(self._activate)
        self.hub_id.returnPressed.connect(self._submit)
        self.hub_id.textChanged.connect(self._offer_adding)
        self._library.changed.connect(self._refresh)
        self._library.found.connect(self._show_found)
        self._host.installs.progressed.connect(self._show_rows)
        self._theme.changed.connect(self._restyle)
        self._offer_adding()
        self._restyle()

    def select(self, name: str) -> None:
        """With no name, the model that the window has chosen."""
        self._selected = name
        self._refresh()

    def _current(self, listings: list[Listing]) -> Listing:
        named = (listing for listing in listings if listing.name.lower() == self._selected.lower())
        return next(named, None) or next(filter(self._library.is_chosen, listings), listings[0])

    def _refresh(self) -> None:
        if contents := self._library.contents:
            self._show_rows()
            self.details.show_listing(self._current(contents.listings))
            self.details.show()

    def _show_rows(self) -> None:
        if contents := self._library.contents:
            groups: dict[str, list[Row]] = {"On this computer": [], "To download": []}
            for listing in contents.listings:
                here = listing.copies or not (listing.source and listing.source.repository)
                row = Row(listing.title, listing.name, words.summary(listing), *self._badge(listing, contents.memory))
                groups["On this computer" if here else "To download"].append(row)
            rows = [row for title, members in groups.items() if members for row in (Row(title), *members)]
            self.list.show_rows(rows, self._current(contents.listings).name)

    def _badge(self, listing: Listing, memory: fit.Memory) -> tuple[str, str]:
        if install := self._host.installs.running.get(listing.name):
            progress = install.progress
            if progress and progress.activity == "download" and progress.total:
                return f"{progress.done * 100 // progress.total}%", "accent"
            return "Installing" if progress else "Waiting", "accent"
        if self._library.is_chosen(listing) and self._host.state in ("loading", "ready"):
            return "In use" if self._host.state == "ready" else "Loading", "accent"
        needed = fit.memory_needed(listing, listing.copies[0].precision if listing.copies else "int8")
        if needed and memory.verdict(needed) == "no":
            return "Too large", "danger"
        return "Untested" if listing.entry and not listing.entry.tried else "", "muted"

    def _activate(self) -> None:
        """Enter or a double click loads a model that is here. A download starts only from its own button."""
        listing = self.details.listing
        if listing and listing.copy(self.details.precision) and self.details.action.text() == "Use this model":
            self.details.action.click()
        else:
            self.details.action.setFocus()

    def _submit(self) -> None:
        if name := self.hub_id.text().strip().removeprefix("https://").removeprefix("huggingface.co/"):
            self._add(name)

    def _show_found(self, name: str) -> None:
        self.hub_id.clear()
        self.list.setFocus()
        self.select(name)

    def _offer_adding(self) -> None:
        self.add_typed.setEnabled(bool(self.hub_id.text().strip()))

    def _restyle(self) -> None:
        px = self._theme.px
        self._side.setFixedWidth(min(px(_LIST_WIDTH), self.screen().availableSize().width() // 3))
        self.add_folder.setIcon(self._theme.icon("folder"))
        self.add_folder.setIconSize(QSize(px(16), px(16)))
        self._refresh()
