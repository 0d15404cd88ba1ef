"""Removes a model. Only what Tokenglass itself wrote into the data folder is ever deleted."""

import shutil
import tempfile
from pathlib import Path

from filelock import FileLock, Timeout

from tokenglass.errors import InputError, TokenglassError
from tokenglass.folders import data_folder
from tokenglass.library import added, lens_file
from tokenglass.library.inventory import Listing


def can_remove(listing: Listing) -> bool:
    return bool(listing.deletable() or listing.unfinished or listing.added)


def remove(listing: Listing, precision: str | None = None) -> int:
    """Delete one precision's copy; or with none, all of them and any stopped download, and forget an added folder.

    It returns the bytes that were freed.
    """
    copies = listing.deletable(precision)
    if not (copies if precision else can_remove(listing)):
        raise InputError(_why_not(listing, precision))
    unfinished = data_folder() / "unfinished"
    workshop = unfinished / (listing.source.key if listing.source else "removed")
    try:
        unfinished.mkdir(parents=True, exist_ok=True)
        with FileLock(workshop.with_name(f"{workshop.name}.lock"), timeout=0):
            workshop.mkdir(exist_ok=True)
            # Each copy leaves in one rename, so that an interruption cannot leave half a model to be loaded.
            trash = Path(tempfile.mkdtemp(dir=workshop))
            for copy in copies:
                copy.folder.rename(trash / copy.folder.name)
            shutil.rmtree(trash if precision else workshop)
        for folder in () if precision else listing.added:
            added.forget(folder)
            lens_file.forget(folder)
    except Timeout as error:
        raise TokenglassError(f"{listing.title} is being installed. Cancel that, and then remove it.") from error
    except OSError as error:
        raise TokenglassError(
            f"{listing.title} could not be removed: {error.strerror}. If another program has it open, close that."
        ) from error
    return sum(copy.size for copy in copies) + (0 if precision else listing.unfinished)


def _why_not(listing: Listing, precision: str | None) -> str:
    owners = {copy.owner for copy in listing.copies if precision in (None, copy.precision)}
    if "bundled" in owners:
        return f"{listing.title} came with Tokenglass, and is removed only with it."
    if "user" in owners:
        return f"{listing.name} is your own folder, and Tokenglass has no copy of it to remove."
    return f"{listing.title} is not installed{f' in {precision}' if precision else ''}, so there is nothing to remove."
