"""Saves a chart as a figure, and reads its words back from the SVG."""

from xml.etree import ElementTree

from PySide6.QtGui import QImage
from PySide6.QtSvg import QSvgRenderer

SVG = "{http://www.w3.org/2000/svg}"


def figure_words(app, button, stem):
    """Saves `stem` in both formats, checks that the SVG is all vectors, and returns its text with single spaces."""
    assert button.isEnabled()
    png, svg = stem.with_suffix(".png"), stem.with_suffix(".svg")
    button.save_picture(png)
    button.save_picture(svg)
    app.until(svg.exists)
    assert QImage(str(png)).size() == QSvgRenderer(str(svg)).defaultSize() * 2
    root = ElementTree.parse(svg).getroot()
    assert not {element.tag.removeprefix(SVG) for element in root.iter()} & {"image", "script", "foreignObject", "a"}
    return " ".join(" ".join(element.text or "" for element in root.iter(f"{SVG}text")).split())
