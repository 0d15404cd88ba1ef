"""Everything that a window works with, made and closed together."""

import copy
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.constraints import UNCONSTRAINED
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError, TokenglassError
from tokenglass.library import catalogue
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.service.installs import Install
from tokenglass.service.model_host import ModelHost, Outcome
from tokenglass.service.service import Service
from tokenglass.service.worker import Worker
from tokenglass.storage.preferences import Preferences, save_preferences
from tokenglass.ui.state.bridge import Bridge
from tokenglass.ui.state.chat_store import ChatStore
from tokenglass.ui.state.deletions import Deletions
from tokenglass.ui.state.draft import DraftMeter
from tokenglass.ui.state.library import ModelLibrary
from tokenglass.ui.state.marks import Marks
from tokenglass.ui.state.odds import OddsSource
from tokenglass.ui.state.regeneration import Regeneration
from tokenglass.ui.state.selection import Selection
from tokenglass.ui.state.serving import Serving
from tokenglass.ui.state.session import Session
from tokenglass.ui.widgets.theme import Theme

_SAVE_MILLISECONDS = 1000
_SUPERSEDED = ("smollm2-135m", "smollm2-360m")


class Workspace(QObject):
    """The state behind one window: the service, the saved chats, the selection and the preferences.

    `background` is for small jobs that must not wait for the model, such as reading a file.
    """

    problem = Signal(str)
    notice = Signal(str)
    problem_passed = Signal()
    """The last problem was about a chat that the user has left, or a failure to save that has ended."""
    problem_solved = Signal(str)
    """The cause of the problem with this text has gone."""
    news = Signal(str)
    """Something that is said only once."""
    view_changed = Signal()
    models_wanted = Signal()
    constraints_wanted = Signal()
    panel_wanted = Signal(str)
    """By its title."""
    model_given = Signal(str)
    """A folder or a model's file was dropped."""

    def __init__(self, choice: ModelChoice, preferences: Preferences) -> None:
        super().__init__()
        self.preferences = preferences
        self.panels_shown = False
        self.theme = Theme(preferences.scheme, preferences.zoom)
        mailbox = Bridge(self).mailbox
        self.background = Worker("background", mailbox)
        self.store = ChatStore()
        self.host = ModelHost(choice, mailbox)
        self.library = ModelLibrary(self.host)
        self._recommended: Sampling | None = None  # Of the model that last loaded.
        self.session = Session(Service(self.host), self.store, self._starting_settings)
        self.selection = Selection(self.session)
        self.deletions = Deletions(self.session)
        self.marks = Marks(self)
        self.odds = OddsSource(self.session, self.selection)
        self.regeneration = Regeneration(self.session, self.library)
        self.serving = Serving(self.session, preferences, self.background)
        self.draft = DraftMeter(self.session, self.background)
        # Qt keeps what is connected to a signal alive, out of the collector's sight, until the sender is deleted.
        for part in (self.theme, self.store, self.library, self.session, self.selection, self.odds):
            part.setParent(self)
        self._problems: dict[str, str] = {}
        self.last_failures: list[str] = []
        """Of the background jobs that `close` waited for, such as saving the settings."""
        self._saving = QTimer(self, singleShot=True, interval=_SAVE_MILLISECONDS)
        self._saving.timeout.connect(self._save)

        for signal in (
            self.session.problem,
            self.store.failed,
            self.background.failed,
            self.host.worker.failed,
        ):
            signal.connect(self.problem.emit)
        for signal in (self.theme.changed, self.session.opened, self.session.starting, self.serving.changed):
            signal.connect(self.remember)
        self.serving.failed.connect(partial(self.report, "server"))
        self.serving.changed.connect(lambda: None if self.serving.problem else self.report("server", ""))
        self._restoring, self._unsaved = preferences.last_chat, False
        self.session.opened.connect(self._leave_problem)
        self.store.failed.connect(self._note_saving)
        self.store.changed.connect(self._note_saving)
        self.session.configured.connect(self._adopt_settings)
        self.host.changed.connect(self._adopt_model)
        self.library.removed.connect(self._forget_model)
        self.host.refused.connect(self._report_refusal)
        self.host.installs.ended.connect(self._report_install)
        if preferences.model and preferences.model != choice.source.name:
            self.background.submit(partial(_check_still_there, preferences.model))
        if preferences.last_chat:
            blank = self.session.conversation
            self.session.open(preferences.last_chat, only_if=lambda: not (blank.draft or blank.root.children))

    def new_chat(self, raw: bool = False) -> None:
        self.session.new_chat(self._starting_settings(), raw=raw)

    def show_tokens(self, shown: bool) -> None:
        self.preferences.token_view = shown
        self.view_changed.emit()
        self.remember()

    def set_default_system(self, message: str) -> None:
        """The system message that new chats start with."""
        self.preferences.defaults = replace(self.preferences.defaults, system=message)
        self.remember()

    def note_panels(self, shown: bool) -> None:
        """Whether any panel is on screen to explain the token in focus."""
        if shown != self.panels_shown:
            self.panels_shown = shown
            self.view_changed.emit()

    def report(self, subject: str, problem: str) -> None:
        """Show what is wrong with something that can be tried again. With no `problem`, take the last one back."""
        earlier, self._problems[subject] = self._problems.get(subject), problem
        if problem:
            self.problem.emit(problem)
        elif earlier:
            self.problem_solved.emit(earlier)

    def remember(self) -> None:
        """Save the preferences soon."""
        self._saving.start()

    def close(self) -> None:
        """Stop all work, and save what it leaves."""
        self.session.close()
        self.serving.close()
        self.host.close()
        self.library.close()
        self._save()
        self.problem.connect(self.last_failures.append)  # The window is gone, and its notices with it.
        self.background.close()
        self.store.close()
        self._saving.stop()

    def _leave_problem(self) -> None:
        """What went wrong at launch outlasts the reopening of the last chat, and a failure to save outlasts any."""
        if self.session.conversation.id != self._restoring and not self.store.unsaved:
            self.problem_passed.emit()
        self._restoring = None

    def _note_saving(self) -> None:
        was, self._unsaved = self._unsaved, self.store.unsaved
        if was and not self._unsaved:
            self.problem_passed.emit()

    def _starting_settings(self) -> ChatSettings:
        """A new chat's: those that were last chosen, with the model's own sampler settings if it has any."""
        defaults = self.preferences.defaults
        return replace(defaults, sampling=self._recommended or defaults.sampling)

    def _adopt_settings(self) -> None:
        """The sampler carries over to new chats, but not one model's recommendation, nor what is one chat's own."""
        if self.session.conversation is self.session.own_chat:
            chosen, preferences = self.session.conversation.settings, self.preferences
            if chosen.sampling == self._recommended:
                chosen = replace(chosen, sampling=preferences.defaults.sampling)
            preferences.defaults = replace(chosen, system=preferences.defaults.system, constraints=UNCONSTRAINED)
            self.remember()

    def _follow_recommendation(self) -> None:
        """A chat that is still empty, with its sliders untouched, starts from the settings of the model that came."""
        if model := self.host.model:
            chat, before = self.session.conversation, self._starting_settings().sampling
            self._recommended = model.recommended
            after = self._starting_settings().sampling
            if not chat.root.children and chat.settings.sampling == before != after:
                self.session.configure(replace(chat.settings, sampling=after), chosen=False)

    def _announce_recommended_model(self) -> None:
        """Whoever chats with an earlier release's first model hears once that there is a better one.

        An installer's upgrade swaps the two, and then that is the news.
        """
        source, best = self.host.choice.source, resolve(catalogue.recommended_name())
        if self.preferences.announced_model != best.name and source.name in (best.name, *_SUPERSEDED):
            self.preferences.announced_model = best.name
            if source.name != best.name:
                self.news.emit(f"{best.title} is small too, and answers better than this model. Find it under Models.")
            elif self.preferences.model == catalogue.default_name():
                earlier = resolve(self.preferences.model).title
                self.news.emit(
                    f"{best.title} now answers in place of {earlier}. Your earlier replies keep their odds. To see "
                    f"their attention and layers, download {earlier} under Models."
                )

    def _adopt_model(self) -> None:
        """Only what has loaded is remembered, so the next launch does not begin with a failure."""
        host, preferences = self.host, self.preferences
        if host.state == "ready":
            self._announce_recommended_model()
            choice = host.choice
            preferences.model, preferences.precision = choice.source.name, choice.precision
            preferences.device, preferences.context_limit = choice.device, choice.context_limit
            self._follow_recommendation()
            self.remember()

    def _forget_model(self, name: str) -> None:
        if name == self.preferences.model and self.host.state != "ready":
            self.preferences.model = None
            self.remember()

    def _report_refusal(self, outcome: Outcome) -> None:
        self.problem.emit(f"Nothing was changed, because {outcome.choice.source.title} did not load. {outcome.problem}")

    def _report_install(self, install: Install) -> None:
        """The card that offers the chosen model speaks for that one."""
        title = install.choice.source.title
        self.report(f"install {title}", install.problem if install.problem != self.host.problem else "")
        if install.finished and self.host.state == "ready":
            self.notice.emit(f"{title} is installed. Choose it under Models when you want it.")

    def _save(self) -> None:
        preferences = self.preferences
        preferences.scheme, preferences.zoom = self.theme.scheme, self.theme.zoom
        preferences.last_chat = self.session.own_chat.id
        snapshot = copy.deepcopy(preferences)
        self.background.fetch(partial(_write, snapshot), self._note_settings)

    def _note_settings(self, fault: str) -> None:
        """A fault that lasts is reported once, and the write is tried again until it works."""
        if fault:
            self.remember()
        if fault != self._problems.get("settings"):
            self.report("settings", fault)


def _write(preferences: Preferences) -> str:
    """Why they could not be saved, or nothing."""
    try:
        save_preferences(preferences)
    except TokenglassError as error:
        return str(error)
    return ""


def _check_still_there(name: str) -> None:
    try:
        resolve(name)
    except InputError as error:
        raise InputError(f"The model that you used last is no longer at {name}. Choose one under Models.") from error
