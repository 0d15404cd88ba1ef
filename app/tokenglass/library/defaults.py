"""Which model runs when none is named."""

from tokenglass.library import catalogue, store
from tokenglass.library.folder import PRECISIONS
from tokenglass.library.source import Source, resolve


def command_source(name: str | None) -> Source:
    """The named model, or else one that is installed. Scripts rely on getting the default if there is neither."""
    return resolve(name if name is not None else _installed() or catalogue.default_name())


def window_name(last: str | None = None) -> str:
    """The model that the window `last` ran, or else one that is installed, or else the recommended one.

    The default model used to come with the installers, so an upgrade can take it away.
    """
    return last if last and last != catalogue.default_name() else _installed() or last or catalogue.recommended_name()


def _installed() -> str | None:
    for name in (catalogue.default_name(), catalogue.recommended_name()):
        if any(store.location(resolve(name), precision).is_dir() for precision in PRECISIONS):
            return name
    return None
