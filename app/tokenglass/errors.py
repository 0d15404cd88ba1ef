"""Failures that a user can act on. Their messages are shown as they are: each names the cause and the way out."""

import logging

# It writes only while `log.open_log` lasts. Never give it text from a chat.
logger = logging.getLogger("tokenglass")
logger.setLevel(logging.INFO)
logger.addHandler(logging.NullHandler())
logger.propagate = False


class TokenglassError(Exception):
    """A fault of the environment, such as no network or a full disk."""


class InputError(TokenglassError):
    """Something the user gave cannot be used."""


class DamagedModelError(TokenglassError):
    """A model's file is missing or is not what was written."""


class Cancelled(Exception):
    """The user stopped the work."""


def explain(error: Exception) -> str:
    """A message for any exception, including one that no code expected. Those that are not ours are logged."""
    if isinstance(error, TokenglassError):
        return str(error)
    logger.error("Reported:", exc_info=error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs or use a smaller model."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    return f"Unexpected error, please report it: {type(error).__name__}: {error}"
