"""Gets the model that a command or a Python program needs: installs it the first time, and loads it."""

import shlex

from tokenglass.errors import DamagedModelError
from tokenglass.library import embedding_model, store
from tokenglass.model.loaded import Model
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import size_text
from tokenglass.terminal import ProgressLine, warn


def ensure_installed(choice: ModelChoice) -> None:
    if not choice.folder.is_dir():
        install(choice)


def loaded(choice: ModelChoice) -> Model:
    ensure_installed(choice)
    try:
        with ProgressLine() as progress:
            model = load_model(choice, progress)
    except DamagedModelError as error:
        repair = f"tokenglass models pull {shlex.quote(choice.source.name)} --precision {choice.precision}"
        advice = f"To repair it, run: {repair}"
        if choice.folder == choice.source.folder:
            advice = "Copy or convert it again."
        elif store.is_bundled(choice.folder):
            advice = "Install Tokenglass again."
        raise DamagedModelError(f"{error} {advice}") from error
    warn(model.decoder.placement.note)
    return model


def install(choice: ModelChoice) -> None:
    source = choice.source
    if not choice.folder.is_dir() and source.repository:
        terms = f" ({size_text(source.entry.download_bytes)}, {source.entry.licence})" if source.entry else ""
        warn(f"Downloading {source.repository}{terms} from huggingface.co. This happens once.")
    if not choice.folder.is_dir() and source.gguf:
        warn(f"Converting {source.title}. This happens once. {store.rounding(source, choice.precision)}")
    with ProgressLine() as progress:
        store.install(source, choice.precision, progress)


def ensure_embedding_model() -> None:
    if embedding_model.location() is None:
        terms = f"{size_text(embedding_model.DOWNLOAD_BYTES)}, Apache-2.0"
        warn(f"Downloading {embedding_model.REPOSITORY} ({terms}) from huggingface.co. This happens once.")
        with ProgressLine() as progress:
            embedding_model.install(progress)
