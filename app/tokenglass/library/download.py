"""Fetches a model's files from the Hugging Face Hub. This is the app's only use of the network."""

import contextlib
import hashlib
import io
import json
import logging
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from tokenglass.errors import Cancelled, InputError, TokenglassError
from tokenglass.library.refusals import AccessError
from tokenglass.progress import Progress, Report

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# The Xet client downloads in native threads, which Cancel cannot end.
os.environ["HF_HUB_DISABLE_XET"] = "1"

import httpx2
import huggingface_hub as hub
from huggingface_hub import constants as hub_constants
from huggingface_hub import errors as hub_errors
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from huggingface_hub.utils import logging as hub_logging
from tqdm import tqdm

hub_logging.set_verbosity(logging.ERROR)
# Progress moves, and a cancelled transfer ends, once a chunk. The default of 10 MiB takes a minute on a slow line.
hub_constants.DOWNLOAD_CHUNK_SIZE = 2**18

_POLL_SECONDS = 0.05
_TIMEOUT_SECONDS = 30
_NO_ACCESS = "If the model is private, set HF_TOKEN to a token that may read it. Or a proxy may be blocking it."
_ADVICE = {401: _NO_ACCESS, 403: _NO_ACCESS, 404: "Check the model's name."}

T = TypeVar("T")


class _NoBar(tqdm):  # type: ignore[type-arg]
    """The Hub client would draw a progress bar of its own."""

    monitor_interval = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(disable=True, file=io.StringIO())


class Download:
    """One revision of one repository. Whole and partial files stay in `cache`, and the next try goes on from there.

    The client's `hf_hub_download` deletes a partial file, so this drives the transfer that lies beneath it.
    That, `http_get`, is not in the client's public interface: run tests/library/test_download.py before an upgrade.
    """

    def __init__(self, repository: str, revision: str | None, cache: Path, report: Report) -> None:
        self._repository, self._report = repository, report
        self._described: dict[str, hub.HfFileMetadata] = {}
        self._wanted: list[str] = []
        self._writing: BinaryIO | None = None
        self._abandoned = False
        self._lock = threading.Lock()
        info = self._watch(
            lambda: hub.model_info(repository, revision=revision, timeout=_TIMEOUT_SECONDS, files_metadata=True)
        )
        if not re.fullmatch("[0-9a-f]{40}", info.sha or ""):
            raise TokenglassError(f"The download of {repository} failed: the Hub named no revision. Try again later.")
        self._revision = str(info.sha)
        self._folder = cache / self._revision
        self.sizes = {file.rfilename: file.size or 0 for file in info.siblings or () if _stays_inside(file.rfilename)}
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

    def _describe(self, name: str) -> hub.HfFileMetadata:
        return hub.get_hf_file_metadata(self._url(name), timeout=_TIMEOUT_SECONDS, retry_on_errors=True)

    def _arrived(self, name: str) -> int:
        for path in (self._partial(name), self._folder / name):
            with contextlib.suppress(OSError):
                return min(path.stat().st_size, self._described[name].size or 0)
        return 0

    def _transfer(self, name: str) -> None:
        path, size, etag = self._partial(name), self._described[name].size, self._described[name].etag
        with self._unless_abandoned():
            path.parent.mkdir(parents=True, exist_ok=True)
            start = path.stat().st_size if path.exists() else 0
            if size is None or start > size:
                start = 0
            self._writing = file = path.open("ab" if start else "wb")
        with file:
            headers = build_hf_headers() | {"Accept-Encoding": "identity"}
            http_get(self._url(name), file, resume_size=start, headers=headers, expected_size=size, tqdm_class=_NoBar)
        # A large file's tag is its SHA-256. A power cut can leave a partial file with a hole in it.
        sound = not re.fullmatch("[0-9a-f]{64}", etag or "") or _sha256(path) == etag
        with self._unless_abandoned():
            if not sound:
                path.unlink()
                raise TokenglassError(
                    f"The download of {self._repository} failed: {name} arrived damaged, and was deleted. Try again."
                )
            path.replace(self._folder / name)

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

    def _watch(self, work: Callable[[], T]) -> T:
        """Run `work` in a thread of its own, so that Cancel is honoured even while the network says nothing."""
        result: Future[T] = Future()

        def run() -> None:
            try:
                with self._explained():
                    result.set_result(work())
            except Exception as error:
                result.set_exception(error)

        threading.Thread(target=run, name="tokenglass-download", daemon=True).start()
        try:
            while True:
                finished = wait([result], _POLL_SECONDS).done
                total = sum(self._described[name].size or 0 for name in self._wanted)
                self._report(Progress("download", sum(map(self._arrived, self._wanted)), total))
                if finished:
                    return result.result()
        except BaseException:
            self._abandon()
            raise

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        name = self._repository
        try:
            yield
        except hub_errors.GatedRepoError as error:
            raise AccessError(
                f"{name} is gated. Accept its terms at huggingface.co/{name}, then set HF_TOKEN to a token of that "
                "account and start Tokenglass again."
            ) from error
        except (hub_errors.RepositoryNotFoundError, hub_errors.HFValidationError) as error:
            raise AccessError(
                f"There is no folder {name}, and no public model of that name on the Hub. Check the spelling, or set "
                "HF_TOKEN if the model is private."
            ) from error
        except hub_errors.HfHubHTTPError as error:
            status = f"{error.response.status_code} {error.response.reason_phrase}"
            advice = _ADVICE.get(error.response.status_code, "Try again later.")
            raise TokenglassError(f"The download of {name} failed: the server answered {status}. {advice}") from error
        except json.JSONDecodeError as error:
            raise TokenglassError(
                f"The download of {name} failed: the answer was not the Hub's. This network may want you to sign in."
            ) from error
        except hub_errors.OfflineModeIsEnabled as error:
            raise TokenglassError(f"{name} cannot be downloaded while HF_HUB_OFFLINE is set.") from error
        except httpx2.HTTPError as error:
            cause = re.sub(r"^\[\w+ -?\d+\] ", "", str(error).partition("\n")[0].rstrip(".")) or type(error).__name__
            if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise TokenglassError(
                    f"{name} cannot be downloaded, because there is no connection to huggingface.co ({cause}). "
                    "Check the network and try again."
                ) from error
            raise TokenglassError(
                f"The download of {name} failed: {cause}. Check the network and try again; it goes on where it stopped."
            ) from error
        except OSError as error:
            if error.errno:  # The disk's fault, which the caller explains.
                raise
            cause = str(error).partition("\n")[0].rstrip(".")
            raise TokenglassError(f"The download of {name} failed: {cause}. Try again.") from error


def _stays_inside(name: str) -> bool:
    """The names come from the server, and become paths."""
    return not any(part in ("", ".", "..") or "\\" in part or ":" in part for part in name.split("/"))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
