"""The page that maps words, their neighbours or the chat's tokens in three dimensions."""

from typing import Literal, get_args

from PySide6.QtWidgets import QComboBox, QLabel

from tokenglass.insight.expression import parse_words, split_note, token_term
from tokenglass.insight.projection import MAX_CENTRES, MAX_POINTS, WordMap, word_map
from tokenglass.model.access import ModelAccess
from tokenglass.text.pieces import piece_text
from tokenglass.ui.panels.embeddings.cloud import Cloud
from tokenglass.ui.panels.embeddings.flag import Flag
from tokenglass.ui.panels.embeddings.subject import SYNTAX, embeddings_of
from tokenglass.ui.panels.figure.unrolling import screen_only
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.panels.vocabulary.followed import Followed
from tokenglass.ui.panels.vocabulary.pages import Page, Question
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ToolButton, column, label, row
from tokenglass.ui.widgets.wording import counted, percent, quoted

Source = Literal["words", "neighbours", "chat"]

EXAMPLE = "cat dog horse cow red green blue yellow Paris London Rome Berlin two three four five"
_CENTRES_EXAMPLE = "cat blue Paris three"
_SOURCES = ("Only the words", "With neighbours", "The chat’s tokens")
_NO_CHAT = "Send a message, and the tokens of the chat will be mapped here."


class MapPage(Page[WordMap]):
    heading: QLabel

    def __init__(self, workspace: Workspace) -> None:
        sentence = "Vectors flattened to three dimensions, like a shadow. Related words tend to fall together."
        super().__init__(workspace, "Map", sentence)
        self.field = self.line_field("Words to map", "Type some words")
        self.field.setToolTip(SYNTAX)
        self.sources = QComboBox()
        self.sources.setAccessibleName("What to map")
        self.sources.addItems(_SOURCES)
        self.heading, self.kept = label(look="heading", wrap=True), label(look="small", wrap=True)
        self.cloud, self.flag = Cloud(self.theme), Flag()
        self.reset = ToolButton(self.theme, "Reset view", self.cloud.reset_view)
        picture = column(column(self.heading, self.kept, spacing=0), self.cloud, self.flag, spacing=6)
        picture.setStretchFactor(self.cloud, 1)
        hint = label("Drag or use the arrow keys to turn. Scroll or press + and − to zoom.", "small", wrap=True)
        below = row(screen_only(hint), self.reset)
        below.setStretchFactor(hint, 1)
        results = column(picture, below, spacing=2)
        results.setStretchFactor(picture, 1)
        self.arrange([row(self.field, self.sources)], results)
        self._marked: int | None = None
        self.sources.currentIndexChanged.connect(self._change_source)

    @property
    def source(self) -> Source:
        source: Source = get_args(Source)[self.sources.currentIndex()]
        return source

    def map_words(self, words: str, source: Source) -> None:
        self.field.setText(words)
        self.sources.setCurrentIndex(get_args(Source).index(source))
        self.cloud.reset_view()

    def lack(self, followed: Followed | None) -> str:
        return _NO_CHAT if self.source == "chat" and not followed else ""

    def question(self, followed: Followed | None) -> Question[WordMap]:
        source = self.source
        words = self.field.text() if source != "chat" else ""
        ids: tuple[int, ...] = ()
        origin, self._marked = "", None
        if followed and not words:
            self._marked = followed.token.id
            ids, origin = (followed.token.id,), f"Highlighted: {followed.name}."
            if source == "chat":
                latest_first = tuple(dict.fromkeys((*ids, *reversed(followed.ids))))
                ids = latest_first[:MAX_POINTS]
                origin += f" The latest {MAX_POINTS} of {len(latest_first):,} are shown." * (ids != latest_first)
            elif source == "words":
                words, origin = EXAMPLE, f"Example words, with {followed.name} highlighted."
        elif not words:
            words, origin = EXAMPLE if source == "words" else _CENTRES_EXAMPLE, "An example."

        def work(access: ModelAccess) -> WordMap:
            tokenizer, neighbours = access.model.tokenizer, source == "neighbours"
            typed = parse_words(tokenizer, words, MAX_CENTRES if neighbours else MAX_POINTS) if words else ()
            given = [token_term(tokenizer, token) for token in ids]
            terms = [*given, *(term for term in typed if not (given and term.tokens == given[0].tokens))]
            return word_map(embeddings_of(access), terms, neighbours=neighbours, check=access.interrupt.check)

        if not (followed and ids):
            return Question((source, words, ids), work, origin, about=words)
        shown = piece_text(b"".join(followed.focus.reply.pieces())) if source == "chat" else words
        about = f"{quoted(followed.token.piece)}{', with ' * bool(shown)}{shown}"
        return Question((source, words, ids), work, origin, followed.focus.reply.model, about)

    def present(self, answer: WordMap) -> None:
        points = answer.points
        added = sum(point.near is not None for point in points)
        chosen = counted(len(points) - added, "different token" if self.source == "chat" else "word")
        self.heading.setText(
            f"{chosen}{f' and {added} neighbours' * bool(added)}: {percent(answer.kept)} of the variance is kept"
        )
        if len(points) <= 4:
            loss = "Up to four points always fit in three dimensions, so add more to learn something."
        else:
            loss = f"The rest of how they differ is lost in going from {answer.dimension:,} dimensions to 3."
        self.kept.setText(f"{loss} {self.origin}".strip())
        note = split_note(tuple(point.term for point in points))
        self.flag.say(note and f"* {note}")
        self.cloud.show_map(answer, None if self._marked is None else 0)

    def table(self, answer: WordMap) -> Table:
        yield "word", "ids", "tokens", "neighbour_of", "component_1", "component_2", "component_3", "variance_kept"
        for point, place in zip(answer.points, answer.places.tolist(), strict=True):
            term, near = point.term, None if point.near is None else answer.points[point.near].term.word
            yield term.word, " ".join(str(t.id) for t in term.tokens), len(term.tokens), near, *place, answer.kept

    def legend(self) -> dict[str, str]:
        neighbours = {"muted": "a neighbour"} if self.source == "neighbours" else {}
        return {"vocabulary": "a word; a larger dot is nearer to you", **neighbours}

    def _change_source(self) -> None:
        self.field.setEnabled(self.source != "chat")
        self.cloud.reset_view()
        self.ask_now()
