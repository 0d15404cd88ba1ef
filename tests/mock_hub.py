"""A loopback imitation of the Hugging Face Hub, which serves one folder under every repository's name.

    with MockHub(folder) as hub:
        hub.stall = True
        ...

Inside the block, the Hub client of this process and of its children talks to the imitation only.
"""

import hashlib
import json
import os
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
    """The switches are attributes, and may change at any time.

    `status`    answer every request with this HTTP status, and with `error_code` ("GatedRepo", "RepoNotFound")
    `page`      answer every request with this web page, as a hotel's network does
    `fail`      answer requests for weights with this HTTP status
    `truncate`  close the connection half way through the weights
    `stall`     go silent half way through the weights, and set the event `stalled`, until `resume()`

    `ranges`    honour requests for the rest of a file, as the Hub does; if false, send the whole file
    `commit`    the revision that the repository is at

    `requests` lists each request's method and path, `downloads` the name of each file that was sent, and `starts`
    the byte at which each transfer of weights began.
    """

    def __init__(self, folder, *, status=None, error_code=None, page=None, fail=None, truncate=False, stall=False):
        self.folder = folder
        self.status, self.error_code, self.page = status, error_code, page
        self.fail, self.truncate, self.stall = fail, truncate, stall
        self.ranges, self.commit = True, COMMIT
        self.requests, self.downloads, self.starts = [], [], []
        self.stalled, self._resumed = threading.Event(), threading.Event()

    def resume(self):
        self.stall = False
        self._resumed.set()

    def refuse(self):
        """Stop listening, so that connections are refused."""
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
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
    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # A client that cancels hangs up.
            super().handle_error(request, address)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server.hub
        hub.requests.append((self.command, self.path))
        path = self.path.partition("?")[0]
        if hub.status:
            self._answer(hub.status, headers={"X-Error-Code": hub.error_code or ""})
        elif hub.page:
            self._answer(200, hub.page.encode())
        elif path.startswith("/api/models/"):
            found = [file for file in hub.folder.rglob("*") if file.is_file()]
            files = [{"rfilename": f.relative_to(hub.folder).as_posix(), "size": f.stat().st_size} for f in found]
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
        headers = {"X-Repo-Commit": hub.commit, "ETag": f'"{hashlib.sha256(data).hexdigest()}"'}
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
