"""NOTICES.txt: the licence of everything that an installer carries."""

import html
import re
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from ziafont.font import Font

from installers.targets import LINUX, WINDOWS, Target
from installers.tools import ROOT, conda_packages, pins

_NAMES = re.compile("(?i)licen[cs]e|copying|notice|thirdpartynotices")
_QT = """Qt {version} and PySide6 {version} are Copyright (C) The Qt Company Ltd. and other contributors. They are used
unchanged, under the GNU Lesser General Public License 3, whose text follows, with that of the GPL which it extends.
They are separate files, in the folders PySide6 and shiboken6 of site-packages, and you may replace them with your own
builds. Their source code is at https://download.qt.io/archive/qt/ and
https://download.qt.io/official_releases/QtForPython/."""
_MODEL = """Granite-4.0-350M is by IBM's Granite Team (https://huggingface.co/ibm-granite/granite-4.0-350m), under
Apache-2.0. It has been changed: converted to ONNX, with its weights rounded to 8 bits."""
_EMBEDDING_MODEL = """all-MiniLM-L6-v2 is by Sentence Transformers
(https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2), under Apache-2.0. This is Xenova's conversion of it to
ONNX, with 8-bit weights (https://huggingface.co/Xenova/all-MiniLM-L6-v2), unchanged."""
_FONTS = "ziamath carries STIX Two Math, under OFL-1.1, and ziafont carries DejaVu Sans. These are their own notices."
# What the packages that ship no licence file are under.
_WITHOUT_FILES = {
    "cobble": "By Michael Williamson, under BSD-2-Clause.",
    "latex2mathml": "By Ronie Martinez, under MIT. Its unimathsymbols.txt is © 2011 Günter Milde, under LPPL-1.3c.",
    "libsqlite": "SQLite is in the public domain.",
    "pyside6_essentials": "See Qt, above.",
    "shiboken6": "See Qt, above.",
    "tokenizers": "By Hugging Face, under Apache-2.0.",
}


def gather(target: Target, site: Path, packages: dict[str, Path]) -> str:
    sections = [
        ("Tokenglass", _read([ROOT / "LICENSE"])),
        ("The models", f"{_MODEL}\n\n{_EMBEDDING_MODEL}"),
        ("Fonts", "\n\n".join((_FONTS, *_fonts(site)))),
        *_qt(site),
    ]
    standard = list(_standard_texts(" ".join([*(text for _, text in sections), *_WITHOUT_FILES.values()])))
    for name, folder in sorted(packages.items()):
        sections.append((folder.name, _WITHOUT_FILES.get(name) or _read((folder / "info/licenses").rglob("*"))))
    for wheel in sorted(metadata.distributions(path=[str(site)]), key=lambda wheel: wheel.name.lower()):
        files = (site / file for file in wheel.files or () if _NAMES.match(file.name) or "licenses" in file.parts)
        known = _WITHOUT_FILES.get(wheel.name.lower().replace("-", "_"))
        sections.append((f"{wheel.name} {wheel.version}", known or _read(files)))
    if target is WINDOWS:
        sections.append(("The installer", "Made with NSIS, Copyright (C) its contributors, under the Zlib licence."))
    if lacking := [title for title, text in sections if not text]:
        sys.exit(f"No licence was found for {', '.join(lacking)}. See {__file__}.")
    sections += standard
    return "\n\n".join(f"{'=' * 78}\n{title}\n{'=' * 78}\n\n{text.strip()}" for title, text in sections) + "\n"


def _fonts(site: Path) -> Iterator[str]:
    """A wheel's licence files leave out its fonts, which hold their terms themselves."""
    for file in sorted(site.rglob("*.[ot]tf")):
        names = Font(file).info.names
        yield f"{names.name}\n{names.copyright.strip()}\n{names.license}"


def _qt(site: Path) -> Iterator[tuple[str, str]]:
    """The wheels name none of the code that Qt borrows, so conda-forge's packages of it are asked."""
    [wheel] = metadata.distributions(name="PySide6_Essentials", path=[str(site)])
    packages = conda_packages(LINUX.conda, pins("pins/conda-notices.txt"))
    qt = packages.pop("qt6-main")
    lgpl, gpl = _read((qt / "info/licenses").rglob("*")), _standard_text("GPL-3.0")
    yield "Qt and PySide6", "\n\n".join((_QT.format(version=wheel.version), lgpl, gpl))
    bill = _read(file for module in ("qtbase", "qtsvg") for file in qt.glob(f"lib/qt6/sbom/{module}-*.spdx"))
    entry = r"(?s)Name: (?!Test|Platform)\w+_Attribution_(\S+).*?Concluded: ([^\n]+).*?Text: (?:<text>(.*?)</text>)?"
    parts = (f"{name}, under {licence}\n{html.unescape(owners)}" for name, licence, owners in re.findall(entry, bill))
    yield "Parts of Qt by others", "\n\n".join(parts)
    for name, folder in sorted(packages.items()):
        yield f"{name}, in Qt", _read((folder / "info/licenses").rglob("*"))


def _standard_texts(text: str) -> Iterator[tuple[str, str]]:
    """The licences that `text` only names."""
    named = set(re.findall(r"(?:under|OR|AND)\s([\w.-]+\w)", text))
    return ((name, found) for name in sorted(named) if (found := _standard_text(name)))


def _standard_text(name: str) -> str:
    return _read([Path(str(metadata.distribution("spdx").locate_file(f"spdx/data/{name}.txt")))])


def _read(files: Iterable[Path]) -> str:
    texts = (file for file in sorted(files) if file.is_file() and file.suffix.lower() not in (".docx", ".rtf", ".py"))
    return "\n\n".join(file.read_text(encoding="utf-8", errors="replace") for file in texts)
