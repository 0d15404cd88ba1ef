"""The parser's process: a file's bytes come on standard input, and its text or a refusal leaves as JSON."""

import faulthandler
import importlib
import json
import sys
from dataclasses import asdict

from tokenglass.documents.document import Document, check_characters
from tokenglass.errors import InputError

_GRACE_SECONDS = 5


def main() -> None:
    job = json.loads(sys.argv[1])
    # If the app is killed meanwhile, nobody else is left to end a parser that hangs.
    faulthandler.dump_traceback_later(job["seconds"] + _GRACE_SECONDS, exit=True)
    parser = importlib.import_module(f"tokenglass.documents.parsers.{job['kind']}")
    output, sys.stdout = sys.stdout, sys.stderr  # What a library prints must not get into the answer.
    try:
        document: Document = parser.parse(sys.stdin.buffer.read(), job["name"])
        check_characters(len(document.text), document.name)
        answer = asdict(document)
    except InputError as error:
        answer = {"refusal": str(error)}
    output.write(json.dumps(answer))
    output.flush()
