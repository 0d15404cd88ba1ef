"""The bars of the Next token panel."""

from collections import Counter
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFocusEvent, QFont, QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenglass.engine.records import Candidate, Odds
from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.chart import describe
from tokenglass.ui.widgets.controls import LEFT, RIGHT, announce, fitted, plain_tooltip
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import counted, percent, quoted, signed

_ROW, _ROOMY_ROW = 20, 30


@dataclass(frozen=True)
class Bar:
    """A candidate's row or, with no candidate, the row for the rest of the vocabulary."""

    name: str
    p_model: float
    p_sampled: float
    draws: int | None
    candidate: Candidate | None = None
    chosen: bool = False
    ruled_out: bool = False


@dataclass(frozen=True)
class CutLine:
    text: str


def lay_out(odds: Odds, chosen: Candidate | None, draws: Counter[int] | None, room: int) -> list[Bar | CutLine]:
    """As many leading candidates as `room` rows allow, the chosen token wherever it ranks, the cut and the rest."""
    shown = list(odds.top[: max(room - 2, 1)])
    if chosen and chosen.rank > len(shown):
        shown = [*odds.top[: max(room - 3, 1)], chosen]
    rows: list[Bar | CutLine] = []
    for place, token in enumerate(shown, 1):
        name = piece_label(token.piece) + (f"  #{token.rank:,}" if token.rank != place else "")
        count = draws[token.id] if draws else None
        is_chosen = bool(chosen and token.id == chosen.id)
        ruled_out = bool(odds.ruled_out and token.id in odds.ruled_out.listed)
        rows.append(Bar(name, token.p_model, token.p_sampled, count, token, is_chosen, ruled_out))

    survivors = [place for place, token in enumerate(shown, 1) if token.p_sampled > 0]
    all_shown = len(survivors) == odds.kept
    # The rest is the whole less what is shown. It is possible, however slightly, unless the sampler cut all of it.
    rest_model = max(1 - sum(token.p_model for token in shown), 1e-12)
    rest_sampled = 0 if all_shown else max(1 - sum(token.p_sampled for token in shown), 1e-12)
    rest_draws = draws.total() - sum(draws[token.id] for token in shown) if draws else None
    rows.append(Bar(f"{odds.vocabulary - len(shown):,} others", rest_model, rest_sampled, rest_draws))
    cut = (
        f"{odds.cut} keeps {odds.kept:,} of {odds.vocabulary:,}" if odds.cut else f"no cut: all {odds.kept:,} are kept"
    )
    rows.insert(survivors[-1] if all_shown and not odds.ruled_out else len(rows), CutLine(cut))
    return rows


class OddsChart(QWidget):
    """The bar chart of the next token's candidates.

    Each row has two bars on one scale, from 0 to 100%: the model's above, the sampler's below.
    """

    picked = Signal(int)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._data: tuple[Odds, Candidate | None, Counter[int] | None] | None = None
        self._all_rows: list[Bar | CutLine] = []
        self._logits = self._pickable = False
        self._current = -1
        self.setAccessibleName("Candidates for this token")
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_odds(
        self, odds: Odds, chosen: Candidate | None, draws: Counter[int] | None, *, logits: bool, pickable: bool
    ) -> None:
        self._data, self._logits, self._pickable = (odds, chosen, draws), logits, pickable
        self._all_rows = lay_out(odds, chosen, draws, len(odds.top) + 3)
        describe(self, map(self._spoken, self.all_rows()))
        self.setMaximumHeight(self._theme.px(_ROOMY_ROW) * (len(self.all_rows()) + 1))
        self.update()

    def rows(self) -> list[Bar | CutLine]:
        return lay_out(*self._data, self.height() // self._theme.px(_ROW) - 1) if self._data else []

    def all_rows(self) -> list[Bar | CutLine]:
        """Every listed candidate, a chosen one that is not listed, the cut and the rest, whether or not they fit."""
        return self._all_rows

    def row_rect(self, index: int) -> QRectF:
        """The column titles are row -1."""
        height = self._pitch
        return QRectF(0, (index + 1) * height, self.width(), height)

    def figure_height(self) -> int:
        return self._theme.px(_ROW) * (len(self.all_rows()) + 1)

    def minimumSizeHint(self) -> QSize:
        return QSize(self._theme.px(240), self._theme.px(_ROW) * 6)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(self._theme.font("small"))
            for title, (place, ink) in self._columns(self.row_rect(-1)).items():
                painter.setPen(self._theme.colour(ink))
                painter.drawText(place, RIGHT, title)
            painter.setPen(self._theme.colour("muted"))
            painter.drawText(self.row_rect(-1).adjusted(self._theme.px(18), 0, 0, 0), LEFT, "token")
            for index, row in enumerate(self.rows()):
                if isinstance(row, Bar):
                    self._paint_bar(painter, row, self.row_rect(index), current=index == self._current)
                else:
                    self._paint_cut(painter, row, self.row_rect(index))

    @property
    def _pitch(self) -> int:
        """Rows spread out once all of them fit."""
        return max(self.height() // (len(self.all_rows()) + 1), self._theme.px(_ROW))

    def _columns(self, rect: QRectF) -> dict[str, tuple[QRectF, str]]:
        inks = {"logit": "muted", "model": "model", "sampled": "sampled", "drawn": "sampled"}
        hidden = {"logit": not self._logits, "drawn": not (self._data and self._data[2])}
        titles = [title for title in inks if not hidden.get(title)]
        width = self._theme.px(
            64 if self.width() > self._theme.px(400) or (self._data and self._data[0].ruled_out) else 56
        )
        left = rect.right() - self._theme.px(4) - width * len(titles)
        return {t: (QRectF(left + i * width, rect.top(), width, rect.height()), inks[t]) for i, t in enumerate(titles)}

    def _paint_bar(self, painter: QPainter, bar: Bar, rect: QRectF, *, current: bool) -> None:
        theme, px = self._theme, self._theme.px
        painter.setPen(Qt.PenStyle.NoPen)
        if bar.chosen or (current and self._pickable and bar.candidate):
            painter.setBrush(theme.colour("hover" if current and self._pickable else "raised"))
            painter.drawRoundedRect(rect, px(4), px(4))
        columns = self._columns(rect)
        numbers_left = next(iter(columns.values()))[0].left()
        start = min(px(136), max(numbers_left * 0.6, px(104)), numbers_left)  # The names come before the bars.
        span = numbers_left - start
        thick = rect.height() / 4
        for value, ink, offset in ((bar.p_model, "model", -thick - px(1)), (bar.p_sampled, "sampled", px(1))):
            if value > 0 and span:
                painter.setBrush(theme.colour(ink))
                painter.drawRoundedRect(
                    QRectF(start, rect.center().y() + offset, max(value * span, 1), thick), 1.5, 1.5
                )
        if bar.draws is not None and self._data and self._data[2]:
            x = start + span * bar.draws / self._data[2].total()
            painter.fillRect(QRectF(x - 1, rect.center().y() - px(1), 2, thick + px(4)), theme.colour("text"))

        font = theme.font("small", mono=bar.candidate is not None, bold=bar.chosen)
        font = QFont(font)
        font.setStrikeOut(bar.ruled_out)
        painter.setFont(font)
        painter.setPen(theme.colour("text" if bar.candidate and (bar.p_sampled > 0 or bar.chosen) else "muted"))
        metrics, room = QFontMetrics(font), int(start) - px(24)
        name = metrics.elidedText(bar.name, Qt.TextElideMode.ElideMiddle, room)
        if bar.candidate is None:
            name = fitted(metrics, [bar.name, "others"], room)
        painter.drawText(rect.adjusted(px(18), 0, 0, 0), LEFT, name)
        if bar.chosen:
            painter.drawText(rect.adjusted(px(5), 0, 0, 0), LEFT, "✓")
        painter.setFont(theme.font("small", bold=bar.chosen))
        cells = {
            "logit": signed(bar.candidate.logit) if bar.candidate else "",
            "model": percent(bar.p_model),
            "sampled": "ruled out" if bar.ruled_out else percent(bar.p_sampled),
            "drawn": f"{bar.draws or 0:,}",
        }
        for title, (place, _) in columns.items():
            painter.drawText(place, RIGHT, cells[title])

    def _paint_cut(self, painter: QPainter, cut: CutLine, rect: QRectF) -> None:
        painter.setFont(self._theme.font("small"))
        painter.setPen(QPen(self._theme.colour("sampled"), 1, Qt.PenStyle.DashLine))
        gap = painter.fontMetrics().horizontalAdvance(cut.text) / 2 + self._theme.px(8)
        y = int(rect.center().y())
        painter.drawLine(0, y, int(rect.center().x() - gap), y)
        painter.drawLine(int(rect.center().x() + gap), y, self.width(), y)
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, cut.text)

    def _candidates(self) -> dict[int, Candidate]:
        return {i: row.candidate for i, row in enumerate(self.rows()) if isinstance(row, Bar) and row.candidate}

    def _point_at(self, index: int) -> None:
        self._current = index
        token = self._candidates().get(index)
        offer = "\nClick to go on from here with this token." if self._pickable else ""
        self.setToolTip(
            plain_tooltip(f"{quoted(token.piece)}, ID {token.id}, rank {token.rank:,}{offer}") if token else ""
        )
        self.setCursor(Qt.CursorShape.PointingHandCursor if token and self._pickable else Qt.CursorShape.ArrowCursor)
        self.update()

    def _spoken(self, row: Bar | CutLine) -> str:
        if isinstance(row, CutLine):
            return row.text
        figures = [f"logit {signed(row.candidate.logit)}"] if self._logits and row.candidate else []
        figures.append(f"model {percent(row.p_model)}")
        sampled = f"sampled {percent(row.p_sampled)}" if row.p_sampled else "cut"
        figures.append("ruled out by the schema" if row.ruled_out else sampled)
        if row.draws is not None:
            figures.append(f"drawn {counted(row.draws, 'time')}")
        return f"{row.name}{', chosen' * row.chosen}: {', '.join(figures)}"

    def _step_to(self, index: int) -> None:
        self._point_at(index)
        announce(self, self._spoken(self.rows()[index]))

    def _pick(self) -> None:
        if self._pickable and (token := self._candidates().get(self._current)):
            self.picked.emit(token.id)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._point_at(int(event.position().y()) // self._pitch - 1)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self._pick()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """The first click has already picked, and other candidates are under the pointer by now."""

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at(-1)

    def focusInEvent(self, event: QFocusEvent) -> None:
        """The row that Enter would pick also shows where the keyboard is."""
        if event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason):
            self._point_at(0)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._point_at(-1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        places = list(self._candidates())
        if event.key() == Qt.Key.Key_Down and places:
            self._step_to(next((place for place in places if place > self._current), places[0]))
        elif event.key() == Qt.Key.Key_Up and places:
            self._step_to(next((place for place in reversed(places) if place < self._current), places[-1]))
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self._pick()
        else:
            super().keyPressEvent(event)
