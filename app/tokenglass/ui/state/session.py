"""The open chat, and the window's adapter to the service. Widgets call these methods and observe these signals."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from tokenglass.chat import plans
from tokenglass.chat.attachment import Attachment
from tokenglass.chat.context import NoTemplateError
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.plans import Plan
from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError, TokenglassError, explain
from tokenglass.model.changes import UNCHANGED, Changes
from tokenglass.service.run import Run
from tokenglass.service.service import Service
from tokenglass.ui.state.chat_store import ChatStore
from tokenglass.ui.state.waiting import WaitingMessages


class ExampleChat(Conversation):
    """A lesson's chat. It is never saved, and its settings never become the defaults."""

    temporary = True


class Session(QObject):
    """Which chat is open, its draft, and saving. A reply goes on, in its own chat, while another chat is open."""

    opened = Signal()
    """Another conversation is open."""
    not_opened = Signal()
    retitled = Signal()
    path_changed = Signal()
    """The transcript's messages are not the same ones as before."""
    starting = Signal()
    stopping = Signal()
    closing = Signal()
    run_changed = Signal()
    """A reply began or ended, or the pace changed."""
    advanced = Signal(object)
    """This message's reply has moved on: more tokens, more of its prompt read, a pause or its end."""
    settings_changed = Signal()
    configured = Signal()
    """The user changed the settings, as opposed to opening a chat that has others."""
    model_changed = Signal()
    """`changes` are others."""
    planning = Signal()
    """A reply is about to start with the chat's own settings."""
    draft_changed = Signal()
    problem = Signal(str)

    def __init__(self, service: Service, store: ChatStore, fresh_settings: Callable[[], ChatSettings]) -> None:
        super().__init__()
        self.service, self.host, self.store = service, service.host, store
        self.pace, self.running = service.pace, service.running
        self.stop, self.set_pace = service.stop, service.set_pace
        self.conversation = Conversation(fresh_settings())
        self.own_chat = self.conversation
        """The open chat, or while a temporary one is open, the one to return to."""
        self.changes = UNCHANGED
        """How the model is changed for new replies. That lasts until a reset, another model or the window's end."""
        self.waiting = WaitingMessages()
        self.awaiting_files: list[Conversation] = []
        """A chat for each file that is being read."""
        self._sending: Plan | None = None  # The latest that sends a draft.
        self._fresh_settings = fresh_settings
        self._opening: str | None = None
        self._raw_only = False  # The model that last loaded has no template.
        self._closed = False
        service.host.changed.connect(self._suit_model)
        service.host.leaving.connect(lambda: self.change_model(UNCHANGED))
        service.starting.connect(self.starting.emit)
        service.stopping.connect(self.stopping.emit)
        service.changed.connect(self.run_changed.emit)
        service.started.connect(self._started)
        service.advanced.connect(self._advanced)
        service.finished.connect(self._finished)
        service.finished.connect(lambda _: self._answer_waiting())
        service.host.leaving.connect(self.waiting.drop)
        service.failed.connect(self._failed)

    @property
    def run(self) -> Run | None:
        return self.service.run

    def close(self) -> None:
        self._closed = True
        self.waiting.drop()
        self.stop()
        self.closing.emit()

    # Chats

    def new_chat(self, settings: ChatSettings, *, raw: bool = False) -> None:
        self._show(Conversation(settings, raw or self._raw_only))

    def open(self, chat_id: str, only_if: Callable[[], bool] = lambda: True) -> None:
        if live := self._live(chat_id):
            self._show(live)
            return
        self._opening = chat_id

        def loaded(conversation: Conversation | None) -> None:
            if self._opening != chat_id:
                return
            if conversation and only_if():
                self._show(conversation)
            else:
                self.not_opened.emit()

        self.store.load(chat_id, loaded)

    def show_temporary(self, conversation: Conversation) -> None:
        self._show(conversation)

    def adopt(self, conversation: Conversation) -> None:
        """Save a new chat whole, and open it."""
        self._save(conversation, *conversation.nodes())
        self._show(conversation)

    def leave_example(self) -> None:
        self._show(self.own_chat)

    def renamed(self, chat_id: str, title: str) -> None:
        if live := self._live(chat_id):
            live.title = title
            self.retitled.emit()

    def deleted(self, chat_id: str) -> None:
        if self._opening == chat_id:
            self._opening = None
        self.waiting.drop(chat_id)
        if self.run and self.run.conversation.id == chat_id:
            self.stop()
        if self.conversation.id == chat_id:
            self.new_chat(self._fresh_settings())
        elif self.own_chat.id == chat_id:
            self.own_chat = Conversation(self._fresh_settings())

    def configure(self, settings: ChatSettings, *, chosen: bool = True) -> None:
        """New sampler settings count from the next token of a running reply. The user has `chosen` them, or not."""
        before, self.conversation.settings = self.conversation.settings, settings
        if self.run and self.run.conversation is self.conversation and settings.sampling != before.sampling:
            self.run.controls.sampling = settings.sampling
        self._save(self.conversation)
        self.settings_changed.emit()
        if chosen:
            self.configured.emit()

    def change_model(self, changes: Changes) -> None:
        """They count from the next token of a running reply."""
        if changes and isinstance(self.conversation, ExampleChat):
            self.problem.emit("The lessons are about the real model. Close the tour to change it.")
        elif changes != self.changes:
            self.changes = changes
            if self.run and not isinstance(self.run.conversation, ExampleChat):
                self.run.controls.change(changes)
            self.model_changed.emit()

    def set_draft(self, text: str, attachments: tuple[Attachment, ...], chat: Conversation | None = None) -> None:
        chat = chat or self.conversation
        if (text, attachments) != (chat.draft, chat.draft_attachments):
            chat.draft, chat.draft_attachments = text, attachments
            self._save(chat)
            self.draft_changed.emit()

    # Messages

    def send(self, instead: str | None = None) -> None:
        """Send the draft, or a text `instead` of it. The draft stays where it is until the model has accepted it.

        During a reply it joins the chat at once, where it is saved, and is answered in its turn.
        """
        chat = self.conversation
        text, attachments = (chat.draft, chat.draft_attachments) if instead is None else (instead, ())
        if not (text.strip() or attachments):
            return

        def clear_draft() -> None:
            added_since = tuple(file for file in chat.draft_attachments if file not in attachments)
            self.set_draft("" if chat.draft == text else chat.draft, added_since, chat)

        if self.run:
            if self._wait_turn(chat, plans.typed(chat, text, attachments)) and instead is None:
                clear_draft()
        elif (run := self.start(plans.send(chat, text, attachments))) and instead is None:
            self._sending = run.plan
            run.started.connect(clear_draft)

    def edit(self, node: Node, text: str) -> None:
        """Put the new text beside the old. An edited question gets a reply; an edited reply stays as written."""
        assert node.parent
        edited = node.edited(text)
        if not edited.content.strip():
            return
        if node in self.waiting:
            self.waiting.replace(node, edited)
        if node.role == "user" and edited not in self.waiting:
            self.start(plans.edit_question(self.conversation, node, text))
        else:
            self.show_branch(self.conversation.add(node.parent, edited))

    def regenerate(self, node: Node, *, same_seed: bool = False) -> None:
        if plan := plans.regenerate(self.conversation, node, same_seed=same_seed):
            self.start(plan)

    def extend(self, node: Node) -> None:
        if self.can_extend(node):
            self.start(plans.continue_reply(self.conversation, node))

    def can_extend(self, node: Node) -> bool:
        return not self.running(node) and plans.can_continue(node, self.host.model)

    def branch(self, node: Node, keep: int, tokens: tuple[int, ...], sampling: Sampling | None) -> Run | None:
        return self.start(plans.branch(self.conversation, node, keep, tokens, sampling))

    def show_branch(self, node: Node) -> None:
        self._save(self.conversation, node, *self.conversation.show(node))
        self.path_changed.emit()

    def step(self) -> None:
        """Pause, or if paused make one more token. With nothing running, start the draft or a cut reply paused."""
        if self.run and self.pace.paused:
            self.run.advance([None])
            return
        self.set_pace(paused=True)
        if not self.run:
            self.send()
        if not self.run and (path := self.conversation.path()):
            self.extend(path[-1])

    def _wait_turn(self, chat: Conversation, question: Node) -> bool:
        # Until the model has accepted a run, the chat has no place for what follows it.
        if reading := next((run for run in self.service.runs if run.conversation is chat and not run.node), None):
            if reading.plan is not self._sending or reading.prefill:  # Otherwise Enter was only pressed twice.
                self.problem.emit("The model is still reading. Send this when its reply has begun.")
            return False
        try:
            self.waiting.add(chat, question)
        except InputError as error:
            self._failed(error)
            return False
        self.show_branch(question)
        return True

    def _answer_waiting(self) -> None:
        while not self.service.runs and (taken := self.waiting.take()):
            chat, question = taken
            self._save(chat, *chat.show(question))  # The user may have gone to another branch.
            if plan := plans.regenerate(chat, question):
                self.start(plan)
            self.path_changed.emit()

    def _suit_model(self) -> None:
        """A model with no template opens in raw completion mode, and the next one with a template leaves it."""
        model, chat = self.host.model, self.conversation
        if model is None or self._raw_only == (model.template is None):
            return
        self._raw_only = model.template is None
        sent_as_raw = chat.raw and any(run.conversation is chat for run in self.service.runs)  # While the model loaded.
        if chat.raw == self._raw_only or sent_as_raw:
            return
        if not chat.root.children:
            chat.raw = self._raw_only
            self._save(chat)
            self._announce()
        elif self._raw_only:
            self.new_chat(chat.settings)

    def start(self, plan: Plan, changes: Changes | None = None) -> Run | None:
        """With the session's `changes`, unless others are given. A lesson's claims are about the real model."""
        if self._closed:  # A file or a model can arrive while the threads end, and nothing would stop its reply.
            return None
        if plan.sampling is None and plan.conversation is self.conversation:
            self.planning.emit()
        try:
            example = isinstance(plan.conversation, ExampleChat)
            return self.service.start(
                plan if example else replace(plan, changes=self.changes if changes is None else changes)
            )
        except TokenglassError as error:
            self._failed(error)
            return None

    def _started(self, run: Run) -> None:
        assert run.node and run.node.parent
        self._save(run.conversation, *run.node.lineage()[-2:])
        if run.conversation is self.conversation:
            self.path_changed.emit()

    def _advanced(self, run: Run) -> None:
        if run.node:
            self._save(run.conversation, run.node)
            self.advanced.emit(run.node)

    def _finished(self, run: Run) -> None:
        if run.node:
            self.advanced.emit(run.node)

    def _failed(self, error: Exception) -> None:
        problem = explain(error)
        if isinstance(error, NoTemplateError):
            problem = (
                f"{self.host.choice.source.title} has no chat template, so it cannot reply in this chat. Start a new "
                "one, which will be a raw completion, or choose another model."
            )
        self.problem.emit(problem)

    def _save(self, conversation: Conversation, *nodes: Node) -> None:
        if not conversation.temporary:
            self.store.touch(conversation, *nodes)

    def _live(self, chat_id: str) -> Conversation | None:
        """The copy in memory, which is newer than the saved one."""
        chats = [
            self.conversation,
            self.own_chat,
            *(run.conversation for run in self.service.runs),
            *self.waiting.chats,
            *self.awaiting_files,
        ]
        return next((chat for chat in chats if chat.id == chat_id), None)

    def _show(self, conversation: Conversation) -> None:
        self._opening = None
        if conversation is not self.conversation:
            self.conversation = conversation
            if not conversation.temporary:
                self.own_chat = conversation
            self._announce()

    def _announce(self) -> None:
        for signal in (self.opened, self.path_changed, self.settings_changed, self.draft_changed, self.run_changed):
            signal.emit()
