"""Finds the language models that Ollama, LM Studio and the Hugging Face cache hold. Their folders are only read."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tokenglass.errors import InputError, TokenglassError, explain
from tokenglass.files import read_json_object, read_unicode
from tokenglass.library import ollama
from tokenglass.library.appraisal import Appraisal, appraise, is_language_model
from tokenglass.library.confinement import folder_title
from tokenglass.library.gguf import files as gguf_files
from tokenglass.library.source import Source, resolve
from tokenglass.progress import Progress, Report, unreported

OLLAMA, LM_STUDIO, HUB_CACHE = PROGRAMS = "Ollama", "LM Studio", "the Hugging Face cache"
MOST_MODELS = 200
"""Of each program."""
_MOST_FOLDERS, _MOST_NAMES, _DEPTH = 1000, 2000, 3

Candidate = tuple[str, Path]
"""A title, and the file or folder that may be a model."""


@dataclass(frozen=True)
class Found:
    """A model in another program's folder. `path` is what `--model` takes.

    It has no `source` if it cannot be opened, and then its `appraisal` says why.
    """

    program: str
    title: str
    path: Path
    appraisal: Appraisal
    source: Source | None = None


@dataclass(frozen=True)
class Place:
    """A folder in which a program may keep its models."""

    program: str
    folder: Path


def user_home() -> Path:
    return Path.home()


def places() -> list[Place]:
    """By each program's own rules. Ollama's Linux service has an account, and so a home, of its own."""
    home = user_home()
    services = Path("/usr/share/ollama/.ollama/models"), Path("/var/lib/ollama")
    ollamas = [moved] if (moved := _named("OLLAMA_MODELS")) else [home / ".ollama" / "models", *services]
    hub_home = _named("HF_HOME") or (_named("XDG_CACHE_HOME") or home / ".cache") / "huggingface"
    return [
        *(Place(OLLAMA, folder) for folder in ollamas),
        *(Place(LM_STUDIO, folder) for folder in _lm_studio_folders(home)),
        Place(HUB_CACHE, _named("HF_HUB_CACHE") or _named("HUGGINGFACE_HUB_CACHE") or hub_home / "hub"),
    ]


def search(where: list[Place], report: Report = unreported) -> Iterator[Found]:
    """It reads headers and configurations, never weights. What cannot be listed is passed over."""
    seen = set()
    for place in where:
        folder = Path(os.path.realpath(place.folder))
        for model in itertools.islice(_models(place.program, folder, report), MOST_MODELS):
            if (real := os.path.realpath(model.path)) not in seen:  # One file can have several names.
                seen.add(real)
                yield model


def _models(program: str, folder: Path, report: Report) -> Iterator[Found]:
    if program == OLLAMA:
        tagged = ollama.models(folder)
        yield from (Found(program, each.name, each.path, Appraisal(each.problem)) for each in tagged if each.problem)
        candidates = iter([(each.name, each.path) for each in tagged if not each.problem])
        # People link blobs/ to another disk.
        folder = Path(os.path.realpath(folder / "blobs"))
    else:
        candidates = _in_tree(folder) if program == LM_STUDIO else _in_hub_cache(folder)
    for title, path in candidates:
        report(Progress("load"))
        try:
            if _stays_inside(path, folder) and is_language_model(path):
                source = resolve(str(path))
                appraisal = appraise(source)
                yield Found(program, source.title, Path(source.name), appraisal, None if appraisal.problem else source)
        except (TokenglassError, OSError) as error:
            yield Found(program, title, path, Appraisal(explain(error)))


def _stays_inside(path: Path, folder: Path) -> bool:
    """Whether it is an ordinary file or folder, all within `folder`. Opening a pipe would wait for ever."""
    inside = all(Path(os.path.realpath(part)).is_relative_to(folder) for part in gguf_files.parts(path))
    return inside and (path.is_file() or (path / "config.json").is_file() or not path.exists())


def _in_hub_cache(cache: Path) -> Iterator[Candidate]:
    """Each revision holds only the files that were asked of it, so the current one may not have them all."""
    for repository in _children(cache):
        if repository.name.startswith("models--"):
            current = _first_line(repository / "refs" / "main")
            seen: set[Path] = set()
            for snapshot in sorted(_children(repository / "snapshots"), key=lambda path: path.name != current):
                for title, path in _in_tree(snapshot):
                    if (name := path.relative_to(snapshot)) not in seen:
                        seen.add(name)
                        yield title, path


def _in_tree(top: Path) -> Iterator[Candidate]:
    """GGUF files, and folders that have a configuration and weights. No link to a folder is followed."""
    folders = [top]
    for folder in itertools.islice(folders, _MOST_FOLDERS):  # The list grows as folders are found.
        children = _children(folder)
        names = {path.name for path in children}
        weights = any(name.endswith((".safetensors", ".onnx", ".bin")) or name == "onnx" for name in names)
        if weights and "config.json" in names and "adapter_config.json" not in names and folder.name != "onnx":
            yield folder_title(folder), folder
        for path in children:
            if path.suffix.lower() == ".gguf":
                if "mmproj" not in path.name.lower() and gguf_files.parts(path)[0] == path:
                    yield path.stem.partition("-00001-of-")[0], path
            elif len(path.relative_to(top).parts) <= _DEPTH and _is_real_folder(path):
                folders.append(path)


def _lm_studio_folders(home: Path) -> list[Path]:
    """Its home can be moved, and so can the models' folder within its settings. Older versions used ~/.cache."""
    pointer = _first_line(home / ".lmstudio-home-pointer")
    folders = []
    for own in [Path(pointer)] if pointer else [home / ".lmstudio", home / ".cache" / "lm-studio"]:
        with contextlib.suppress(InputError, KeyError, TypeError):
            folders.append(Path(read_json_object(own / "settings.json")["downloadsFolder"]))
        folders.append(own / "models")
    return [folder for folder in folders if folder.is_absolute() and str(folder).isprintable()]


def _named(variable: str) -> Path | None:
    value = os.environ.get(variable, "").strip().strip("\"'")
    return Path(os.path.expandvars(os.path.expanduser(value))) if value else None  # noqa: PTH111 - see source.resolve


def _first_line(path: Path) -> str:
    with contextlib.suppress(InputError, OSError):
        if path.is_file():
            return read_unicode(path, 2**12).strip().partition("\n")[0]
    return ""


def _children(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sorted(Path(entry) for entry in itertools.islice(entries, _MOST_NAMES) if entry.name[0] != ".")
    return []


def _is_real_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)  # noqa: PTH112, PTH114 - Path's raise if access is denied
