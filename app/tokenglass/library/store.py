"""The models in the data folder: finding them, and adding one whole or not at all."""

import atexit
import contextlib
import errno
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from tokenglass.errors import DamagedModelError, InputError, TokenglassError
from tokenglass.folders import bundled, data_folder
from tokenglass.library import examination
from tokenglass.library.folder import GRAPH, MANIFEST, PRECISIONS, TEXT_FILES, Manifest, read_manifest, seal, verify
from tokenglass.library.onnx.config import locate
from tokenglass.library.onnx.layout import GENAI_CONFIG
from tokenglass.library.precisions import added_rounding
from tokenglass.library.refusals import AccessError
from tokenglass.library.room import check_disk, check_memory
from tokenglass.library.source import FOLDER_KEY, Source, hub_key
from tokenglass.progress import Progress, Report


@dataclass(frozen=True)
class Summary:
    """The facts of a model in one precision. Until it is converted, `bytes` is an estimate of the result.

    For a GGUF file, `rounding` says in plain words whose numbers the panels show.
    """

    title: str
    precision: str
    context: int
    bytes: int
    rounding: str = ""


def location(source: Source, precision: str) -> Path:
    """Where the model is once it is ready to load. A converted folder or an ONNX export is used where it is."""
    if source.folder and not source.gguf and (source.foreign or (source.folder / MANIFEST).exists()):
        return source.folder
    name = f"models/{source.key}.{precision}"
    if (bundled(name) / MANIFEST).is_file():
        return bundled(name)
    if source.repository and not (data_folder() / name).is_dir() and (other := _equivalent(source, precision)):
        return other
    if precision not in PRECISIONS:
        raise InputError(f"This version cannot convert to {precision}. Use {' or '.join(PRECISIONS)}.")
    return data_folder() / name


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


def examine(source: Source, precision: str) -> Summary:
    """Check a folder or an installed model, and raise what `install` would. Nothing is converted or written."""
    folder = location(source, precision)
    if source.foreign:
        foreign = examination.open_foreign(folder, examination.chosen_graph(source, precision))
        examination.read_text_files(foreign.folder, foreign.vocabulary)
        return Summary(source.title, foreign.precision, foreign.context, foreign.size)
    if source.folder and not folder.is_dir():
        if source.gguf:
            architecture = examination.examine_gguf(source.gguf).architecture
        else:
            architecture = examination.examine_checkpoint(source.folder)
        size = examination.converted_size(architecture, precision)
        return Summary(source.title, precision, architecture.positions, size, rounding=rounding(source, precision))
    manifest = read_manifest(folder)
    return Summary(
        manifest.title, manifest.precision, manifest.context, manifest.size, rounding=rounding(source, precision)
    )


def rounding(source: Source, precision: str) -> str:
    """For a GGUF file, how its weights were rounded and what `precision` adds. For other models it is empty.

    The first call reads the file's header, and raises what is wrong with it.
    """
    return f"{_file_rounding(source.gguf, source.key)} {added_rounding(precision)}" if source.gguf else ""


@lru_cache(maxsize=64)
def _file_rounding(first: Path, key: str) -> str:
    """`key` changes when the file does."""
    return examination.open_gguf(first).rounding


def install(source: Source, precision: str, report: Report) -> Path:
    """Download and convert, unless a sound copy is there. A damaged copy is replaced."""
    target = location(source, precision)
    if source.foreign:
        check_memory(source.title, examine(source, precision).bytes, now=False)
        return target
    if target == source.folder or is_bundled(target):
        verify(target, report)
        return target
    with _workshop(source, report) as workshop:
        with contextlib.suppress(DamagedModelError):
            verify(target, report)
            return target
        downloads, building = workshop / "downloads", workshop / "converting"
        shutil.rmtree(building, ignore_errors=True)  # What a killed conversion left.
        try:
            _prepare(source, precision, downloads, building, report)
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                _discard(target, workshop)
            building.rename(target)
        except AccessError:
            raise  # With a token, the download goes on where it stopped.
        except (DamagedModelError, InputError):
            shutil.rmtree(downloads, ignore_errors=True)  # These files would fail the same way again.
            raise
        finally:
            shutil.rmtree(building, ignore_errors=True)
        _remove_superseded(source, precision, target, workshop)
        shutil.rmtree(workshop, ignore_errors=True)
    return target


def text_folder(source: Source, report: Report) -> Path:
    """A folder with the model's tokenizer and template. The weights are never downloaded for this."""
    if (folder := source.folder) and not source.gguf:
        if source.foreign:
            folder /= locate(folder, examination.chosen_graph(source, "int8"))[0]
        examination.check_text_files(folder)
        return folder
    for precision in PRECISIONS:
        if (folder := location(source, precision)).is_dir():
            return folder
    if source.gguf:
        folder = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        examination.open_gguf(source.gguf).write_text_files(folder)
        return folder
    with _workshop(source, report) as workshop:
        folder = workshop / "text"
        if not folder.is_dir():
            from tokenglass.library.fetching import Repository

            building = workshop / "copying"
            _copy_text_files(Repository(source, workshop / "downloads", report).fetch_text(), building)
            building.rename(folder)
        return folder


def _equivalent(source: Source, precision: str) -> Path | None:
    """A copy under another name, which saves a download.

    One file of an export can be the best for several precisions. And a model that was fetched by its Hub ID has
    another key once the catalogue lists it.
    """
    keys = [source.key, hub_key(source.entry.repository)] if source.entry else [source.key]
    for folder in (data_folder() / "models" / f"{key}.{asked}" for key in keys for asked in PRECISIONS):
        with contextlib.suppress(TokenglassError):
            manifest = read_manifest(folder)
            if precision in (manifest.precision, *manifest.serves):
                return folder
    return None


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


def _prepare(source: Source, precision: str, downloads: Path, building: Path, report: Report) -> None:
    if source.folder:
        return _convert(source, source.folder, precision, building, report)
    # Imported here, so that a launch with the model installed loads no network code.
    from tokenglass.library.fetching import Repository

    fetched = Repository(source, downloads, report).fetch_model(precision)
    if fetched.chosen is None:
        return _convert(source, fetched.folder, precision, building, report)
    foreign, chosen = examination.open_foreign(fetched.folder, fetched.chosen), PurePosixPath(fetched.chosen)
    _copy_text_files(foreign.folder, building)
    beside = fetched.folder / chosen.parent
    for path in filter(Path.exists, {foreign.graph, *foreign.weights, beside / GENAI_CONFIG}):
        _link(path, building / path.relative_to(beside))
    facts = source.name, source.title, foreign.precision, foreign.context
    return seal(building, *facts, report, foreign=chosen.name, serves=fetched.serves)


def _convert(source: Source, checkpoint: Path, precision: str, building: Path, report: Report) -> None:
    # Imported here, because onnx takes time and memory that chatting does not need.
    from tokenglass.convert.graph import write_graph

    gguf = examination.open_gguf(source.gguf) if source.gguf else None
    architecture = gguf.architecture if gguf else examination.examine_checkpoint(checkpoint)
    size = examination.converted_size(architecture, precision)
    check_memory(source.title, size, now=False)
    check_disk(source.title, data_folder(), size)
    if gguf:
        gguf.write_text_files(building)
        examination.read_text_files(building, architecture.vocabulary)
        write_graph(building, architecture, precision, building / GRAPH, report, tensors_from=gguf.weights)
    else:
        _copy_text_files(checkpoint, building)
        write_graph(checkpoint, architecture, precision, building / GRAPH, report)
    seal(building, source.name, source.title, precision, architecture.positions, report)


def _link(download: Path, target: Path) -> None:
    """The download stays whole until the model is, so that Cancel loses nothing."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(download)
    except OSError:  # Some file systems have no links.
        shutil.copyfile(download, target)


def _remove_superseded(source: Source, precision: str, current: Path, workshop: Path) -> None:
    """A folder that has changed gets a new key, so nothing could ask for its earlier conversions again."""
    for folder, manifest in installed():
        superseded = (manifest.name, manifest.precision) == (source.name, precision) and folder != current
        if superseded and folder.name.startswith(FOLDER_KEY):
            with contextlib.suppress(OSError):  # It stays listed as outdated, and can be removed later.
                _discard(folder, workshop)


def _discard(folder: Path, workshop: Path) -> None:
    """Whole or not at all. While a model is loaded, Windows would let every file go but its weights."""
    trash = Path(tempfile.mkdtemp(dir=workshop))
    try:
        folder.rename(trash / folder.name)
    finally:
        shutil.rmtree(trash, ignore_errors=True)


def _copy_text_files(source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name in TEXT_FILES:
        if (source / name).is_file():
            shutil.copyfile(source / name, target / name)
