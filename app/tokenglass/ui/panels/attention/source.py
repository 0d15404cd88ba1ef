"""The panel's questions to the model: a token's row, a short text's matrix, one head's arithmetic, and the habits."""

from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, QTimer, Signal

from tokenglass.insight.attention import (
    MATRIX_TOKENS,
    Floats,
    Pair,
    Row,
    attention_matrix,
    attention_pair,
    attention_row,
    read_architecture,
)
from tokenglass.insight.heads import HeadScores, head_scores
from tokenglass.model.access import ModelAccess, ModelBusy
from tokenglass.ui.panels.attention.scene import Scene
from tokenglass.ui.panels.subject import Inquiry, Subject
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.workspace import Workspace

_CONTROL_TOKENS = 32
_LINGER_MILLISECONDS = 500


@dataclass(frozen=True)
class Look:
    subject: Subject
    row: Row
    recomputed: bool


class AttentionSource(QObject):
    """Asks the model for the Attention panel's numbers.

    When a method gives None, `lack` says why, and `failed` whether it is a refusal or a wait.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.lack, self.failed = "", False
        self._following = False
        self._looks = Inquiry[Look](workspace)
        self._matrix = ModelQuery[Floats](workspace.session)
        self._pairs = Inquiry[tuple[Scene, Pair]](workspace)
        self._scores, self._host = ModelQuery[HeadScores](workspace.session), workspace.host
        self._lingered = False
        self._linger = QTimer(self, singleShot=True, interval=_LINGER_MILLISECONDS)
        self._linger.timeout.connect(self._start_measuring)
        for model_query in (self._looks.model_query, self._matrix, self._pairs.model_query, self._scores):
            model_query.changed.connect(self.changed)

    @property
    def pending(self) -> bool:
        return self._looks.model_query.pending or self._matrix.pending or self._pairs.model_query.pending

    @property
    def progress(self) -> str:
        """How the next row is coming on, while the last one is still shown. A streaming reply needs no such notice."""
        return "" if self._following else self._looks.model_query.status

    def look(self, subject: Subject, reading: bool) -> Look | None:
        """The answer may be about an earlier subject, until this one's has come."""
        query = subject.position if reading else subject.position - 1
        self._following = subject.why == "newest"
        if query < 0:
            self.forget()
            self._refuse("Nothing comes before the first token, so it was not chosen. Try “Reading it”.")
            return None

        def work(access: ModelAccess) -> Look:
            model, decoder = (
                read_architecture(access.model.decoder, access.model.folder),
                subject.decoder(access, query + 1),
            )
            row = attention_row(decoder, model, query, access.interrupt)
            return Look(subject, row, subject.recomputed(decoder, query))

        answer = self._looks.get(subject, reading, work)
        self.lack, self.failed = self._looks.model_query.status, self._looks.model_query.failed
        return answer[1] if answer else None

    def matrix(self, scene: Scene) -> Floats | None:
        subject = scene.subject
        if scene.query >= MATRIX_TOKENS:
            self._refuse(
                f"The matrix is drawn for the first {MATRIX_TOKENS} tokens of a text, and this is token "
                f"{scene.query + 1:,}. Type a short sentence above to see one."
            )
            return None
        if subject.why == "newest":  # It takes a pass over every token, which would hold the reply up.
            self._refuse("The matrix is drawn when the reply ends or is paused, or when you select a token.")
            return None
        # A reply's last token was chosen but never read, so the cache lacks it.
        length = min(max(len(subject.ids) - (not subject.typed), scene.query + 1), MATRIX_TOKENS)

        def work(access: ModelAccess) -> Floats:
            model = read_architecture(access.model.decoder, access.model.folder)
            return attention_matrix(subject.decoder(access, length), model, length, access.interrupt)

        answer = self._matrix.get((subject.ids[:length], subject.typed, subject.changes), work, made_by=subject.made_by)
        self.lack, self.failed = self._matrix.status, self._matrix.failed
        return answer

    def control(self, scene: Scene) -> Floats | None:
        """The matrix, where it is cheap enough to compute unasked: for one head on a short typed sentence."""
        cheap = scene.subject.typed and len(scene.subject.ids) <= _CONTROL_TOKENS
        return self.matrix(scene) if cheap and None not in (scene.layer, scene.head) else None

    def scores(self, subject: Subject) -> tuple[HeadScores | None, str]:
        """The heads' habits, or why they are lacking. Someone who only passes through the panel starts no work."""
        worker = self._host.worker

        def work(access: ModelAccess) -> HeadScores:
            if not access.idle:
                raise ModelBusy("The heads’ habits will be measured when the running reply ends.")
            # Each report lets a waiting query in, so that the arcs keep up with clicks meanwhile.
            return head_scores(replace(access.under(subject.changes), report=lambda _: worker.rest(0)))

        scores = None
        if self._lingered:
            scores = self._scores.get((subject.made_by, subject.changes), work, made_by=subject.made_by)
        elif not self._linger.isActive():
            self._linger.start()
        waiting = self._scores.pending or not self._lingered
        return scores, "Measuring the heads’ habits…" if waiting else self._scores.status

    def pair(self, scene: Scene) -> tuple[Scene, Pair] | None:
        """With the scene that it belongs to, which may be an earlier one."""
        pairing = scene.pairing()

        def work(access: ModelAccess) -> tuple[Scene, Pair]:
            model, decoder = (
                read_architecture(access.model.decoder, access.model.folder),
                scene.subject.decoder(access, scene.query + 1),
            )
            return scene, attention_pair(decoder, model, scene.row, *pairing)

        answer = self._pairs.get(scene.subject, (scene.query, pairing), work)
        self.lack, self.failed = self._pairs.model_query.status, self._pairs.model_query.failed
        return answer[1] if answer and answer[1][0].row is scene.row else None

    def forget(self) -> None:
        """Stop any work, and let the arrays go."""
        self._looks.forget()
        self._pairs.forget()
        self._matrix.cancel()
        self._linger.stop()
        if self._scores.pending:
            self._scores.cancel()

    def _start_measuring(self) -> None:
        self._lingered = True
        self.changed.emit()

    def _refuse(self, reason: str) -> None:
        self._matrix.cancel()
        self.lack, self.failed = reason, False
