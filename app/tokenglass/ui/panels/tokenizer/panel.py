"""The Tokenizer panel and its pages."""

from tokenglass.ui.panels.tokenizer.count import CountPage
from tokenglass.ui.panels.tokenizer.decode import DecodePage
from tokenglass.ui.panels.tokenizer.merges import MergesPage
from tokenglass.ui.panels.tokenizer.search import SearchPage
from tokenglass.ui.panels.tokenizer.training import TrainingPage
from tokenglass.ui.panels.vocabulary.pages import PagedPanel
from tokenglass.ui.state.workspace import Workspace


class TokenizerPanel(PagedPanel):
    """The panel that counts, searches, decodes and merges tokens.

    Each `show_` method opens a page on some text. With empty text the page follows the chat again.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.merges, self.count, self.search = MergesPage(workspace), CountPage(workspace), SearchPage(workspace)
        self.decode, self.training = DecodePage(workspace), TrainingPage(workspace)
        pages = (self.merges, self.count, self.search, self.decode, self.training)
        super().__init__(workspace, "Tokenizer", "It cuts text into tokens, the pieces that the model reads.", pages)

    def show_merges(self, word: str, step: int | None = None) -> None:
        """The replay opens finished, or after `step` merges."""
        self.merges.replay_word(word, step)
        self.open(self.merges)

    def show_text(self, text: str) -> None:
        self.count.field.setPlainText(text)
        self.open(self.count)

    def show_training(self, text: str) -> None:
        self.training.field.setPlainText(text)
        self.open(self.training)
