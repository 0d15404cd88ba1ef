"""More cases of growth.py: documents, histories, GGUF headers, constraints, steering, lessons, formulas and Find."""

import json
import zipfile
from functools import partial
from pathlib import Path

from tests.benchmarks.growth_cases import command, exchange, in_window, saved, until, visit
from tests.benchmarks.history import write_history
from tests.document_files import HANDBOOK, docx, paragraph, pdf
from tests.local_server import WEATHER
from tests.tiny_gguf import write_gguf
from tokenglass.documents.reading import read_document
from tokenglass.documents.retriever import Retriever
from tokenglass.folders import data_folder
from tokenglass.library.gguf.header import read_header
from tokenglass.server.orders import chat_order
from tokenglass.ui.tour.lesson_file import read_chapter

PROSE = " ".join(HANDBOOK.read_text(encoding="utf-8").split())


def prose(size):
    return (PROSE * (size // len(PROSE) + 1))[:size]


def attached(name, make):
    """Reading it, and searching it by words. Embedding costs the same for each passage."""

    def work(path):
        Retriever().search([read_document(path)], "Who is the ombudsman?", 6)

    def prepare(model, size):
        (path := data_folder() / name).write_bytes(made if isinstance(made := make(size), bytes) else made.encode())
        return partial(work, path)

    return prepare


def imported(write):
    def prepare(model, size):
        write(path := data_folder() / "history.zip", size)
        return partial(command, "chats", "import", str(path))

    return prepare


def many_files(path, size):
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(size):
            archive.writestr(f"{number}.json", json.dumps(exchange(str, number)))


def header(model, size):
    path = write_gguf(data_folder() / "tiny.gguf", metadata={"padding": list(map(str, range(size)))})
    return partial(read_header, path)


def replying(flags, tokens=8):
    return lambda model, size: partial(command, "run", "Hi", "--model", model, f"--max-tokens={tokens}", *flags(size))


def schema(make):
    return replying(lambda size: ("--schema", saved(make(size))))


def keys(size):
    return {"type": "object", "properties": {f"key{number}": {"type": "string"} for number in range(size)}}


def stops(model, size):
    strings = [f"--stop={f'{number}' * 256:.256}" for number in range(16)]
    return replying(lambda _: ("--ignore-eos", "--temperature=0", "--no-draft", *strings), size)(model, size)


def steering(size):
    texts = [f"{number} {prose(2000)}" for number in range(2 * size)]
    return "--steer", saved({"layer": 0, "strength": 1, "towards": texts[:size], "away": texts[size:]})


def tools(model, size):
    listed = [WEATHER | {"function": WEATHER["function"] | {"name": f"tool{number}"}} for number in range(size)]
    return partial(chat_order, {"messages": exchange(str, 1)[:1], "tools": listed})


def lessons(model, size):
    lesson = '[[lesson]]\ntitle = "T"\nidea = "I"\nsay = ["Hi"]\n' + "#\n" * 12_000
    return partial(read_chapter, Path(saved(lesson * size)), ["Next token"])


def formulas(size):
    return "\n\n".join(rf"So $x_{{{number}}} = \frac{{{number}}}{{2}}$ here." for number in range(size))


def find(window, size):
    window.workspace.store.import_files(
        [Path(saved(exchange(prose, size)))], lambda report: window.workspace.session.open(report.chats[0].id)
    )
    until(lambda: window.workspace.session.conversation.root.children)
    bar = window.pane.finder
    bar.begin()
    bar.box.setText("a t")
    until(lambda: bar.matches)
    bar.step(1)
    until(lambda: True)


CASES = {
    "attach 5,000,000 characters of text": (attached("a.txt", prose), 5_000_000),
    "attach as many in Windows-1252": (
        attached("a.txt", lambda n: f"é{prose(n - 1)}".encode("cp1252", "replace")),
        5_000_000,
    ),
    "attach as many in one word": (attached("a.txt", lambda n: "a" * n), 5_000_000),
    "attach 100,000 combining marks": (attached("a.txt", lambda n: "a" + "\u0301\u0316" * (n // 2)), 100_000),
    "attach an HTML table of 50,000 rows": (attached("a.html", lambda n: "<table>" + "<tr><td>a<td>b" * n), 50_000),
    "attach a DOCX of 20,000 paragraphs": (attached("a.docx", lambda n: docx(paragraph(prose(240)) * n)), 20_000),
    "attach a PDF of 1,000 pages": (attached("a.pdf", lambda n: pdf([prose(4000)] * n)), 1000),
    "import a history of 2,000 chats": (imported(write_history), 2000),
    "import a zip of 5,000 files": (imported(many_files), 5000),
    "a GGUF header of 2,000,000 strings": (header, 2_000_000),
    "a schema of 2,000 optional keys": (schema(keys), 2000),
    "a schema of 7,000 choices": (schema(lambda n: {"enum": list(map(str, range(n)))}), 7000),
    "a schema for a list of 100,000": (schema(lambda n: {"type": "array", "minItems": n, "maxItems": 2 * n}), 100_000),
    "a request with 200 tools": (tools, 200),
    "16 stop strings over 4,000 tokens": (stops, 4000),
    "steering by 200 examples": (replying(steering), 100),
    "a lesson file of 1 MiB": (lessons, 40),
    "window: import 1,000 formulas": (in_window(visit, lambda n: saved(exchange(formulas, n))), 1000),
    "window: find in 2,000,000 characters": (in_window(find, int), 1_000_000),
}
