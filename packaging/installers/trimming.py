"""Removes what the app never uses. `binaries.check` then finds any library that went too soon."""

import re
import shutil
from pathlib import Path

QT_MODULES = ("Core", "Gui", "Widgets", "Svg", "Network")
_MODULES = "|".join(QT_MODULES)
# The files of PySide6 that stay. Qt's libraries remain separate files, so that a user can replace them.
_QT = re.compile(
    rf"""
      [^/]+\.py | support/.+\.py
    | Qt({_MODULES})\.(abi3\.so|pyd) | (lib)?pyside6\.abi3\.(so\..+|dll|.+\.dylib)
    | (Qt/lib/lib)?Qt6({_MODULES}|DBus|XcbQpa|WaylandClient)\.(so\.6|dll) | Qt/lib/libicu.+
    | Qt/lib/Qt({_MODULES}|DBus)\.framework/Versions/.+
    | (Qt/)?plugins/(
          platforms/(lib)?q(xcb|wayland|windows|cocoa|offscreen)
        | (imageformats/(lib)?qsvg | iconengines/(lib)?qsvgicon)
        | platforminputcontexts/lib(compose|ibus)platforminputcontextplugin
        | platformthemes/libqxdgdesktopportal
        | wayland-(shell-integration/libxdg-shell | decoration-client/\w+)
      )\.(so|dll|dylib)
    """,
    re.VERBOSE,
)
_STANDARD = "config-* ctypes/test curses ensurepip idlelib lib2to3 pydoc_data test tkinter turtle* venv"
# These link to libraries that we do not carry. Python's uuid works without its C part.
_EXTENSIONS = "_crypt* _ctypes_test* _curses* _test* _tkinter* _uuid* _xx* nis* readline* xx* *.ico *.cat"
_WHEELS = """
    bin .lock numpy/**/tests numpy/_core/include numpy/_core/lib numpy/f2py onnx/backend onnx/test
    pypdfium2_cli onnxruntime/datasets onnxruntime/quantization onnxruntime/tools onnxruntime/transformers
    onnxruntime/capi/libonnxruntime.* onnxruntime/capi/onnxruntime.dll shiboken6/include shiboken6/lib
    shiboken6/*140*.dll **/*.pyi **/*.lib **/*.h **/*.cc
"""


def trim(library: Path) -> None:
    """`library` is Python's standard library, with site-packages in it."""
    site = library / "site-packages"
    extensions = library / "lib-dynload" if (library / "lib-dynload").exists() else library.parent / "DLLs"
    for folder, patterns in ((library, _STANDARD), (extensions, _EXTENSIONS), (site, _WHEELS)):
        for path in [path for pattern in patterns.split() for path in folder.glob(pattern)]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
    for path in sorted((site / "PySide6").rglob("*"), reverse=True):
        if not path.is_dir():
            if not _QT.fullmatch(path.relative_to(site / "PySide6").as_posix()):
                path.unlink()
        elif not any(path.iterdir()):
            path.rmdir()
