"""The model that finds passages by their meaning: where it is, and its download."""

import hashlib
import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from tokenglass.errors import DamagedModelError, TokenglassError
from tokenglass.folders import bundled, data_folder
from tokenglass.progress import Report

NAME, TITLE = "all-minilm-l6-v2", "all-MiniLM-L6-v2"
REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
GRAPH, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
DOWNLOAD_BYTES = 23_684_031

_SHA256 = {
    GRAPH: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}


def location() -> Path | None:
    """Its folder, beside the app or in the data folder. None if it is not installed."""
    return next((folder for folder in (bundled(f"models/{NAME}"), _own_folder()) if folder.is_dir()), None)


def verify(folder: Path) -> None:
    if damaged := _damaged(folder):
        raise DamagedModelError(f"{folder / damaged} is missing or damaged. Delete {folder}, and download it again.")


def install(report: Report) -> Path:
    """Download it, unless it is there. It arrives whole or not at all, and a stopped download goes on later."""
    if folder := location():
        return folder
    # Imported here, so that a launch loads no network code.
    from tokenglass.library.download import Download

    target, workshop = _own_folder(), data_folder() / "unfinished" / NAME
    try:
        for parent in (target.parent, workshop.parent):
            parent.mkdir(parents=True, exist_ok=True)
        with FileLock(workshop.with_name(f"{NAME}.lock"), timeout=0):
            fetched = Download(REPOSITORY, REVISION, workshop, report).fetch(list(_SHA256))
            if not (damaged := _damaged(fetched)):
                fetched.rename(target)
            shutil.rmtree(workshop, ignore_errors=True)
    except Timeout as error:
        raise TokenglassError(f"Another Tokenglass is downloading {TITLE}. Try again when it has finished.") from error
    except OSError as error:
        raise TokenglassError(f"{TITLE} could not be installed in {data_folder()}: {error.strerror}.") from error
    if damaged:
        raise TokenglassError(f"The download of {TITLE} failed: {damaged} arrived damaged, and was deleted. Try again.")
    return target


def _own_folder() -> Path:
    return data_folder() / "models" / NAME


def _damaged(folder: Path) -> str | None:
    """The first file that is not as it was published."""
    for name, expected in _SHA256.items():
        if not (folder / name).is_file() or hashlib.sha256((folder / name).read_bytes()).hexdigest() != expected:
            return name
    return None
