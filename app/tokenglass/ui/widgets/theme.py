"""Colours, sizes and icons: one scale of each, for light and dark, at any zoom."""

import contextlib
import tomllib
from collections.abc import Iterator
from functools import cache
from string import Template
from typing import Literal

from PySide6.QtCore import QByteArray, QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QFontInfo, QGuiApplication, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from tokenglass.folders import bundled, resource_text
from tokenglass.ui.richtext.formats import TextStyle

TypeSize = Literal["small", "body", "reading", "display"]
SCHEMES = ("system", "light", "dark")
MIN_ZOOM, MAX_ZOOM = 0.8, 2.0

_TYPE = {"small": 12, "body": 13, "reading": 14, "display": 22}
_SPACE = {"half": 2, "s1": 4, "control": 5, "radius": 6, "s2": 8, "s3": 12, "s4": 16, "s6": 24}
_ROLES = {
    QPalette.ColorRole.Window: "window",
    QPalette.ColorRole.WindowText: "text",
    QPalette.ColorRole.Base: "surface",
    QPalette.ColorRole.AlternateBase: "raised",
    QPalette.ColorRole.Text: "text",
    QPalette.ColorRole.PlaceholderText: "muted",
    QPalette.ColorRole.Button: "surface",
    QPalette.ColorRole.ButtonText: "text",
    QPalette.ColorRole.Highlight: "accent",
    QPalette.ColorRole.HighlightedText: "on_accent",
    QPalette.ColorRole.Accent: "accent",
    QPalette.ColorRole.Link: "accent",
}


class Theme(QObject):
    """The application's look. Widgets that paint themselves read it, and repaint when it has `changed`."""

    changed = Signal()

    def __init__(self, scheme: str = "system", zoom: float = 1.0) -> None:
        super().__init__()
        self.scheme, self.zoom, self.dark = scheme, zoom, False
        self._colours: dict[str, str] = {}
        self._mono = QFontInfo(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)).family()
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply)
        self._apply()

    def choose(self, scheme: str, zoom: float) -> None:
        self.scheme, self.zoom = scheme, round(min(max(zoom, MIN_ZOOM), MAX_ZOOM), 2)
        self._apply()

    def colour(self, name: str) -> QColor:
        return QColor(self._colours[name])

    def px(self, size: float) -> int:
        return round(size * self.zoom)

    def font(self, size: TypeSize = "body", *, mono: bool = False, bold: bool = False) -> QFont:
        font = QFont(self._mono) if mono else QFont(QApplication.font().family())
        font.setPixelSize(self.px(_TYPE[size]))
        font.setBold(bold)
        return font

    def text_style(self) -> TextStyle:
        return TextStyle(
            text=self.colour("text"),
            muted=self.colour("muted"),
            link=self.colour("accent"),
            code_background=self.colour("window"),
            border=self.colour("border"),
            highlight=self.colour("highlight"),
            dark=self.dark,
            mono=self.font(mono=True),
        )

    def icon(self, name: str) -> QIcon:
        return _icon(name, self._colours["muted"], self._colours["faint"], self.px(16))

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        """For building many widgets. Under a style sheet, each is styled again whenever it gets a new ancestor."""
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        sheet = application.styleSheet()
        application.setStyleSheet("")
        try:
            yield
        finally:
            application.setStyleSheet(sheet)

    def _apply(self) -> None:
        system_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        self.dark = self.scheme == "dark" or (self.scheme == "system" and system_dark)
        self._colours = tomllib.loads(resource_text(f"themes/{'dark' if self.dark else 'light'}.toml"))
        palette = QPalette(self.colour("surface"), self.colour("window"))
        for role, name in _ROLES.items():
            palette.setColor(role, self.colour(name))
        sizes = {name: self.px(size) for name, size in (_TYPE | _SPACE).items()}
        # Qt draws a corner square unless its radius fits exactly, so the slider's knob is derived from its parts.
        knob = sizes["s3"] + 2 * sizes["half"]
        sizes |= {"knob": (knob - sizes["s1"] + 1) // 2, "knob_radius": knob // 2}
        values = {name: f"{size}px" for name, size in sizes.items()} | self._colours
        style = Template(resource_text("themes/style.qss").partition("*/")[2])
        sheet = style.substitute(values, mono=self._mono, icons=bundled("resources/icons").as_posix())
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        if application.styleSheet() != sheet:
            application.setPalette(palette)
            application.setStyleSheet(sheet)
        self.changed.emit()


def application_icon() -> QIcon:
    return QIcon(_render(resource_text("icons/app.svg"), 256))


@cache
def _icon(name: str, colour: str, disabled: str, size: int) -> QIcon:
    icon = QIcon()
    for mode, ink in ((QIcon.Mode.Normal, colour), (QIcon.Mode.Disabled, disabled)):
        for scale in (1, 2, 3):
            icon.addPixmap(_render(resource_text(f"icons/{name}.svg").replace("currentColor", ink), size * scale), mode)
    return icon


def _render(svg: str, size: int) -> QPixmap:
    pixmap = QPixmap(size, size)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(QByteArray(svg.encode())).render(painter)
    return pixmap
