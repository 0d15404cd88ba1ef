"""Which step the picture shows, and asking the model for it."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from tokenglass.ui.panels.picture.snapshot import Place, Request, Snapshot, take
from tokenglass.ui.panels.subject import Inquiry, Subject, SubjectBar
from tokenglass.ui.state.workspace import Workspace

EXAMPLE = "The cat sat on the"
_REST = 8  # A reply at full speed gets this many times as long as the last look took, before the next.


class PictureSource(QObject):
    """The step is the `bar`'s subject, or else an example. Ask again whenever this has `changed`."""

    changed = Signal()

    def __init__(self, workspace: Workspace, bar: SubjectBar) -> None:
        super().__init__(bar)
        self._workspace, self._bar, self._inquiry = workspace, bar, Inquiry[Snapshot](workspace)
        self.query = self._inquiry.model_query
        self._resting = QTimer(self, singleShot=True)
        session = workspace.session
        for signal in (bar.changed, self.query.changed, session.model_changed, session.run_changed):
            signal.connect(self.changed)
        self._resting.timeout.connect(self.changed)

    def request(self, place: Place) -> Request | None:
        """A part that is switched off is off in the picture too, so that its effect shows at once."""
        subject, session = self._bar.subject() or self._example(), self._workspace.session
        if subject is None:
            return None
        if subject.typed:  # A typed sentence asks what follows its token, where the chat asks how its token came about.
            subject = replace(subject, position=subject.position + 1)
        changes = session.changes
        if changes and changes != subject.changes and session.conversation is session.own_chat and not session.run:
            return Request(replace(subject, changes=changes), place, altered=not subject.changes)
        focus = self._workspace.selection.focus
        return Request(subject, place, focus.reply.record_at(subject.position) if focus and not subject.typed else None)

    def snapshot(self, request: Request | None, shown: Snapshot | None) -> Snapshot | None:
        """`shown` stays until the answer has come. If this gives None, `query.status` says why."""
        if request is None:
            self.forget()
            return None
        if shown and shown.asked == request.place and self._resting.isActive() and self.hurried(request.subject):
            return shown
        # Two replies can have the same tokens and another draw. A running one has a new record at every token.
        detail = request.place, request.altered, None if request.subject.why == "newest" else request.record
        answer = self._inquiry.get(request.subject, detail, partial(take, request, shown))
        shot = answer[1] if answer else None
        if shot and shot is not shown and self.hurried(shot.subject):
            self._resting.start(round(1000 * _REST * shot.seconds))
        return shot

    def hurried(self, subject: Subject) -> bool:
        """Whether it is the newest token of a reply at full speed."""
        return subject.why == "newest" and not self._workspace.session.pace.slow

    def forget(self) -> None:
        self._inquiry.forget()

    def _example(self) -> Subject | None:
        model = self._workspace.host.model
        if model is None or self._bar.problem or self._workspace.session.run:
            return None
        ids = tuple(model.tokenizer.encode_raw(EXAMPLE))
        return Subject(ids, model.tokenizer.pieces(ids), len(ids) - 1, True, model.info, len(ids)) if ids else None
