"""Proxies, access tokens, and the waits that the Hub asks for."""

import gc
import os
import time
from email.utils import formatdate

import pytest
from huggingface_hub import constants

from tests.mock_hub import MockHub
from tests.socks_proxy import SocksProxy
from tokenglass.cli.main import main
from tokenglass.errors import Cancelled, InputError, TokenglassError
from tokenglass.library import hub_token
from tokenglass.library.download import Download
from tokenglass.progress import unreported

NAME, WEIGHTS, CONTENT = "someone/Tiny", "model.safetensors", bytes(range(256)) * 400
GOOD, BAD = "hf_madeUpForTestsGood", "hf_madeUpForTestsBad"
# The Hub's own words, as its users quote them.
RESTRICTED = 401, "GatedRepo", f"Access to model {NAME} is restricted. Please log in."
UNLISTED = 403, "GatedRepo", f"Access to model {NAME} is restricted and you are not in the authorized list."
PENDING = 403, "GatedRepo", f"Your request to access model {NAME} is awaiting a review from the repo authors."
REJECTED = 403, "GatedRepo", f"Your request to access model {NAME} has been rejected by the repo's authors."
NARROW = 403, "", "Please enable access to public gated repositories in your fine-grained token settings."
EXPIRED = 401, "", 'User Access Token "laptop" is expired'
INVALID = 401, "", "Invalid credentials in Authorization header"


@pytest.fixture
def published(tmp_path):
    (tmp_path / "published").mkdir()
    (tmp_path / "published" / WEIGHTS).write_bytes(CONTENT)
    return tmp_path / "published"


@pytest.fixture
def fetch(tmp_path):
    return lambda report=unreported: (
        Download(NAME, None, tmp_path / "cache", report).fetch([WEIGHTS]) / WEIGHTS
    ).read_bytes()


@pytest.fixture
def set_hf_token(hub, monkeypatch):
    def set_it(token):
        monkeypatch.setenv("HF_TOKEN", token)
        constants.HF_HUB_DISABLE_IMPLICIT_TOKEN = False  # The imitation puts it back.

    return set_it


@pytest.mark.parametrize(
    ("variable", "form"),
    [
        ("ALL_PROXY", "socks://{}/"),
        ("all_proxy", "socks://{}"),
        ("ALL_PROXY", "socks5://{}"),
        ("http_proxy", "socks5h://{}"),
        ("ALL_PROXY", "socks://me:p%40ss@{}/"),
    ],
)
def test_a_download_goes_through_a_socks_proxy(hub, fetch, monkeypatch, variable, form):
    with SocksProxy(hub.port, ("me", "p@ss") if "@" in form else None) as proxy:
        monkeypatch.setenv(variable, form.format(proxy.address))
        monkeypatch.setenv("no_proxy", "example.org,10.0.0.0/8,::1")
        assert fetch() == CONTENT
    assert proxy.carried > len(CONTENT)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("socks://me:secret@{proxy}", "through the proxy .Invalid username/password"),
        ("socks4://me:secret@{proxy}", "SOCKS 4 is not supported"),
        ("socks://me:secret@{proxy}x", "cannot be used. Give it as"),
    ],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning")  # httpcore leaves a failed handshake's socket to the collector.
def test_a_proxy_that_fails_is_named_without_its_password(hub, fetch, monkeypatch, form, message):
    with SocksProxy(hub.port, ("me", "other")) as proxy:
        monkeypatch.setenv("ALL_PROXY", form.format(proxy=proxy.address))
        with pytest.raises(TokenglassError, match=message) as failure:
            fetch()
    assert "secret" not in str(failure.value)
    assert hub.requests == []
    del failure
    gc.collect()


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (UNLISTED, "Accept its terms at huggingface.co/someone/Tiny, with the account"),
        (PENDING, "have yet to approve"),
        (REJECTED, "turned down"),
        (NARROW, "may not read gated models"),
        (EXPIRED, "has expired. Make a new one"),
        (INVALID, "is not valid"),
    ],
)
def test_a_refused_token_gets_the_hubs_reason_and_advice_that_fits_it(hub, fetch, refusal, advice):
    hub.gate = lambda token: refusal if token else RESTRICTED
    hub_token.save(BAD)
    with pytest.raises(InputError, match=advice) as failure:
        fetch()
    assert refusal[2] in str(failure.value)
    assert hub_token.would_help(failure.value)


def test_an_expired_token_does_not_bar_a_public_model(hub, fetch, set_hf_token):
    hub.gate = lambda token: token and EXPIRED
    set_hf_token(BAD)
    assert fetch() == CONTENT


@pytest.mark.parametrize(("saved", "variable"), [(GOOD, BAD), (BAD, GOOD), (GOOD, "hf_two wörds")])
def test_either_of_the_saved_token_and_hf_token_is_enough(hub, fetch, set_hf_token, saved, variable):
    hub.gate = lambda token: None if token == GOOD else EXPIRED
    hub_token.save(saved)
    set_hf_token(variable)
    assert fetch() == CONTENT


def test_the_token_goes_to_the_hub_alone(hub, fetch, published, tmp_path):
    hub.storage = True
    hub_token.save(f" {GOOD}\n")
    assert fetch() == CONTENT
    assert (hub.tokens, hub.storage_tokens) == ({GOOD}, {None})
    with MockHub(published) as mirror:
        Download(NAME, None, tmp_path / "other", unreported)
    assert mirror.tokens == {None}


def test_the_command_line_sends_the_saved_token_which_is_in_one_private_file_and_no_message(hub, home, capsys):
    hub.gate = lambda token: (401, "", f"Invalid user token {token}")
    hub_token.save(BAD)
    assert main(["models", "pull", NAME]) == 2
    said = capsys.readouterr().err
    assert (BAD in hub.tokens, "is not valid" in said, BAD in said) == (True, True, False)
    (file,) = (path for path in home.rglob("*") if path.is_file() and BAD.encode() in path.read_bytes())
    assert os.name == "nt" or file.stat().st_mode & 0o077 == 0
    hub_token.forget()
    assert (file.exists(), hub_token.saved()) == (False, None)


@pytest.mark.parametrize("pasted", ["", "my password", "hf_…", "hf_a\nb"])
def test_what_cannot_be_a_token_is_not_saved(pasted):
    hub_token.save(GOOD)
    with pytest.raises(InputError, match="not an access token"):
        hub_token.save(pasted)
    assert hub_token.saved() == GOOD


@pytest.mark.parametrize(
    ("where", "status", "headers", "said"),
    [
        ("/api/", 429, {"RateLimit": '"api";r=0;t=239'}, "Too many requests for the Hub. Retrying in 4 minutes"),
        ("HEAD", 429, {"Retry-After": "90"}, "Too many requests for the Hub. Retrying in 90 s"),
        ("GET .*safetensors", 429, {}, "Too many requests for the Hub. Retrying in 2 s"),
        ("HEAD", 503, {"Retry-After": "30"}, "The Hub is unavailable. Retrying in 30 s"),
    ],
)
def test_a_wait_is_shown_and_can_be_cancelled(hub, fetch, where, status, headers, said):
    def report(progress):
        if progress.activity != "download":
            raise Cancelled(str(progress))

    hub.limits = [(where, status, headers)]
    with pytest.raises(Cancelled, match=said):
        fetch(report)


def test_the_download_goes_on_after_each_wait(hub, fetch):
    hub.limits = [(where, 429, {"Retry-After": "0"}) for where in ("/api/", "HEAD", "GET .*safetensors")]
    assert (fetch(), hub.limits) == (CONTENT, [])


def test_a_wait_too_long_to_sit_through_is_named_and_so_is_a_limit_that_never_lifts(hub, fetch):
    hub.limits = [("", 429, {"Retry-After": formatdate(time.time() + 3 * 3600), "X-Error-Message": "Slow down"})]
    with pytest.raises(TokenglassError, match=r"too many requests.*in 3 hours, or give an access token.*Slow down"):
        fetch()
    hub.limits = [("", 429, {"Retry-After": "0"})] * 50
    with pytest.raises(TokenglassError, match=r"too many requests.*Try again later") as failure:
        fetch()
    assert hub_token.would_help(failure.value)
