"""The actions that a lesson can name. They put its example into the panels, or write its reply again."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from msgspec import Meta

from tokenglass.chat import plans
from tokenglass.errors import InputError
from tokenglass.insight.attention import read_architecture
from tokenglass.insight.layers import find_word
from tokenglass.model.changes import Changes
from tokenglass.model.loaded import Model
from tokenglass.ui.shell.layout import WindowLayout
from tokenglass.ui.tour.compare_dock import CompareDock
from tokenglass.ui.tour.figures.example import PRESETS, Figures, PresetName, Text
from tokenglass.ui.tour.lessons import Call

Index = Annotated[int, Meta(ge=0, le=1023)]
_PART = r"[0-9]{1,4}(\.([0-9]{1,4}|ff))?"
_Parts = Annotated[
    str, Meta(pattern=rf"\A({_PART}(, *{_PART})*)?\Z", max_length=2000, description='parts such as "3.5, 12.ff"')
]


class Cues:
    """Each public method is a cue. Its annotations say what a lesson file must give it."""

    def __init__(self, window: WindowLayout, compare: CompareDock) -> None:
        self._window, self._compare = window, compare
        self._session, self._selection = window.workspace.session, window.workspace.selection

    def split(self, text: Text) -> None:
        self._window.tokenizer.show_text(text)

    def merge(self, word: Text) -> None:
        self._window.tokenizer.show_merges(word)

    def train(self, text: Text) -> None:
        self._window.tokenizer.show_training(text)

    def neighbours(self, expression: Text) -> None:
        self._window.embeddings.show_expression(expression)

    def map(self, words: Annotated[list[Text], Meta(max_length=100)]) -> None:
        self._window.embeddings.show_map(words)

    def whole_model(self) -> None:
        self._window.picture.show_whole()

    def one_layer(self, layer: Index) -> None:
        self._check(layer)
        self._window.picture.show_layer(layer)

    def one_head(self, layer: Index, head: Index) -> None:
        self._check(layer, head)
        self._window.picture.show_head(layer, head)

    def feed_forward(self, layer: Index) -> None:
        self._check(layer)
        self._window.picture.show_feed_forward(layer)

    def attend(self, text: Text, word: Text) -> None:
        self._window.attention.show_text(text, len(find_word(self._model.tokenizer, word, text, "sentence").ids) - 1)

    def head(self, layer: Index, head: Index) -> None:
        self._check(layer, head)
        self._window.attention.pick(layer, head)

    def matrix(self) -> None:
        tabs = self._window.attention.tabs
        tabs.choose(list(tabs.pills).index("Matrix"))

    def layers(self, text: Text) -> None:
        self._window.layers.show_text(text)

    def word(self, word: Text, first: Text, second: Text, control: Text) -> None:
        self._window.layers.show_word(word, first, second, control)

    def logits(self, shown: bool) -> None:
        self._window.next_token.logits.setChecked(shown)

    def prompts(self, first: Text, second: Text) -> None:
        self._compare.show_prompts(first, second, raw=self._session.conversation.raw)

    def continuations(self, start: Text, first: Text, second: Text) -> None:
        self._compare.show_continuations(start, first, second)

    def select(self, index: int) -> None:
        """A token of the reply; -1 is its last. A reply that is too short gives the nearest."""
        node = self._selection.node
        if node and node.reply and (count := len(node.reply.ids)):
            self._selection.select(node, len(node.reply.prompt.ids) + min(max(index, -count), count - 1) % count)

    def slow_motion(self) -> None:
        self._session.set_pace(paused=False, slow=True)
        self._session.regenerate(self._session.conversation.last, same_seed=True)

    def switch_off(self, parts: _Parts) -> None:
        """With no parts, the real model writes the reply."""
        self._write_again(Changes.of(parts.replace(",", " ").split()))

    def steer(self, preset: PresetName, times: Annotated[float, Meta(ge=-10, le=10)]) -> None:
        """At so many `times` the preset's strength."""
        steering = PRESETS[preset].steering(self._model.decoder.graph.layers)
        self._write_again(Changes(steering=replace(steering, strength=steering.strength * times)))

    @property
    def _model(self) -> Model:
        model = self._session.host.model
        assert model  # The tour closes before its model leaves.
        return model

    def _check(self, layer: int, head: int = 0) -> None:
        model = read_architecture(self._model.decoder, self._model.folder)
        if layer >= model.layers or head >= model.heads:
            raise InputError(f"This model has only layers 0 to {model.layers - 1}, and heads 0 to {model.heads - 1}.")

    def _write_again(self, changes: Changes) -> None:
        """Only this one reply is changed. The session's own changes, which the user's chats get, stay as they are."""
        chat = self._session.conversation
        if plan := plans.regenerate(chat, chat.last, same_seed=True):
            run = self._session.service.start(replace(plan, changes=changes))
            run.finished.connect(lambda _: self.select(0) if run.node is self._selection.node else None)


CUES: dict[str, Callable[..., None]] = {name: cue for name, cue in vars(Cues).items() if not name.startswith("_")}
NEED_A_REPLY = ("select", "slow_motion", "switch_off", "steer")


def give(cues: Cues, cue: Call, figures: Figures) -> None:
    """An argument such as "{layer}" stands for that figure."""
    name, *arguments = cue
    values = {f"{{{figure}}}": value for figure, value in figures.items()}
    CUES[name](cues, *(values.get(given, given) if isinstance(given, str) else given for given in arguments))
