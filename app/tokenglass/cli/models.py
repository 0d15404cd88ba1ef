"""`models list`, `models pull` and `models remove`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from tokenglass.api.loading import install
from tokenglass.cli.inputs import chosen_model
from tokenglass.cli.output import print_json, print_table
from tokenglass.engine.devices import runtime_on
from tokenglass.library import added, catalogue, fit, inventory, removal, store
from tokenglass.library.defaults import command_source
from tokenglass.library.inventory import Listing
from tokenglass.progress import size_text

_FITS = {"yes": "yes", "tight": "if other programs close", "no": "no"}


def list_models(arguments: Namespace) -> None:
    listings, memory = inventory.listings(), fit.memory(runtime_on(arguments.device))
    default = command_source(None).name
    rows = [_row(listing, arguments.precision, memory, default) for listing in listings]
    if arguments.json:
        print_json(sorted(rows, key=lambda row: catalogue.place_in_json(row["name"])))
        return
    table: list[tuple[str, ...]] = [("NAME", "DOWNLOAD", "LICENCE", "CONTEXT", "MEMORY", "FITS", "INSTALLED", "NOTE")]
    table += [_line(listing, row) for listing, row in zip(listings, rows, strict=True)]
    print_table(table)
    disk = inventory.disk_use()
    print(
        f"\nMemory is an estimate for {arguments.precision} and a chat of {fit.CHAT_TOKENS:,} tokens; this computer "
        f"has {size_text(memory.total)}.\nModels use {size_text(disk.used)} in {disk.folder}, "
        f"where {size_text(disk.free)} is free."
    )


def _row(listing: Listing, precision: str, memory: fit.Memory, default: str) -> dict[str, Any]:
    entry, needed = listing.entry, memory.needed(listing, precision)
    return {
        "name": listing.name,
        "title": listing.title,
        "default": listing.name == default,
        "recommended": listing.name == catalogue.recommended_name(),
        "good_for": entry and entry.good_for,
        "context": entry and entry.context,
        "licence": entry and entry.licence,
        "download_bytes": entry and entry.download_bytes,
        "memory_bytes": needed,
        "fits": needed and memory.verdict(needed),
        "gated": entry and entry.gated,
        "tried": entry and entry.tried,
        "installed": [{"precision": c.holds, "folder": str(c.folder), "bytes": c.size} for c in listing.distinct],
        "unfinished_bytes": listing.unfinished,
        "disk_bytes": listing.disk,
        "problem": listing.problem or None,
    }


def _line(listing: Listing, row: dict[str, Any]) -> tuple[str, ...]:
    entry = listing.entry
    notes = {
        "use --precision int4": entry and entry.precision == "int4",
        "gated": row["gated"],
        "not run with real weights": row["tried"] is False,
        "comes with Tokenglass": any(copy.owner == "bundled" for copy in listing.copies),
        f"{size_text(listing.unfinished)} downloaded so far": listing.unfinished,
        listing.problem: listing.problem,
    }
    noted = ", ".join(note for note, applies in notes.items() if applies)
    return (
        listing.name + " (default)" * row["default"] + " (recommended)" * row["recommended"],
        size_text(row["download_bytes"]) if row["download_bytes"] else "-",
        row["licence"] or "-",
        f"{row['context']:,}" if row["context"] else "-",
        size_text(row["memory_bytes"]) if row["memory_bytes"] else "-",
        _FITS.get(row["fits"], "-"),
        ", ".join(f"{copy.holds} ({size_text(copy.size)})" for copy in listing.distinct) or "no",
        f"{row['good_for']}{f' ({noted})' * bool(noted)}" if row["tried"] else noted,
    )


def pull(arguments: Namespace) -> None:
    arguments.model = arguments.name or arguments.model
    choice = chosen_model(arguments)
    install(choice)
    if choice.source.folder:
        added.remember(Path(choice.source.name))
    folder, summary = choice.folder, store.examine(choice.source, choice.precision)
    if arguments.json:
        print_json(
            {"name": choice.source.name, "precision": summary.precision, "folder": str(folder), "bytes": summary.bytes}
        )
    else:
        print(f"{summary.title} ({summary.precision}, {size_text(summary.bytes)}) is ready in {folder}")


def remove(arguments: Namespace) -> None:
    listing = inventory.find(arguments.name)
    precision = arguments.precision if "precision" in arguments.explicit else None
    freed = removal.remove(listing, precision)
    if arguments.json:
        print_json({"name": listing.name, "freed_bytes": freed})
        return
    own = " Your own folder was not touched." * bool(listing.source and listing.source.folder)
    print(f"Removed {listing.title}{f' in {precision}' if precision else ''}, which freed {size_text(freed)}.{own}")
