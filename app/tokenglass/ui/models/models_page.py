"""The manager's first page: the list, the ways to add to it, and the selected model."""

from collections.abc import Callable

from PySide6.QtWidgets import QLineEdit, QWidget

from tokenglass.library import catalogue, fit, found
from tokenglass.library.inventory import Listing
from tokenglass.progress import size_text
from tokenglass.ui.models import words
from tokenglass.ui.models.details import Details
from tokenglass.ui.models.model_list import ModelList, Row
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import button, column, frame, row

_LIST_WIDTH = 310
_HERE, _TO_DOWNLOAD, _UNTESTED, _UNUSABLE = "On this computer", "To download", "Untested", "Found, but cannot be opened"
_GROUPS = (_HERE, *(f"In {program}" for program in found.PROGRAMS), _UNUSABLE, _TO_DOWNLOAD, _UNTESTED)
_FOLDS = (_UNUSABLE, _UNTESTED)


class ModelsPage(QWidget):
    """The list of models, beside the details of the selected one."""

    def __init__(
        self,
        workspace: Workspace,
        add: Callable[[str], object],
        choose_folder: Callable[[], object],
        choose_file: Callable[[], object],
    ) -> None:
        super().__init__()
        self._theme, self._host, self._library, self._add = workspace.theme, workspace.host, workspace.library, add
        self._selected = ""
        self._unfolded: set[str] = set()
        self.list, self.details = ModelList(self._theme), Details(workspace)
        self.hub_id = QLineEdit(placeholderText="Hugging Face ID")
        self.hub_id.setAccessibleName("A Hugging Face ID or a folder to add")
        self.add_typed = button("Add", self._submit)
        self.add_folder = button("Add a folder…", choose_folder)
        self.add_folder.setToolTip("Or drop a model’s folder on this window")
        self.add_file = button("Add a GGUF file…", choose_file)
        self.add_file.setToolTip("Or drop it on this window")
        typing, choosing = row(self.hub_id, self.add_typed, spacing=4), row(self.add_folder, self.add_file, spacing=4)
        adding = column(typing, choosing, spacing=6, margins=(0, 0, 12, 0))
        self._side = frame(column(self.list, adding))
        self.setLayout(row(self._side, self.details, spacing=0))
        self.setFocusProxy(self.list)
        self.details.hide()

        self.list.picked.connect(self.select)
        self.list.toggled.connect(self._toggle)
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
        if self._library.contents:
            self._show_rows()
            self.details.show_listing(self._current(self._library.listings))
            self.details.show()

    def _show_rows(self) -> None:
        if not (contents := self._library.contents):
            return
        listings = self._library.listings
        current, rows = self._current(listings), []
        for group in _GROUPS:
            members = [listing for listing in listings if self._group(listing) == group]
            if members and group in _FOLDS:
                rows.append(Row(f"{group} ({len(members)})", f"fold: {group}", unfolded=group in self._unfolded))
                if group not in self._unfolded:
                    members = [listing for listing in members if listing is current]
            elif members:
                rows.append(Row(group))
            for listing in members:
                summary, badge = words.summary(listing), self._badge(listing, contents.memory)
                tall = bool(listing.entry and summary == listing.entry.good_for)
                rows.append(Row(listing.title, listing.name, summary, *badge, tall=tall))
        self.list.show_rows(rows, current.name)

    def _group(self, listing: Listing) -> str:
        if listing.program and not (listing.deletable() or listing.added or self._library.is_chosen(listing)):
            return f"In {listing.program}" if listing.source else _UNUSABLE
        if listing.copies or not (listing.source and listing.source.repository):
            return _HERE
        begun = listing.unfinished or listing.name in self._host.installs.running
        return _UNTESTED if listing.entry and not listing.entry.tried and not begun else _TO_DOWNLOAD

    def _toggle(self, name: str) -> None:
        self._unfolded ^= {name.removeprefix("fold: ")}
        self._show_rows()

    def _badge(self, listing: Listing, memory: fit.Memory) -> tuple[str, str]:
        if install := self._host.installs.running.get(listing.name):
            progress = install.progress
            if progress and progress.activity == "download" and progress.total:
                return f"{progress.done * 100 // progress.total}%", "accent"
            waits = not progress or progress.activity in ("rate limit", "outage")
            return "Waiting" if waits else "Installing", "accent"
        if self._library.is_chosen(listing) and self._host.state in ("loading", "ready"):
            return "In use" if self._host.state == "ready" else "Loading", "accent"
        needed = memory.needed(listing, words.first_precision(listing, memory))
        if needed and memory.verdict(needed) == "no":
            return "Too large", "danger"
        if listing.name == catalogue.recommended_name():
            return "Recommended", "accent"
        if listing.entry and not listing.copies:
            return size_text(listing.entry.download_bytes), "muted"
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
        self._refresh()
