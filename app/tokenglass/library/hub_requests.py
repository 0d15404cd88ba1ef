"""How a request reaches the Hub: through which proxy, with which access token, and after what wait."""

import contextlib
import email.utils
import itertools
import logging
import math
import os
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Literal, TypeVar

import httpx2
import huggingface_hub as hub
from huggingface_hub.utils import build_hf_headers, parse_ratelimit_headers  # type: ignore[attr-defined]
from huggingface_hub.utils import logging as hub_logging

from tokenglass.errors import TokenglassError
from tokenglass.library import hub_token
from tokenglass.library.hub_failures import explained, quoted_reason
from tokenglass.library.refusals import AccessError
from tokenglass.progress import Progress, Report, duration_text

hub_logging.set_verbosity(logging.ERROR)

_THREAD = "tokenglass-download"
_POLL_SECONDS = 0.05
_MOST_WAITS = 4
# The Hub counts requests over five minutes. A much longer wait is better spent with the download stopped.
_LONGEST_WAIT_SECONDS = 600

T = TypeVar("T")
Token = str | Literal[False]
"""False is the Hub client's word for no token."""


class _Busy(Exception):
    """An answer that asks for a wait: of `seconds`, or None if it does not say how long."""

    def __init__(self, response: httpx2.Response) -> None:
        self.status, self.seconds, self.reason = response.status_code, _asked_wait(response), quoted_reason(response)


class Requests:
    """Runs the requests for one repository, each in a thread, so that Cancel works even while the network is silent.

    `progress` gives what is reported meanwhile.
    """

    def __init__(self, repository: str, report: Report, progress: Callable[[], Progress]) -> None:
        self._repository, self._report, self._progress = repository, report, progress
        self._tokens = self._in_thread(_known_tokens)
        self._refusal: AccessError | None = None

    def run(self, request: Callable[[Token], T]) -> T:
        """If a token is refused, the next is tried, and at last none: an expired one must not bar a public model."""
        while True:
            try:
                return self._patiently(request, self._tokens[0])
            except AccessError as refusal:
                self._refusal = self._refusal or refusal
                if len(self._tokens) == 1:
                    raise self._refusal from refusal.__cause__
                del self._tokens[0]

    def _patiently(self, request: Callable[[Token], T], token: Token) -> T:
        if token and not hub_token.is_well_formed(token):
            raise AccessError(f"{self._repository} needs an access token, and HF_TOKEN holds something else.")
        waits = itertools.count(1)
        while True:
            try:
                return self._in_thread(lambda: request(token))
            except _Busy as busy:
                count = next(waits)
                seconds = 2**count if busy.seconds is None else busy.seconds
                if count > _MOST_WAITS or seconds > _LONGEST_WAIT_SECONDS:
                    raise self._given_up(busy, token) from busy
                self._count_down(seconds, limited=busy.status == 429)

    def _count_down(self, seconds: int, *, limited: bool) -> None:
        start = time.monotonic()
        while (waited := time.monotonic() - start) < seconds:
            self._report(Progress("rate limit" if limited else "outage", int(waited), seconds))
            time.sleep(_POLL_SECONDS)

    def _given_up(self, busy: _Busy, token: Token) -> TokenglassError:
        failed = f"The download of {self._repository} stopped"
        when = f"Try again {f'in {duration_text(busy.seconds)}' if busy.seconds else 'later'}"
        if busy.status != 429:
            return TokenglassError(f"{failed}: the Hub is unavailable ({busy.status}). {when}.{busy.reason}")
        advice = when if token else f"{when}, or give an access token, which raises the limit"
        kind = TokenglassError if token else hub_token.RateLimitError
        return kind(f"{failed}: the Hub has had too many requests from here (429). {advice}.{busy.reason}")

    def _in_thread(self, work: Callable[[], T]) -> T:
        result: Future[T] = Future()

        def run() -> None:
            try:
                with explained(self._repository):
                    _prepare_client()
                    result.set_result(work())
            except Exception as error:
                result.set_exception(error)

        threading.Thread(target=run, name=_THREAD, daemon=True).start()
        while True:
            finished = wait([result], _POLL_SECONDS).done
            self._report(self._progress())
            if finished:
                return result.result()


def _known_tokens() -> list[Token]:
    """The window's, then the Hub client's own, which comes from HF_TOKEN or `hf auth login`."""
    clients = build_hf_headers().get("authorization", "").removeprefix("Bearer ")
    return [*dict.fromkeys(filter(None, (hub_token.saved(), clients))), False]


def _prepare_client() -> None:
    for name, value in list(os.environ.items()):
        if name.lower() in ("all_proxy", "https_proxy", "http_proxy") and value.lower().startswith("socks://"):
            os.environ[name] = "socks5" + value[len("socks") :]  # GNOME names no version, and httpx wants one.
    try:
        hooks = hub.get_session().event_hooks["response"]
    except (ValueError, httpx2.InvalidURL):  # Its message may hold the proxy's password.
        raise TokenglassError(
            "The proxy in ALL_PROXY, HTTPS_PROXY or the system's settings cannot be used. Give it as "
            "http://host:port, https://host:port or socks5://host:port. SOCKS 4 is not supported."
        ) from None
    if _interrupt_wait not in hooks:
        hooks.append(_interrupt_wait)


def _interrupt_wait(response: httpx2.Response) -> None:
    """The Hub client would sleep and say nothing. Other code in this process shares it, and is left alone."""
    asks = response.status_code == 429 or (response.is_server_error and "Retry-After" in response.headers)
    if asks and threading.current_thread().name == _THREAD:
        raise _Busy(response)


def _asked_wait(response: httpx2.Response) -> int | None:
    if (limit := parse_ratelimit_headers(response.headers)) and limit.remaining == 0:
        return limit.reset_in_seconds + 1  # It is rounded down.
    after = response.headers.get("Retry-After", "").strip()
    if re.fullmatch("[0-9]{1,9}", after):
        return int(after)
    with contextlib.suppress(ValueError, OverflowError):
        return max(0, math.ceil(email.utils.parsedate_to_datetime(after).timestamp() - time.time()))
    return None
