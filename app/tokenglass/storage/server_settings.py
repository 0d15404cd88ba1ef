"""What the user chooses about the local server."""

import re
from dataclasses import dataclass

from tokenglass.errors import InputError
from tokenglass.validation import check, whole

PORT = 8420

_PLACE = re.compile(r"([a-z][a-z0-9+.-]*://)?([\w.-]+|\[[0-9a-f:]+\])(:\d+)?/?", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class ServerSettings:
    """Port 0 takes a free one. With a `key`, each request must carry it.

    `allowed` lists web origins, such as "http://localhost:3000", and host names, beside this computer's own.
    """

    port: int = PORT
    key: str = ""
    allowed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check(self.port, whole(0, 65535), "The port")
        if not re.fullmatch(r"[!-~]*", self.key):
            raise InputError("The key must be of ASCII letters, digits and signs, with no spaces.")
        for place in self.allowed:
            if not _PLACE.fullmatch(place):
                raise InputError(f"{place!r} is neither an origin, such as http://localhost:3000, nor a host name.")
