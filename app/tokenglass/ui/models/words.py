"""What the model manager says about a model."""

from tokenglass.library import fit
from tokenglass.library.folder import PRECISIONS
from tokenglass.library.inventory import Listing
from tokenglass.library.precisions import added_rounding, fidelity
from tokenglass.progress import size_text
from tokenglass.ui.models.options import Option
from tokenglass.ui.widgets.wording import precision_text

_PLAINLY = {
    "int8": "Close to the original.",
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


def first_precision(listing: Listing, memory: fit.Memory) -> str:
    """The one to offer first. Outside the catalogue that is 8-bit, unless it is too large for this computer."""
    if listing.copies:
        return listing.copies[0].precision
    if listing.entry:
        return listing.entry.precision
    needed = memory.needed(listing, "int8")
    return "int4" if needed and memory.verdict(needed) == "no" else "int8"


def about(listing: Listing) -> str:
    """The lines under the model's name."""
    if entry := listing.entry:
        return f"{entry.good_for}\n{entry.caution}"
    if listing.program and not listing.source:
        subject = "This file" if listing.problem.startswith(f"{listing.name} ") else ""  # Its path is shown above.
        return subject + listing.problem.removeprefix(listing.name if subject else "")
    origin = f"Found in {listing.program}, whose files Tokenglass only reads." * bool(listing.program)
    return "\n".join(filter(None, (origin, listing.appraisal.rounding if listing.appraisal else "")))


def summary(listing: Listing) -> str:
    """What a row of the list says under the model's name."""
    if listing.source is None:
        return f"In {listing.program}" if listing.program else "Not found"
    if listing.copies:
        kinds = ", ".join(precision_text(copy.holds) for copy in listing.distinct)
        size = size_text(sum(copy.size for copy in listing.distinct))
        return f"{kinds} · {'your folder' if listing.in_place else size}"
    if not listing.source.repository:
        count = listing.appraisal.parameters if listing.appraisal else 0
        if listing.program and count:
            return f"{_parameters(count)} parameters" + " · GGUF" * bool(listing.source.gguf)
        return f"Your {'GGUF file' if listing.source.gguf else 'folder'} · not converted yet"
    if listing.unfinished:
        return f"{size_text(listing.unfinished)} downloaded so far"
    if entry := listing.entry:
        return entry.good_for
    return "Not downloaded yet"


def facts(listing: Listing, precision: str, memory: fit.Memory) -> dict[str, str]:
    found, entry, source = {}, listing.entry, listing.source
    if entry:
        found["Download"] = size_text(entry.download_bytes) + ", after you accept its terms on the Hub" * entry.gated
        found["Licence"] = entry.licence
    elif source and source.repository:
        found["Licence"] = "Stated on the model’s page"
    if context := entry.context if entry else listing.appraisal and listing.appraisal.context:
        found["Context"] = f"{context:,} tokens"
    if needed := source and memory.needed(listing, precision):
        about = "About" if entry else "At least"
        found["Memory"] = f"{about} {size_text(needed)} of {size_text(memory.total)} · {_FITS[memory.verdict(needed)]}"
    if entry and not entry.tried:
        found["Untested"] = "Not run with its real weights. Its architecture is checked on a small random model."
    if listing.disk:
        stopped = f", of which {size_text(listing.unfinished)} is a stopped download" * bool(listing.unfinished)
        found["On disk"] = size_text(listing.disk) + (stopped if listing.copies else " so far" * bool(stopped))
    return found


def _parameters(count: int) -> str:
    return f"{count / 1e9:.1f}B" if count >= 1e9 else f"{count / 1e6:.3g}M"


def precisions(listing: Listing) -> list[Option]:
    if listing.source is None:
        return []
    if listing.in_place:
        about = "Opened from your folder as it is, with no conversion."
        return [Option(c.precision, precision_text(c.holds), about, size_text(c.size)) for c in listing.copies]
    return [_precision(listing, precision) for precision in PRECISIONS]


def _precision(listing: Listing, precision: str) -> Option:
    copy, size = listing.copy(precision), fit.weight_bytes(listing, precision)
    entry, aside = listing.entry, f"About {size_text(size)}" if size else ""
    about = f"{_PLAINLY[precision]} {fidelity(entry, precision)}"
    if entry and entry.precision == precision:
        about = f"Recommended. {about}"
    elif listing.source and listing.source.gguf:
        about = added_rounding(precision)
    if copy:
        aside = f"{'Comes with Tokenglass' if copy.owner == 'bundled' else 'Installed'} · {size_text(copy.size)}"
        if copy.holds != precision:
            about = f"The publisher’s own graph, which is in {precision_text(copy.holds)}."
    return Option(precision, precision_text(precision), about, aside)


def removal_question(listing: Listing, precision: str | None, size: int) -> str:
    source = listing.source
    what = f"the {precision_text(precision)} copy of {listing.title}" if precision else listing.title
    own = "file" if source and source.gguf else "folder"
    after = f"What is in {listing.program} is not touched." if listing.program else f"Your own {own} is not touched."
    if source and source.repository:
        after = "Using it again takes a new download."
    return f"Remove {what}? {f'This frees {size_text(size)}. ' * bool(size)}{after} Chats stay."
