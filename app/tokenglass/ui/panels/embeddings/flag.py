"""The notice that a word is several tokens."""

from PySide6.QtWidgets import QFrame

from tokenglass.ui.widgets.controls import label, row, styled


class Flag(QFrame):
    """A note about the words that were typed. It takes no room while it has nothing to say."""

    def __init__(self) -> None:
        super().__init__()
        styled(self, "notice")
        self.text = label(look="small", wrap=True)
        self.setLayout(row(self.text, margins=(8, 4, 8, 4)))

    def say(self, text: str) -> None:
        self.text.setText(text)
        self.setVisible(bool(text))
