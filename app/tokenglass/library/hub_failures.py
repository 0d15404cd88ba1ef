"""Turns what the Hub, a proxy or the network answered into a message that names the cause and the way out."""

import contextlib
import json
import re
from collections.abc import Iterator
from urllib.request import getproxies

import httpx2
from huggingface_hub import errors as hub_errors
from socksio import SOCKSError

from tokenglass.errors import TokenglassError
from tokenglass.library.refusals import AccessError

_GIVE = "give it in the model manager or as HF_TOKEN"
_TOKENS = "huggingface.co/settings/tokens"
_NO_ACCESS = "If the model is private, set HF_TOKEN to a token that may read it. Or a proxy may be blocking it."
_ADVICE = {401: _NO_ACCESS, 403: _NO_ACCESS, 404: "Check the model's name."}
# The Hub has one error code for all of a gate's states, and none for a token's, so its words tell them apart.
_REFUSALS = {
    "awaiting a review": "Its authors have yet to approve your request. Try again once huggingface.co/{name} says so.",
    "has been rejected": "Its authors turned down your request. Choose another model.",
    "fine-?grained token": f"The access token may not read gated models. Allow that at {_TOKENS}, and try again.",
    "token.* expired": f"The access token has expired. Make a new one at {_TOKENS}, and {_GIVE}.",
    "invalid (credentials|user token)": f"The access token is not valid. Make a new one at {_TOKENS}, and {_GIVE}.",
}
_LONGEST_REASON = 300


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Explain any failure to download the repository `name`, except the disk's, which the caller explains."""
    try:
        yield
    except hub_errors.HfHubHTTPError as error:
        raise _refusal(name, error) from error
    except hub_errors.HFValidationError as error:
        raise _unknown(name) from error
    except json.JSONDecodeError as error:
        raise TokenglassError(
            f"The download of {name} failed: the answer was not the Hub's. This network may want you to sign in."
        ) from error
    except hub_errors.OfflineModeIsEnabled as error:
        raise TokenglassError(f"{name} cannot be downloaded while HF_HUB_OFFLINE is set.") from error
    except (httpx2.HTTPError, SOCKSError) as error:
        raise _network_failure(name, error) from error
    except OSError as error:
        if error.errno:
            raise
        raise TokenglassError(f"The download of {name} failed: {_cause(error)}. Try again.") from error


def quoted_reason(response: httpx2.Response, body: str | None = None) -> str:
    """A sentence to append, with the Hub's own words if it gave any. They never repeat the request's token."""
    reason = response.headers.get("X-Error-Message") or body or ""
    if token := response.request.headers.get("Authorization", "").removeprefix("Bearer "):
        reason = reason.replace(token, "…")
    reason = "".join(filter(str.isprintable, " ".join(reason.split())))[:_LONGEST_REASON]
    return f" The Hub says: “{reason}”" if reason else ""


def _refusal(name: str, error: hub_errors.HfHubHTTPError) -> TokenglassError:
    response = error.response
    reason = quoted_reason(response, error.server_message)
    for words, advice in _REFUSALS.items():
        if response.status_code in (401, 403) and re.search(words, reason, re.IGNORECASE):
            return AccessError(f"{name} cannot be downloaded. {advice.format(name=name)}{reason}")
    if isinstance(error, hub_errors.GatedRepoError):
        gated = f"{name} is gated. Accept its terms at huggingface.co/{name}"
        if "Authorization" in response.request.headers:
            return AccessError(f"{gated}, with the account that your access token belongs to.{reason}")
        return AccessError(f"{gated}, then make an access token at {_TOKENS}, and {_GIVE}.")
    if isinstance(error, hub_errors.RepositoryNotFoundError):
        return _unknown(name)
    status = f"{response.status_code} {response.reason_phrase}"
    advice = _ADVICE.get(response.status_code, "Try again later.")
    return TokenglassError(f"The download of {name} failed: the server answered {status}. {advice}{reason}")


def _unknown(name: str) -> AccessError:
    return AccessError(
        f"There is no folder {name}, and no public model of that name on the Hub. Check the spelling. A private model "
        f"needs an access token: {_GIVE}."
    )


def _network_failure(name: str, error: Exception) -> TokenglassError:
    cause = _cause(error)
    if isinstance(error, httpx2.ProxyError | SOCKSError):
        return TokenglassError(
            f"{name} cannot be downloaded through the proxy ({cause}). Check the proxy's settings and try again."
        )
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        proxied = getproxies().keys() & {"https", "all"}
        return TokenglassError(
            f"{name} cannot be downloaded, because there is no connection to huggingface.co ({cause}). "
            f"Check the network{' and the proxy that is set,' if proxied else ''} and try again."
        )
    return TokenglassError(
        f"The download of {name} failed: {cause}. Check the network and try again; it goes on where it stopped."
    )


def _cause(error: Exception) -> str:
    return re.sub(r"^\[\w+ -?\d+\] ", "", str(error).partition("\n")[0].rstrip(".")) or type(error).__name__
