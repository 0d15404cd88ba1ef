"""Fetches a model's files from the Hugging Face Hub. This is the app's only use of the network."""

import contextlib
import io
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
from huggingface_hub import errors as hub_errors
from tqdm import tqdm

hub.logging.set_verbosity_error()

_POLL_SECONDS = 0.05
_TIMEOUT_SECONDS = 30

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

        class Counter(tqdm):  # type: ignore[misc]
            """The Hub client's progress bar is its one hook for counting bytes, and for ending a transfer."""

            monitor_interval = 0

            def __init__(self, *_: Any, **__: Any) -> None:
                super().__init__(disable=True, file=io.StringIO())

            def update(self, count: int = 1) -> None:
                if download._abandoned:
                    raise Cancelled
                download._done += count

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
            yield
        except hub_errors.GatedRepoError as error:
            raise InputError(f"{name} is gated. Accept its terms on huggingface.co, and set HF_TOKEN.") from error
        except (hub_errors.RepositoryNotFoundError, hub_errors.HFValidationError) as error:
            raise InputError(f"There is no folder {name}, and no public model of that name on the Hub.") from error
        except hub_errors.HfHubHTTPError as error:
            status = f"{error.response.status_code} {error.response.reason_phrase}"
            raise TokenglassError(
                f"The download of {name} failed: the server answered {status}. Try again later."
            ) from error
        except hub_errors.OfflineModeIsEnabled as error:
            raise TokenglassError(f"{name} cannot be downloaded while HF_HUB_OFFLINE is set.") from error
        except (httpx2.HTTPError, hub_errors.LocalEntryNotFoundError, hub_errors.DryRunError) as error:
            cause = str(error.__cause__ or error).partition("\n")[0] or type(error).__name__
            raise TokenglassError(
                f"The download of {name} failed: {cause}. Check the network and try again."
            ) from error
        except OSError as error:
            raise TokenglassError(f"The download of {name} failed: {error.strerror or error}.") from error
