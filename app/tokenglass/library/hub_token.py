"""The Hugging Face access token that the user gave the window. It has a file of its own, which only they can read."""

import contextlib
import json
import os
import re
from pathlib import Path

from tokenglass.atomic import write_private
from tokenglass.errors import InputError, TokenglassError
from tokenglass.files import read_json_object
from tokenglass.folders import data_folder
from tokenglass.library.refusals import AccessError


class RateLimitError(TokenglassError):
    """The Hub has had too many requests from this address. It allows more to those who send a token."""


def would_help(error: Exception) -> bool:
    """Whether a token, or another one, could get past this failure."""
    return isinstance(error, AccessError | RateLimitError)


def is_well_formed(token: str) -> bool:
    return bool(re.fullmatch(r"[\w.~+/=-]{1,4096}", token, re.ASCII))


def saved() -> str | None:
    """The token, if it was saved for the Hub that is now in use. So a mirror named by HF_ENDPOINT never sees it."""
    with contextlib.suppress(InputError):
        note = read_json_object(_file())
        if note.get("hub") == _hub() and isinstance(token := note.get("token"), str):
            return token
    return None


def save(pasted: str) -> None:
    token = pasted.strip().removeprefix("Bearer ").strip("\"'")
    if not is_well_formed(token):
        raise InputError("That is not an access token. Copy one from huggingface.co/settings/tokens; it begins hf_.")
    try:
        write_private(_file(), json.dumps({"hub": _hub(), "token": token}))
    except OSError as error:
        raise TokenglassError(f"The token could not be saved in {data_folder()}: {error.strerror}.") from error


def forget() -> None:
    _file().unlink(missing_ok=True)


def _file() -> Path:
    return data_folder() / "hub-token.json"


def _hub() -> str:
    return os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
