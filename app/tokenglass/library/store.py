"""The converted models in the data folder: finding them, and adding one whole or not at all."""

import contextlib
import errno
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from tokenglass.convert.architecture import Architecture, describe
from tokenglass.errors import DamagedModelError, InputError, TokenglassError
from tokenglass.files import read_json_object
from tokenglass.folders import bundled, data_folder
from tokenglass.library.folder import GRAPH, MANIFEST, PRECISIONS, TEXT_FILES, Manifest, read_manifest, seal, verify
from tokenglass.library.source import FOLDER_KEY, Source
from tokenglass.progress import Progress, Report
from tokenglass.text.template import read_template
from tokenglass.text.tokenizer import Tokenizer


def location(source: Source, precision: str) -> Path:
    """Where the converted model is, or would be. A folder that is already converted is used where it is."""
    if source.folder and (source.folder / MANIFEST).exists():
        return source.folder
    if precision not in PRECISIONS:
        raise InputError(f"This version cannot convert to {precision}. Use {' or '.join(PRECISIONS)}.")
    name = f"models/{source.key}.{precision}"
    return bundled(name) if (bundled(name) / MANIFEST).is_file() else data_folder() / name


def is_bundled(folder: Path) -> bool:
    """Whether an installer put this model beside the app. It is used where it is, and never changed or removed."""
    return folder.parent == bundled("models")


def installed() -> list[tuple[Path, Manifest]]:
    found = []
    for parent in dict.fromkeys((bundled("models"), data_folder() / "models")):
        for manifest in sorted(parent.glob(f"*/{MANIFEST}")):
            with contextlib.suppress(TokenglassError):
                found.append((manifest.parent, read_manifest(manifest.parent)))
    return found


def install(source: Source, precision: str, report: Report) -> Path:
    """Download and convert, unless a sound copy is there. A damaged copy is replaced."""
    target = location(source, precision)
    if target == source.folder or is_bundled(target):
        verify(target, report)
        return target
    with _workshop(source, report) as workshop:
        with contextlib.suppress(DamagedModelError):
            verify(target, report)
            return target
        downloads, staging = workshop / "downloads", workshop / "converting"
        shutil.rmtree(staging, ignore_errors=True)  # What a killed conversion left.
        try:
            _convert(source, source.folder or _download(source, downloads, report), precision, staging, report)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(target, ignore_errors=True)
            staging.rename(target)
        except (DamagedModelError, InputError):
            shutil.rmtree(downloads, ignore_errors=True)  # These files would fail the same way again.
            raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        shutil.rmtree(workshop, ignore_errors=True)
        _remove_superseded(source, precision, target)
    return target


def text_folder(source: Source, report: Report) -> Path:
    """A folder with the model's tokenizer and template. The weights are never downloaded for this."""
    if source.folder:
        return source.folder
    for precision in PRECISIONS:
        if (folder := location(source, precision)).is_dir():
            return folder
    with _workshop(source, report) as workshop:
        folder = workshop / "text"
        if not folder.is_dir():
            staging = workshop / "copying"
            _copy_text_files(_download(source, workshop / "downloads", report, weights=False), staging)
            staging.rename(folder)
        return folder


@contextlib.contextmanager
def _workshop(source: Source, report: Report) -> Iterator[Path]:
    """The folder for this model's unfinished work, which one process at a time may use."""
    folder = data_folder() / "unfinished" / source.key
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_name(f"{folder.name}.lock"))
        while not lock.is_locked:
            with contextlib.suppress(Timeout):
                lock.acquire(timeout=0.1)
                break
            report(Progress("wait"))
        try:
            yield folder
        finally:
            lock.release()
    except OSError as error:
        cause = error.strerror or error
        advice = " Free some space, or set TOKENGLASS_HOME to a folder on another disk." * (error.errno == errno.ENOSPC)
        raise TokenglassError(f"{source.title} could not be installed in {data_folder()}: {cause}.{advice}") from error


def _download(source: Source, cache: Path, report: Report, *, weights: bool = True) -> Path:
    # Imported here, so that a launch with the model installed loads no network code.
    from tokenglass.convert.checkpoint import INDEX_FILE, weight_files
    from tokenglass.library.download import Download

    assert source.repository
    for partial in cache.glob("*/blobs/*.incomplete"):
        with contextlib.suppress(OSError):
            partial.unlink()
    # A cancelled transfer on a silent connection holds the client's lock until it times out. Ours is lock enough.
    shutil.rmtree(cache / ".locks", ignore_errors=True)
    download = Download(source.repository, source.entry.revision if source.entry else None, cache, report)
    optional = download.available & {*TEXT_FILES, INDEX_FILE}
    required = {"tokenizer.json", "config.json"} if weights else {"tokenizer.json"}
    folder = download.fetch(sorted(required | optional))
    if weights:
        _examine(folder)  # Refuse what cannot be converted before the long wait.
        download.fetch(weight_files(folder))
    return folder


def _convert(source: Source, checkpoint: Path, precision: str, staging: Path, report: Report) -> None:
    # Imported here, because onnx takes time and memory that chatting does not need.
    from tokenglass.convert.graph import write_graph

    architecture = _examine(checkpoint)
    _copy_text_files(checkpoint, staging)
    write_graph(checkpoint, architecture, precision, staging / GRAPH, report)
    seal(staging, source.name, source.title, precision, architecture.positions, report)


def _examine(checkpoint: Path) -> Architecture:
    """Check everything but the weights."""
    architecture = describe(read_json_object(checkpoint / "config.json"))
    Tokenizer(checkpoint)
    read_template(checkpoint)
    return architecture


def _remove_superseded(source: Source, precision: str, current: Path) -> None:
    """A folder that has changed gets a new key, so nothing could ask for its earlier conversions again."""
    for folder, manifest in installed():
        superseded = (manifest.name, manifest.precision) == (source.name, precision) and folder != current
        if superseded and folder.name.startswith(FOLDER_KEY):
            shutil.rmtree(folder, ignore_errors=True)


def _copy_text_files(source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name in TEXT_FILES:
        if (source / name).is_file():
            shutil.copyfile(source / name, target / name)
