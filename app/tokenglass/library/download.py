"""Fetches a model's files from the Hugging Face Hub. This is the app's only use of the network."""

import contextlib
import io
import json
import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, TypeVar

from tokenglass.errors import Cancelled, InputError, TokenglassError
from tokenglass.progress import Progress, Report

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# The Xet client downloads in native threads, which Cancel cannot end.
os.environ["HF_HUB_DISABLE_XET"] = "1"

import httpx2
import huggingface_hub as hub
from huggingface_hub import constants as hub_constants
from huggingface_hub import errors as hub_errors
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


class Download:
    """One revision of one repository. Whole files stay in `cache` for the next try; a partial one is removed."""

    def __init__(self, repository: str, revision: str | None, cache: Path, report: Report) -> None:
        self._repository, self._cache, self._report = repository, cache, report
        self._done = self._total = 0
        self._abandoned = False
        info = self._watch(lambda: hub.model_info(repository, revision=revision, timeout=_TIMEOUT_SECONDS))
        self._revision = info.sha
        self.available = {sibling.rfilename for sibling in info.siblings or ()}

    def fetch(self, names: Sequence[str]) -> Path:
        """Fetch these files, and return the folder that holds them."""
        if missing := sorted(set(names) - self.available):
            raise InputError(
                f"{self._repository} has no {missing[0]}. Tokenglass converts models stored as safetensors."
            )
        return self._watch(lambda: self._fetch(names))

    def _fetch(self, names: Sequence[str]) -> Path:
        download = self

        class Counter(tqdm):  # type: ignore[type-arg]
            """The Hub client's progress bar is its one hook for counting bytes, and for ending a transfer."""

            monitor_interval = 0

            def __init__(self, *_: Any, **__: Any) -> None:
                super().__init__(disable=True, file=io.StringIO())

            def update(self, n: float | None = 1) -> None:
                if download._abandoned:
                    raise Cancelled
                download._done += int(n or 0)

        place: dict[str, Any] = {"revision": self._revision, "cache_dir": self._cache}
        plan = [hub.hf_hub_download(self._repository, name, dry_run=True, **place) for name in names]
        self._total += sum(file.file_size or 0 for file in plan if file.will_download)
        paths = [hub.hf_hub_download(self._repository, name, tqdm_class=Counter, **place) for name in names]
        return Path(paths[0]).parent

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
                self._report(Progress("download", min(self._done, self._total), self._total))
                if finished:
                    return result.result()
        except BaseException:
            self._abandoned = True
            raise

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        name = self._repository
        try:
            try:
                yield
            except (hub_errors.LocalEntryNotFoundError, hub_errors.DryRunError) as error:
                # The client reports a refusal of one file as a file that is not in its cache.
                if isinstance(error.__cause__, hub_errors.HfHubHTTPError):
                    raise error.__cause__ from None
                raise
        except hub_errors.GatedRepoError as error:
            raise InputError(f"{name} is gated. Accept its terms on huggingface.co, and set HF_TOKEN.") from error
        except (hub_errors.RepositoryNotFoundError, hub_errors.HFValidationError) as error:
            raise InputError(f"There is no folder {name}, and no public model of that name on the Hub.") from error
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
        except (httpx2.HTTPError, hub_errors.LocalEntryNotFoundError, hub_errors.DryRunError) as error:
            cause = str(error.__cause__ or error).partition("\n")[0].rstrip(".") or type(error).__name__
            raise TokenglassError(
                f"The download of {name} failed: {cause}. Check the network and try again."
            ) from error
        except OSError as error:
            if error.errno:  # The disk's fault, which the caller explains.
                raise
            cause = str(error).partition("\n")[0].rstrip(".")
            raise TokenglassError(f"The download of {name} failed: {cause}. Try again.") from error
