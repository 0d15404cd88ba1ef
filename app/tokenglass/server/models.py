"""The models that a request can name. A name is only ever looked up among those that are installed."""

from dataclasses import replace
from typing import Any

from tokenglass.library import embedding_model, inventory
from tokenglass.model.loading import ModelChoice
from tokenglass.server.refusals import Refusal

EMBEDDING_NAMES = (
    embedding_model.NAME,
    embedding_model.REPOSITORY.lower(),
    f"sentence-transformers/{embedding_model.NAME}",
)


def installed(current: ModelChoice) -> list[ModelChoice]:
    """The `current` one first. The others run as it does, and in its precision if they have that."""
    choices = [current] if current.folder.is_dir() else []
    for listing in inventory.listings():
        if listing.source and listing.copies and listing.name != current.source.name:
            copy = listing.copy(current.precision) or listing.copies[0]
            choices.append(replace(current, source=listing.source, precision=copy.precision, context=None))
    return choices


def named(name: str, current: ModelChoice) -> ModelChoice:
    """By its name, its title or its Hub ID. With no name it is the `current` one."""
    if name in ("", current.source.name) and current.folder.is_dir():
        return current
    choices = installed(current)
    for choice in choices:
        source = choice.source
        if name.lower() in (source.name.lower(), source.title.lower(), (source.repository or source.name).lower()):
            return choice
    raise not_found(name, [choice.source.name for choice in choices])


def not_found(name: str, names: list[str]) -> Refusal:
    advice = f"Use {' or '.join(names)}." if names else "Install one under Models, or with `tokenglass models pull`."
    return Refusal(f"No model named {name[:200]!r} is installed for this. {advice}", "model", "model_not_found", 404)


def descriptions(current: ModelChoice) -> list[dict[str, Any]]:
    folders = {choice.source.name: choice.folder for choice in installed(current)}
    if folder := embedding_model.location():
        folders[embedding_model.NAME] = folder
    return [
        {"id": name, "object": "model", "created": int(folder.stat().st_mtime), "owned_by": "tokenglass"}
        for name, folder in folders.items()
    ]
