"""Is the right passage read? `python -m tests.benchmarks.documents.retrieval`."""

import tempfile
import tomllib
from pathlib import Path

from tests.document_files import HANDBOOK, pdf
from tokenglass.chat.documents import PASSAGES_READ
from tokenglass.documents.passages import cut
from tokenglass.documents.reading import read_document
from tokenglass.documents.retriever import Retriever
from tokenglass.library import embedding_model
from tokenglass.progress import unreported

_PAGE = 3000  # Characters


def write_pdf(folder, pages):
    """The handbook, then the manual, as often as it takes. Numbers keep the copies apart."""
    manual = "\n".join(page.read_text(encoding="utf-8") for page in sorted(HANDBOOK.parents[3].glob("docs/*.md")))
    own, filler = (list(cut(text, _PAGE)) for text in (HANDBOOK.read_text(encoding="utf-8"), manual))
    texts = [*own, *(f"{number}\n{filler[number % len(filler)]}" for number in range(pages - len(own)))]
    path = Path(folder) / f"handbook-{pages}.pdf"
    path.write_bytes(pdf(texts))
    return path


def missed(retriever, document, questions):
    def read(question):
        return [" ".join(match.passage.text.split()) for match in retriever.search([document], question, PASSAGES_READ)]

    assert all(answer in " ".join(document.text.split()) for _, answer in questions)
    return [question for question, answer in questions if not any(answer in text for text in read(question))]


def count(retriever, document, label):
    for name, kinds in tomllib.loads(HANDBOOK.with_name("questions.toml").read_text(encoding="utf-8")).items():
        right = {kind: len(asked) - len(missed(retriever, document, asked)) for kind, asked in kinds.items()}
        print(f"  {label}, {name} questions: {sum(right.values())} of 30 {right}", flush=True)


def main():
    embedding_model.install(unreported)
    with tempfile.TemporaryDirectory() as folder:
        for path in (HANDBOOK, write_pdf(folder, 100)):
            document, retriever = read_document(path), Retriever()
            passages = len(retriever.indexes([document])[0].passages)
            print(f"{path.name}, {PASSAGES_READ} of {passages} passages   target: 27")
            count(retriever, document, "Words alone")
            while retriever.embed_next([document]):
                pass
            count(retriever, document, "Words and meaning")


if __name__ == "__main__":
    main()
