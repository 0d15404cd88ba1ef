"""Is the right passage read? `python -m tests.benchmarks.documents.retrieval`."""

import tempfile
import tomllib
from pathlib import Path

from tests.benchmarks.figures import installed
from tests.document_files import HANDBOOK, pdf
from tokenglass.chat.attachment import read_attachment
from tokenglass.chat.conversation import Node
from tokenglass.chat.documents import Allowance, retrieve
from tokenglass.documents.passages import cut
from tokenglass.documents.retriever import shared_retriever
from tokenglass.library import embedding_model
from tokenglass.progress import unreported
from tokenglass.text.tokenizer import Tokenizer

_PAGE = 3000  # Characters


def write_pdf(folder, pages):
    """The handbook, then the manual, as often as it takes. Numbers keep the copies apart."""
    manual = "\n".join(page.read_text(encoding="utf-8") for page in sorted(HANDBOOK.parents[3].glob("docs/*.md")))
    own, filler = (list(cut(text, _PAGE)) for text in (HANDBOOK.read_text(encoding="utf-8"), manual))
    texts = [*own, *(f"{number}\n{filler[number % len(filler)]}" for number in range(pages - len(own)))]
    path = Path(folder) / f"handbook-{pages}.pdf"
    path.write_bytes(pdf(texts))
    return path


def is_read(file, room, question, answer):
    assert answer in " ".join(file.text.split())
    reading = retrieve([Node("user", question, (file,))], room)
    return any(answer in " ".join(passage.text.split()) for passage in reading.excerpts)


def count(file, room, label):
    for name, kinds in tomllib.loads(HANDBOOK.with_name("questions.toml").read_text(encoding="utf-8")).items():
        right = {kind: sum(is_read(file, room, *pair) for pair in pairs) for kind, pairs in kinds.items()}
        print(f"  {label}, {name} questions: {sum(right.values())} of 30 {right}", flush=True)


def main():
    embedding_model.install(unreported)
    room, retriever = Allowance(Tokenizer(installed("smollm2-135m").folder), 8192), shared_retriever()
    with tempfile.TemporaryDirectory() as folder:
        for file in map(read_attachment, (HANDBOOK, write_pdf(folder, 100))):
            print(f"{file.name}, {len(retriever.indexes([file])[0].passages)} passages   target: 27")
            count(file, room, "Words alone")
            while retriever.embed_next([file]):
                pass
            count(file, room, "Words and meaning")


if __name__ == "__main__":
    main()
