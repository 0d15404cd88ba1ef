"""Saves a chart as a figure, or its numbers as a table."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from tokenglass.errors import InputError
from tokenglass.storage.export import write_file
from tokenglass.ui.panels.figure import formats
from tokenglass.ui.panels.figure.drawing import Drawing, stacked
from tokenglass.ui.panels.figure.origin import Origin
from tokenglass.ui.panels.figure.sheet import Words, sheet
from tokenglass.ui.panels.figure.unrolling import unrolled
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ToolButton
from tokenglass.ui.widgets.files import ask_where

Table = Iterable[Sequence[str | int | float | None]]
"""The first row names the columns."""

_LEAST_WIDTH = 640


def csv_bytes(table: Table) -> bytes:
    """With a byte order mark, which Excel needs to read UTF-8. Text that looks like a formula gets an apostrophe."""
    text = io.StringIO()
    for cells in table:
        csv.writer(text).writerow(
            f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in cells
        )
    return text.getvalue().encode("utf-8-sig", "replace")


class SaveButton(ToolButton):
    """A button that saves a chart as a figure, in PNG or SVG, or its numbers as a table.

    Each function is called once a file has been chosen, and describes what is then on show.

    `chart` gives a widget, or several to set one under another. The figure has them and what is inside them, at least
    640 pixels wide, and whole where they scroll. It leaves out hidden widgets, controls, and whatever is marked with
    `figure.unrolling.screen_only`. A widget that pans, zooms or copies pixmaps should have a method
    `drawing(width) -> Drawing`, which is used in place of its paint event: see `embeddings/cloud.py`. One with a
    method `figure_height() -> int` is painted at that height.

    `title` is the line over it, by default the `name`. Further lines are set smaller.
    `origin` gives the prompt, model and settings that made the numbers. `figure/origin.py` has `of_focus` for a token
    of the chat, `of_subject` for a deep panel's subject, and `of_texts` for a panel's own texts. Each returns a
    dictionary, to which `| {"Lens": "fitted"}` adds a line.
    `legend` says what each of the theme's colours means, unless one of the widgets does. `note` goes under it.
    """

    def __init__(
        self,
        workspace: Workspace,
        name: str,
        chart: Callable[[], QWidget | Sequence[QWidget]],
        table: Callable[[], Table],
        title: Callable[[], str] = str,
        *,
        origin: Callable[[], Origin] = dict,
        legend: Callable[[], Mapping[str, str]] = dict,
        note: Callable[[], str] = str,
    ) -> None:
        super().__init__(workspace.theme, "Save the chart or its numbers", icon="save")
        self._workspace, self._chart, self._table = workspace, chart, table
        self._words: Callable[[], Words] = lambda: Words(title() or name.capitalize(), legend(), note(), origin())
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        menu = QMenu(self)
        menu.addAction("Save the chart as PNG…", lambda: ask_where(self, name, "png", self.save_picture))
        menu.addAction("Save the chart as SVG…", lambda: ask_where(self, name, "svg", self.save_picture))
        menu.addAction("Save the numbers as CSV…", lambda: ask_where(self, name, "csv", self.save_numbers))
        self.setMenu(menu)

    def save_picture(self, path: Path) -> None:
        """A name that ends in .svg gets SVG, and any other PNG."""
        words = self._words()
        with ExitStack() as restoring:
            figure = self._figure(words, restoring)
            try:
                if path.suffix.lower() == ".svg":
                    self._write(path, formats.svg(figure, words.title, self._theme.font(mono=True).family()))
                else:
                    self._write(path, formats.png(figure, words.title))
            except InputError as error:
                self._workspace.problem.emit(str(error))

    def save_numbers(self, path: Path) -> None:
        rows = list(self._table())
        self._write(path, lambda: csv_bytes(rows))

    def _figure(self, words: Words, restoring: ExitStack) -> Drawing:
        chart, px = self._chart(), self._theme.px
        widgets = [chart] if isinstance(chart, QWidget) else [widget for widget in chart if not widget.isHidden()]
        width = max([px(_LEAST_WIDTH), *(widget.width() for widget in widgets)])
        parts = [unrolled(widget, width, restoring) for widget in widgets]
        return sheet(self._theme, stacked(parts, px(8)), words, width)

    def _write(self, path: Path, content: Callable[[], bytes]) -> None:
        workspace = self._workspace
        workspace.background.fetch(
            lambda: write_file(path, [content()]), lambda _: workspace.notice.emit(f"Saved {path}")
        )
