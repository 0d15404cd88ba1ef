"""Fetches a model's files from the Hugging Face Hub. This is the app's only use of the network."""

import contextlib
import hashlib
import io
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from tokenglass.errors import Cancelled, InputError, TokenglassError
from tokenglass.progress import Progress, Report

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# The Xet client downloads in native threads, which Cancel cannot end.
os.environ["HF_HUB_DISABLE_XET"] = "1"

import huggingface_hub as hub
from huggingface_hub import constants as hub_constants
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from tqdm import tqdm

from tokenglass.library.hub_requests import Requests, Token

# Progress moves, and a cancelled transfer ends, once a chunk. The default of 10 MiB takes a minute on a slow line.
hub_constants.DOWNLOAD_CHUNK_SIZE = 2**18

_TIMEOUT_SECONDS = 30
_SHA256 = re.compile("[0-9a-f]{64}")
_COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")

T = TypeVar("T")


class _NoBar(tqdm):  # type: ignore[type-arg]
    """A progress bar that draws nothing, in the place of the Hub client's own."""

    monitor_interval = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(disable=True, file=io.StringIO())


class Download:
    """One revision of one repository. Whole and partial files stay in `cache`, and the next try goes on from there.

    The client's `hf_hub_download` deletes a partial file, so this drives the transfer that lies beneath it.
    That, `http_get`, is not in the client's public interface: run tests/library/test_download.py before an upgrade.
    """

    def __init__(self, repository: str, revision: str | None, cache: Path, report: Report) -> None:
        self._repository = repository
        self._described: dict[str, hub.HfFileMetadata] = {}
        self._wanted: list[str] = []
        self._writing: BinaryIO | None = None
        self._abandoned = False
        self._lock = threading.Lock()
        self._requests = Requests(repository, report, self._progress)
        info = self._watch(
            lambda token: hub.model_info(
                repository, revision=revision, timeout=_TIMEOUT_SECONDS, files_metadata=True, token=token
            )
        )
        if not _COMMIT.fullmatch(info.sha or ""):
            raise TokenglassError(f"The download of {repository} failed: the Hub named no revision. Try again later.")
        self._revision = str(info.sha)
        self._folder = cache / self._revision
        self._listed = {file.rfilename: file for file in info.siblings or () if _stays_inside(file.rfilename)}
        self.sizes = {name: file.size or 0 for name, file in self._listed.items()}
        """As the repository's listing gives them, which is 0 if it does not."""
        self.available = set(self.sizes)
        for other in cache.glob("*"):
            if other != self._folder:  # Parts of another revision do not join with this one's.
                shutil.rmtree(other, ignore_errors=True)

    def size(self, names: Sequence[str]) -> int:
        """The bytes of these files when they are whole."""
        if missing := sorted(set(names) - self.available):
            raise InputError(
                f"{self._repository} has no {missing[0]}. Tokenglass converts models stored as safetensors."
            )
        for name in names:
            if name not in self._described:
                self._described[name] = self._watch(partial(self._describe, name))
        return sum(self._described[name].size or 0 for name in names)

    def remaining(self, names: Sequence[str]) -> int:
        """The bytes of these files that are still to come."""
        return self.size(names) - sum(map(self._arrived, names))

    def fetch(self, names: Sequence[str]) -> Path:
        """Fetch these files, and return the folder that stands for the repository's top."""
        self.size(names)
        self._wanted += [name for name in names if name not in self._wanted]
        for name in names:
            if not (self._folder / name).is_file():
                self._watch(partial(self._transfer, name))
        return self._folder

    def _url(self, name: str) -> str:
        return hub.hf_hub_url(self._repository, name, revision=self._revision)

    def _partial(self, name: str) -> Path:
        return self._folder / f"{name}.incomplete"

    def _describe(self, name: str, token: Token) -> hub.HfFileMetadata:
        return hub.get_hf_file_metadata(self._url(name), token, timeout=_TIMEOUT_SECONDS, retry_on_errors=True)

    def _arrived(self, name: str) -> int:
        for path in (self._partial(name), self._folder / name):
            with contextlib.suppress(OSError):
                return min(path.stat().st_size, self._described[name].size or 0)
        return 0

    def _progress(self) -> Progress:
        total = sum(self._described[name].size or 0 for name in self._wanted)
        return Progress("download", sum(map(self._arrived, self._wanted)), total)

    def _transfer(self, name: str, token: Token) -> None:
        path, size = self._partial(name), self._described[name].size
        with self._unless_abandoned():
            path.parent.mkdir(parents=True, exist_ok=True)
            start = path.stat().st_size if path.exists() else 0
            if size is None or start > size:
                start = 0
            self._writing = file = path.open("ab" if start else "wb")
        with file:
            headers = build_hf_headers(token=token) | {"Accept-Encoding": "identity"}
            http_get(self._url(name), file, resume_size=start, headers=headers, expected_size=size, tqdm_class=_NoBar)
        sound = self._is_sound(name)
        with self._unless_abandoned():
            if not sound:
                path.unlink()
                raise TokenglassError(
                    f"The download of {self._repository} failed: {name} arrived damaged, and was deleted. Try again."
                )
            path.replace(self._folder / name)

    def _is_sound(self, name: str) -> bool:
        """Whether it has its published checksum, if there is one. A power cut can leave a hole in a partial file."""
        listed, path = self._listed[name], self._partial(name)
        if listed.lfs:
            return _sha256(path) == listed.lfs.sha256
        # A tag can be any text, so it is trusted only where the listing says nothing.
        tag = "" if listed.blob_id else self._described[name].etag or ""
        # In a repository with 64-digit commits, a small file's tag is Git's hash, which covers a heading too.
        headings = b"", b"blob %d\0" % path.stat().st_size
        return not _SHA256.fullmatch(tag) or any(_sha256(path, heading) == tag for heading in headings)

    @contextlib.contextmanager
    def _unless_abandoned(self) -> Iterator[None]:
        with self._lock:
            if self._abandoned:
                raise Cancelled
            yield

    def _abandon(self) -> None:
        """A transfer may sit on a silent connection for long, and must not write when the next try has the file."""
        with self._lock, contextlib.suppress(OSError):
            self._abandoned = True
            if self._writing:
                self._writing.close()

    def _watch(self, request: Callable[[Token], T]) -> T:
        try:
            return self._requests.run(request)
        except BaseException:
            self._abandon()
            raise


def _stays_inside(name: str) -> bool:
    """The names come from the server, and become paths."""
    return not any(part in ("", ".", "..") or "\\" in part or ":" in part for part in name.split("/"))


def _sha256(path: Path, heading: bytes = b"") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(heading)).hexdigest()
