"""The Embeddings panel and its pages."""

from collections.abc import Sequence

from tokenglass.ui.panels.embeddings.map import MapPage, Source
from tokenglass.ui.panels.embeddings.neighbours import NeighboursPage
from tokenglass.ui.panels.embeddings.vector import VectorPage
from tokenglass.ui.panels.vocabulary.pages import PagedPanel
from tokenglass.ui.state.workspace import Workspace


class EmbeddingsPanel(PagedPanel):
    """The panel of token vectors, their neighbours and their map.

    Each `show_` method opens a page on some text. With empty text the page follows the chat again.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.neighbours, self.vector, self.map = NeighboursPage(workspace), VectorPage(workspace), MapPage(workspace)
        pages = (self.neighbours, self.vector, self.map)
        super().__init__(workspace, "Embeddings", "The numbers that stand for a token inside the model.", pages)
        # These two pages are two views of one expression.
        self.neighbours.field.textChanged.connect(self._share)
        self.vector.field.textChanged.connect(self._share)

    def show_expression(self, text: str) -> None:
        self._share(text)
        self.open(self.neighbours)

    def show_vector(self, text: str) -> None:
        self._share(text)
        self.open(self.vector)

    def show_map(self, words: str | Sequence[str], source: Source = "words") -> None:
        self.map.map_words(words if isinstance(words, str) else " ".join(words), source)
        self.open(self.map)

    def _share(self, text: str) -> None:
        for field in (self.neighbours.field, self.vector.field):
            if field.text() != text:
                field.setText(text)
