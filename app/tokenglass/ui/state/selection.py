"""The one token that every panel explains, and the settings that the sliders show for it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from PySide6.QtCore import QObject, Signal

from tokenglass.chat.conversation import Node
from tokenglass.chat.positions import Positions
from tokenglass.chat.reply import Reply
from tokenglass.engine.sampler import Sampling
from tokenglass.model.changes import Changes
from tokenglass.model.loaded import other_author
from tokenglass.service.run import Run
from tokenglass.ui.state.session import Session


@dataclass(frozen=True)
class Focus:
    """A position in a reply's context. When `why` is "paused" it is one past the end: that token is still to come.

    A phrase is the `length` tokens from there on. Only Sources explains more than its first.
    """

    node: Node
    reply: Reply
    position: int
    why: Literal["selected", "newest", "least certain", "paused"]
    length: int = 1
    changes: Changes = field(init=False)
    """Those of the model that chose this token. A pause can bring others, and then the focus is another too."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "changes", self.reply.changes_at(self.position))

    @property
    def opening(self) -> int:
        """Where the words that lead up to it start. Before a reply stand the template's tokens, which are no words."""
        prompt = self.reply.prompt
        return 0 if prompt.raw or self.position < len(prompt.ids) else len(prompt.ids)


class Selection(QObject):
    """The token that every panel explains.

    With nothing selected the focus follows a running reply, and rests on a finished one's least certain token.
    """

    changed = Signal()
    """The focus has moved, or its reply has grown."""
    sampling_changed = Signal()
    dragged = Signal(object, int, int)
    """Some characters of a message were dragged over. Most people do that to copy them, so it selects no tokens."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.node: Node | None = None
        """The reply whose context the panels show."""
        self.positions: Positions | None = None
        self.focus: Focus | None = None
        self._selected: Focus | None = None
        self._preview: Sampling | None = None
        self._moved = False  # The user has moved a slider since selecting.
        session.planning.connect(self._adopt_preview)
        session.starting.connect(self.clear)
        session.path_changed.connect(self._check_path)
        session.advanced.connect(self._follow)
        session.run_changed.connect(self._update)
        session.host.changed.connect(self._update)
        session.settings_changed.connect(self.sampling_changed)

    @property
    def selected(self) -> Focus | None:
        return self._selected

    @property
    def sampling(self) -> Sampling:
        """A selected token's preview, or else the settings that the next token will be drawn with."""
        run = self._own_run()
        return self._preview or (run.controls.sampling if run else self._session.conversation.settings.sampling)

    def set_sampling(self, sampling: Sampling) -> None:
        run = self._own_run()
        if self._selected:
            self._preview, self._moved = sampling, True
        elif run and run.plan.sampling:  # A branch runs with its preview, and leaves the chat's settings alone.
            run.controls.sampling = sampling
        else:
            self._session.configure(replace(self._session.conversation.settings, sampling=sampling))
            return
        self.sampling_changed.emit()

    def select(self, node: Node, position: int, length: int = 1) -> None:
        """The sliders start from the settings that this token was drawn with."""
        reply = node.reply
        if reply and 0 <= position < reply.length:
            record = reply.record_at(position)
            self._preview = record.odds.sampling if record else self._session.conversation.settings.sampling
            self._selected = Focus(node, reply, position, "selected", length)
            self._moved = False
            self._update()

    def select_character(self, node: Node, character: int) -> None:
        """Select by a place in a message's text. A question's tokens are in the prompt of the reply after it."""
        reader = node
        while not reader.reply and reader.shown:
            reader = reader.shown
        if reader.reply and (position := Positions(reader).position_of(node, character)) is not None:
            self.select(reader, position)

    def select_phrase(self, node: Node, start: int, end: int) -> None:
        """The tokens of a reply that its characters `[start:end]` touch."""
        positions = Positions(node) if node.reply and node.reply.ids else None
        if positions and (first := positions.position_of(node, start)) is not None:
            self.select(node, first, (positions.position_of(node, end - 1) or first) - first + 1)
        else:
            self.select_character(node, start)

    def clear(self) -> None:
        self._selected = self._preview = None
        self._update()

    def move(self, steps: int) -> None:
        if focus := self.focus:
            self.select(focus.node, min(max(focus.position + steps, 0), focus.reply.length - 1))

    def next_uncertain(self) -> None:
        """Go through the reply's tokens from the least certain on."""
        if (focus := self.focus) and (order := focus.reply.by_uncertainty()):
            after = order.index(focus.position) + 1 if focus.why == "selected" and focus.position in order else 0
            self.select(focus.node, order[after % len(order)])

    def can_overrule(self) -> bool:
        """Not a prompt's token, which was given, nor another model's, nor one that is gone before a click lands."""
        focus = self.focus
        if focus is None or other_author(focus.reply.model, self._session.host.model):
            return False
        return focus.why != "newest" and focus.position >= len(focus.reply.prompt.ids)

    def overrule(self, tokens: tuple[int, ...], accepted: Callable[[], object] = lambda: None) -> None:
        """Put `tokens` in the place of the token in focus: in the paused reply, or else in a new branch."""
        focus, session = self.focus, self._session
        if not (focus and tokens and self.can_overrule()):
            return
        if focus.why == "paused":
            if (run := session.running(focus.node)) and session.pace.paused and not run.decided:
                run.advance(tokens)
                accepted()
        elif run := session.branch(focus.node, focus.position - len(focus.reply.prompt.ids), tokens, self._preview):
            run.started.connect(accepted)

    def _adopt_preview(self) -> None:
        """Whoever moves a slider and then sends a message expects the reply to follow that slider."""
        if self._selected and self._preview and self._moved:
            self._session.configure(replace(self._session.conversation.settings, sampling=self._preview))

    def _own_run(self) -> Run | None:
        run = self._session.run
        return run if run and run.conversation is self._session.conversation else None

    def _check_path(self) -> None:
        if self._selected and self._selected.node not in self._session.conversation.path():
            self._selected = self._preview = None
        self._update()

    def _follow(self, node: Node) -> None:
        if node is self.node:
            if self._selected and (renewed := replace(self._selected)) != self._selected:
                self._selected = renewed  # A prompt is read by the model that chooses the first token.
            self.focus = self._selected or self._default_focus(node)
            self.changed.emit()

    def _update(self) -> None:
        replies = (node for node in reversed(self._session.conversation.path()) if node.reply)
        node = self._selected.node if self._selected else next(replies, None)
        if node is not self.node:
            self.node, self.positions = node, Positions(node) if node else None
        self.focus = self._selected or (self._default_focus(node) if node else None)
        self.changed.emit()
        self.sampling_changed.emit()

    def _default_focus(self, node: Node) -> Focus | None:
        reply, run = node.reply, self._session.running(node)
        assert reply
        if run and run.waiting:
            return Focus(node, reply, reply.length, "paused")
        if not reply.ids:
            return None
        if run:
            return Focus(node, reply, reply.length - 1, "newest")
        order, reasoning = reply.by_uncertainty(), reply.reasoning(node.text)
        if reasoning:  # It is folded away, where a mark would not be seen.
            spans, given = reply.spans(), len(reply.prompt.ids)
            order = [position for position in order if spans[position - given][0] > reasoning.end] or order
        return Focus(node, reply, order[0], "least certain")
