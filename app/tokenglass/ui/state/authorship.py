"""Whether the loaded model is the one that made a reply."""

from tokenglass.chat.model import Model, ModelInfo
from tokenglass.ui.wording import weights_text


def other_author(made_by: ModelInfo, model: Model | None) -> str:
    """Why `model` may not compute anything about this reply, or nothing if it may, or if none is loaded.

    The reply's IDs mean nothing to another model, and another precision would pass its odds off as the reply's.
    """
    if model is None:
        return ""
    if (made_by.name, made_by.precision) != (model.info.name, model.info.precision):
        return f"This reply is from {weights_text(made_by)}, which is not loaded."
    if made_by.weights not in ("", model.info.weights):
        return f"This reply is from {weights_text(made_by)} as it was before its weights were replaced."
    return ""
