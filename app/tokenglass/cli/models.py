"""`models list` and `models pull`."""

import shlex
from argparse import Namespace
from typing import Any

from tokenglass.chat.model import Model, ModelChoice, load_model
from tokenglass.cli.inputs import chosen_model
from tokenglass.cli.output import ProgressLine, print_json, warn
from tokenglass.errors import DamagedModelError
from tokenglass.library import catalogue, store
from tokenglass.library.folder import read_manifest
from tokenglass.progress import size_text


def list_models(arguments: Namespace) -> None:
    rows: dict[str, dict[str, Any]] = {}
    for entry in catalogue.entries():
        rows[entry.name] = _row(entry.name, entry.title, entry)
    for folder, manifest in store.installed():
        row = rows.setdefault(manifest.name, _row(manifest.name, manifest.title, None))
        row["installed"].append({"precision": manifest.precision, "folder": str(folder), "bytes": manifest.size})
    if arguments.json:
        print_json(list(rows.values()))
        return
    table = [("NAME", "DOWNLOAD", "LICENCE", "INSTALLED")]
    for row in rows.values():
        copies = ", ".join(f"{copy['precision']} ({size_text(copy['bytes'])})" for copy in row["installed"])
        download = size_text(row["download_bytes"]) if row["download_bytes"] else "-"
        table.append((row["name"] + " (default)" * row["default"], download, row["licence"] or "-", copies or "no"))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _row(name: str, title: str, entry: catalogue.Entry | None) -> dict[str, Any]:
    return {
        "name": name,
        "title": title,
        "default": name == catalogue.default_name(),
        "licence": entry and entry.licence,
        "download_bytes": entry and entry.download_bytes,
        "installed": [],
    }


def pull(arguments: Namespace) -> None:
    arguments.model = arguments.name or arguments.model
    choice = chosen_model(arguments)
    _install(choice)
    manifest = read_manifest(choice.folder)
    if arguments.json:
        print_json(
            {
                "name": manifest.name,
                "precision": manifest.precision,
                "folder": str(choice.folder),
                "bytes": manifest.size,
            }
        )
    else:
        print(f"{manifest.title} ({manifest.precision}, {size_text(manifest.size)}) is ready in {choice.folder}")


def ensure_installed(choice: ModelChoice) -> None:
    """A command that needs a model fetches it the first time."""
    if not choice.folder.is_dir():
        _install(choice)


def ready_model(arguments: Namespace) -> Model:
    return loaded(chosen_model(arguments))


def loaded(choice: ModelChoice) -> Model:
    ensure_installed(choice)
    try:
        with ProgressLine() as progress:
            return load_model(choice, progress)
    except DamagedModelError as error:
        repair = f"tokenglass models pull {shlex.quote(choice.source.name)} --precision {choice.precision}"
        advice = (
            "Copy or convert it again." if choice.folder == choice.source.folder else f"To repair it, run: {repair}"
        )
        raise DamagedModelError(f"{error} {advice}") from error


def _install(choice: ModelChoice) -> None:
    source = choice.source
    if not choice.folder.is_dir() and source.repository:
        terms = f" ({size_text(source.entry.download_bytes)}, {source.entry.licence})" if source.entry else ""
        warn(f"Downloading {source.repository}{terms} from huggingface.co. This happens once.")
    with ProgressLine() as progress:
        store.install(source, choice.precision, progress)
