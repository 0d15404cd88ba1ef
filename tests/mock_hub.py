"""A loopback imitation of the Hugging Face Hub, which serves one folder under every repository's name.

    with MockHub(folder) as hub:
        hub.stall = True
        ...

Inside the block, the Hub client of this process and of its children talks to the imitation only.
"""

import hashlib
import json
import os
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
from huggingface_hub import close_session, constants, file_download, hf_api
from huggingface_hub.utils import _http

COMMIT = "0123456789abcdef0123456789abcdef01234567"


class MockHub:
    """The imitation's server. Its switches are attributes, and may change at any time.

    `status`    answer every request with this HTTP status, and with `error_code` ("GatedRepo", "RepoNotFound")
    `gate`      a function from a request's token, or None, to a refusal: (status, error code, message), or None
    `limits`    (pattern of "METHOD path", status, headers) for each answer that is to ask for a wait; each is used once
    `page`      answer every request with this web page, as a hotel's network does
    `fail`      answer requests for weights with this HTTP status
    `truncate`  close the connection half way through the weights
    `stall`     go silent half way through the weights, and set the event `stalled`, until `resume()`

    `ranges`    honour requests for the rest of a file, as the Hub does; if false, send the whole file
    `commit`    the revision that the repository is at. With 64 digits, small files are tagged with Git's SHA-256
    `listed`    give checksums in the repository's listing, as the Hub does and a mirror may not
    `tag`       tag every file with this, and not with its checksum
    `storage`   send requests for weights on to a second server, as the Hub does

    `requests` lists each request's method and path, `downloads` the name of each file that was sent, and `starts`
    the byte at which each transfer of weights began. `tokens` and `storage_tokens` are those that each server saw.
    """

    def __init__(self, folder, *, status=None, error_code=None, page=None, fail=None, truncate=False, stall=False):
        self.folder = folder
        self.status, self.error_code, self.page = status, error_code, page
        self.fail, self.truncate, self.stall = fail, truncate, stall
        self.ranges, self.commit = True, COMMIT
        self.gate, self.limits, self.listed, self.tag, self.storage = None, [], False, None, False
        self.tokens, self.storage_tokens = set(), set()
        self.requests, self.downloads, self.starts = [], [], []
        self.stalled, self._resumed = threading.Event(), threading.Event()

    def resume(self):
        self.stall = False
        self._resumed.set()

    def refuse(self):
        """Stop listening, so that connections are refused."""
        for server in (self._server, self._storage):
            server.shutdown()
            server.server_close()

    def __enter__(self):
        self._server, self._storage = _Server(self), _Server(self)
        self.port, url = self._server.server_port, self._server.url
        self._patch = patch = pytest.MonkeyPatch()
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        patch.setenv("HF_ENDPOINT", url)
        patch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        # The client has read its environment already, on import.
        patch.setattr(constants, "ENDPOINT", url)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        patch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        patch.setattr(hf_api.api, "endpoint", url)
        for module in (file_download, _http):  # Its pauses between retries add up to half a minute.
            patch.setattr(module, "time", SimpleNamespace(**vars(module.time) | {"sleep": lambda _: None}))
        close_session()
        return self

    def __exit__(self, *_):
        self.resume()
        # A cancelled download may still be winding down, and must not outlive the redirection.
        for thread in threading.enumerate():
            if thread.name == "tokenglass-download":
                thread.join(60)
        self.refuse()
        close_session()
        self._patch.undo()


class _Server(ThreadingHTTPServer):
    """A server on a free port of the loopback address, which starts at once."""

    def __init__(self, hub):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.hub, self.url = hub, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # A client that cancels hangs up.
            super().handle_error(request, address)


class _Handler(BaseHTTPRequestHandler):
    """Answers one request as the switches say."""

    def do_GET(self):
        hub = self.server.hub
        hub.requests.append((self.command, self.path))
        path = self.path.partition("?")[0]
        token = self.headers.get("Authorization", "").removeprefix("Bearer ") or None
        at_storage = self.server is hub._storage
        (hub.storage_tokens if at_storage else hub.tokens).add(token)
        if hub.limits and re.search(hub.limits[0][0], f"{self.command} {path}"):
            _, status, headers = hub.limits.pop(0)
            self._answer(status, headers=headers)
        elif not at_storage and hub.gate and (refusal := hub.gate(token)):
            self._answer(refusal[0], headers={"X-Error-Code": refusal[1], "X-Error-Message": refusal[2]})
        elif hub.status:
            self._answer(hub.status, headers={"X-Error-Code": hub.error_code or ""})
        elif hub.page:
            self._answer(200, hub.page.encode())
        elif path.startswith("/api/models/"):
            found = [file for file in hub.folder.rglob("*") if file.is_file()]
            files = [_listing(hub, file) for file in found]
            self._answer(200, json.dumps({"id": "mock/model", "sha": hub.commit, "siblings": files}).encode())
        elif (file := hub.folder / unquote(path.partition("/resolve/")[2].partition("/")[2])).is_file():
            self._send_file(hub, file)
        else:
            self._answer(404, headers={"X-Error-Code": "EntryNotFound"})

    do_HEAD = do_GET

    def _send_file(self, hub, file):
        weights = file.suffix == ".safetensors"
        if weights and hub.fail:
            self._answer(hub.fail)
            return
        data = file.read_bytes()
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0]) * hub.ranges
        headers = {"X-Repo-Commit": hub.commit, "ETag": f'"{hub.tag or _checksum(hub, file)}"'}
        if weights and hub.storage and self.server is not hub._storage:
            linked = {"X-Linked-Etag": headers["ETag"], "X-Linked-Size": str(len(data))}
            self._answer(302, headers=headers | linked | {"Location": hub._storage.url + self.path})
            return
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        self._begin(206 if start else 200, len(data) - start, headers)
        if self.command == "HEAD":
            return
        hub.downloads.append(file.relative_to(hub.folder).as_posix())
        if weights:
            hub.starts.append(start)
        half = max(start, len(data) // 2)
        self.wfile.write(data[start:half])
        if weights and hub.stall:
            hub.stalled.set()
            hub._resumed.wait()
        if not (weights and hub.truncate):
            self.wfile.write(data[half:])

    def _answer(self, status, body=b"", headers=None):
        self._begin(status, len(body), headers or {})
        if self.command == "GET":
            self.wfile.write(body)

    def _begin(self, status, length, headers):
        self.send_response(status)
        for name, value in {"Content-Length": str(length), **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


def _checksum(hub, file):
    data = file.read_bytes()
    in_git = len(hub.commit) == 64 and file.suffix != ".safetensors"
    return hashlib.sha256(b"blob %d\0" % len(data) * in_git + data).hexdigest()


def _listing(hub, file):
    facts = {"rfilename": file.relative_to(hub.folder).as_posix(), "size": file.stat().st_size}
    if hub.listed:
        facts["blobId"] = "b" * len(hub.commit)
        if file.suffix == ".safetensors":
            facts["lfs"] = {"size": facts["size"], "sha256": _checksum(hub, file), "pointerSize": 134}
    return facts
