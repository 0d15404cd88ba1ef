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


class ArgumentError(InputError):
    """Bad input whose message names an argument at `{}`: as Python spells it, or on the command line as a flag."""

    def __init__(self, message: str, argument: str) -> None:
        super().__init__(message, argument)
        self._message, self._argument = message, argument

    def __str__(self) -> str:
        return self._message.replace("{}", self._argument)

    def with_flag(self) -> str:
        return self._message.replace("{}", "--" + self._argument.removesuffix("=True").replace("_", "-"))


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
