"""What the model manager says about a model."""

from tokenglass.library import fit
from tokenglass.library.folder import PRECISIONS
from tokenglass.library.inventory import Listing
from tokenglass.library.precisions import fidelity
from tokenglass.progress import size_text
from tokenglass.ui.models.options import Option
from tokenglass.ui.widgets.wording import precision_text

_PLAINLY = {
    "int8": "Recommended: close to the original.",
    "int4": "Smallest and fastest, but the odds visibly change.",
    "fp32": "Exact, but the largest and slowest.",
}
_FITS = {
    "yes": "Fits this computer",
    "tight": "Fits if you close other programs",
    "no": "Too large for this computer",
}


def origin(listing: Listing) -> str:
    source = listing.source
    return f"huggingface.co/{source.repository}" if source and source.repository else listing.name


def summary(listing: Listing) -> str:
    """The second line of a row in the list."""
    if listing.source is None:
        return "Folder not found"
    if listing.copies:
        kinds = ", ".join(precision_text(copy.holds) for copy in listing.distinct)
        size = size_text(sum(copy.size for copy in listing.distinct))
        return f"{kinds} · {'your folder' if listing.in_place else size}"
    if listing.source.folder:
        return "Your folder · not converted yet"
    if listing.unfinished:
        return f"{size_text(listing.unfinished)} downloaded so far"
    if entry := listing.entry:
        return f"{size_text(entry.download_bytes)} · {entry.licence}"
    return "Not downloaded yet"


def facts(listing: Listing, precision: str, memory: fit.Memory) -> dict[str, str]:
    found, entry, source = {}, listing.entry, listing.source
    if entry:
        found["Download"] = size_text(entry.download_bytes) + ", after you accept its terms on the Hub" * entry.gated
        found["Licence"] = entry.licence
    elif source and source.repository:
        found["Licence"] = "Stated on the model’s page"
    if needed := fit.memory_needed(listing, precision):
        about = "About" if entry else "At least"
        found["Memory"] = f"{about} {size_text(needed)} of {size_text(memory.total)} · {_FITS[memory.verdict(needed)]}"
    if entry and not entry.tried:
        found["Untested"] = "Not run with its real weights. Its architecture is checked on a small random model."
    if listing.disk:
        stopped = f", of which {size_text(listing.unfinished)} is a stopped download" * bool(listing.unfinished)
        found["On disk"] = size_text(listing.disk) + (stopped if listing.copies else " so far" * bool(stopped))
    return found


def precisions(listing: Listing) -> list[Option]:
    if listing.source is None:
        return []
    if listing.in_place:
        about = "Opened from your folder as it is, with no conversion."
        return [Option(c.precision, precision_text(c.holds), about, size_text(c.size)) for c in listing.copies]
    return [_precision(listing, precision) for precision in PRECISIONS]


def _precision(listing: Listing, precision: str) -> Option:
    copy, size = listing.copy(precision), fit.weight_bytes(listing, precision)
    about, aside = (
        f"{_PLAINLY[precision]} {fidelity(listing.entry, precision)}",
        f"About {size_text(size)}" if size else "",
    )
    if copy:
        aside = f"{'Comes with Tokenglass' if copy.owner == 'bundled' else 'Installed'} · {size_text(copy.size)}"
        if copy.holds != precision:
            about = f"The publisher’s own graph, which is in {precision_text(copy.holds)}."
    return Option(precision, precision_text(precision), about, aside)


def removal_question(listing: Listing, precision: str | None, size: int) -> str:
    source = listing.source
    what = f"the {precision_text(precision)} copy of {listing.title}" if precision else listing.title
    after = (
        "Using it again takes a new download." if source and source.repository else "Your own folder is not touched."
    )
    return f"Remove {what}? {f'This frees {size_text(size)}. ' * bool(size)}{after} Chats stay."
