"""A drawing as the bytes of a file. It is painted at once, and the slow rest is returned as work for another thread."""

import re
from collections.abc import Callable
from functools import partial
from xml.etree import ElementTree

from PySide6.QtCore import QBuffer, QPoint, QRect
from PySide6.QtGui import QImage, QImageWriter, QPainter, QPicture
from PySide6.QtSvg import QSvgGenerator

from tokenglass.errors import InputError
from tokenglass.text.legible import legible
from tokenglass.ui.panels.figure.drawing import Drawing

_SCALES = (2, 1)  # The first is sharp on a slide.
_LONGEST_SIDE = 32_000  # Qt paints no further than 32,767 pixels.
_SVG = "http://www.w3.org/2000/svg"


def png(drawing: Drawing, title: str) -> Callable[[], bytes]:
    longest = max(drawing.size.width(), drawing.size.height())
    scale = next((scale for scale in _SCALES if scale * longest <= _LONGEST_SIDE), None)
    if scale is None:
        raise InputError("This chart is too long for a PNG. Save it as SVG, or save its numbers.")
    image = QImage(drawing.size * scale, QImage.Format.Format_ARGB32_Premultiplied)  # No coloured fringes on text.
    image.setDevicePixelRatio(scale)
    image.fill(0)
    image.setText("Title", legible(title))
    with QPainter(image) as painter:
        drawing.paint(painter)
    return partial(_encoded, image)


def svg(drawing: Drawing, title: str, mono: str) -> Callable[[], bytes]:
    """`mono` is the family of the fixed-width font."""
    buffer, generator = QBuffer(), QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)  # Qt would open it as text, and on Windows add carriage returns.
    generator.setOutputDevice(buffer)
    generator.setResolution(QPicture().logicalDpiX())  # A recording is scaled by any difference.
    generator.setViewBox(QRect(QPoint(), drawing.size))
    generator.setTitle(legible(title))
    generator.setDescription("A figure from Tokenglass")
    with QPainter(generator) as painter:
        drawing.paint(painter)
    return partial(_tidied, bytes(buffer.data().data()), mono)


def _encoded(image: QImage) -> bytes:
    buffer = QBuffer()
    QImageWriter(buffer, b"png").write(image)
    return bytes(buffer.data().data())


def _tidied(written: bytes, mono: str) -> bytes:
    """Qt writes characters that XML forbids, a group for every change of pen, and fonts that a reader may lack."""
    ElementTree.register_namespace("", _SVG)
    ElementTree.register_namespace("xlink", "http://www.w3.org/1999/xlink")
    root = ElementTree.fromstring(legible(written.decode(errors="replace")))
    _, _, width, height = root.attrib["viewBox"].split()
    root.attrib.update(width=width, height=height)
    for element in reversed(list(root.iter())):
        element[:] = [child for child in element if len(child) or child.tag != f"{{{_SVG}}}g"]
        if element.tag != f"{{{_SVG}}}text":
            element.attrib = {name: value for name, value in element.attrib.items() if not name.startswith("font-")}
        elif family := element.get("font-family"):
            name = re.sub(r"['\"\\]", "", family)
            element.set("font-family", f"'{name}', {'monospace' if family == mono else 'sans-serif'}")
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
