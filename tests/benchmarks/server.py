"""The server's and a schema's cost: `python -m tests.benchmarks.server`. The runs take turns."""

import http.client
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from tests.benchmarks.figures import installed, report
from tokenglass.library import catalogue

ROUNDS, TOKENS = 21, 64
STORY = "Write a long story about a lighthouse keeper."
PEOPLE = "List twenty famous scientists as JSON, each with a name, a field and one sentence on their work."
PERSON = {"type": "object", "properties": {key: {"type": "string"} for key in ("name", "field", "work")}}
SCHEMA = {"type": "array", "items": PERSON | {"required": ["name", "field", "work"]}, "minItems": 20}


def speed(lines):
    """In tokens a second, as a reader sees them arrive. Each line is a token."""
    times = [time.perf_counter() for _ in lines]
    return (len(times) - 1) / (times[-1] - times[0])


def command(model, *arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "tokenglass", *map(str, arguments), "--model", model, "--json"], stdout=subprocess.PIPE
    )


def printed(model, *arguments):
    with command(
        model, "run", *arguments, "--temperature", 0.7, "--top-p", 0.9, "--seed", 1, "--max-tokens", TOKENS
    ) as run:
        return speed(line for line in run.stdout if b'"event": "token"' in line)


def streamed(url):
    body = {"messages": [{"role": "user", "content": STORY}], "stream": True, "max_tokens": TOKENS}
    body |= {"temperature": 0.7, "top_p": 0.9, "seed": 1}
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("POST", "/v1/chat/completions", json.dumps(body), {"Content-Type": "application/json"})
    return speed(line for line in connection.getresponse() if b'"delta": {"content"' in line)


def in_turns(one, other):
    """A pair of results for each round. Each goes first in half of them."""
    return [(one(), other()) if number % 2 else (other(), one())[::-1] for number in range(ROUNDS)]


def main():
    model = installed(catalogue.recommended_name()).folder
    with command(model, "serve", "--port", 0) as server:
        url = json.loads(server.stdout.readline())["url"]
        try:
            pairs = in_turns(lambda: streamed(url), lambda: printed(model, STORY))
        finally:
            server.terminate()
    report("The command line", [own for _, own in pairs], "tokens/s")
    report("Streaming, as a share of that", [served / own for served, own in pairs], target="0.95")
    with tempfile.TemporaryDirectory() as folder:
        (schema := Path(folder) / "schema.json").write_text(json.dumps(SCHEMA))
        # The two replies differ, so speculation would gain more for one of them.
        ask = (model, PEOPLE, "--no-draft")
        pairs = in_turns(lambda: printed(*ask), lambda: printed(*ask, "--schema", schema))
    report("A schema's cost", [100 * (free / bound - 1) for free, bound in pairs], "%", target="under 5")


if __name__ == "__main__":
    main()
