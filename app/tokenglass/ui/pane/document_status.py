"""What goes on with long documents: a summary's or an index's progress, the offer of a model, and how much is read."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QComboBox, QFrame, QProgressBar

from tokenglass.chat.documents import WHOLE_TOKENS
from tokenglass.library import embedding_model
from tokenglass.progress import Progress, size_text
from tokenglass.ui.state.session import Session
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ElidedLabel, ToolButton, button, column, frame, label, row

_LIMITS = (WHOLE_TOKENS, 4000, 8000, 16_000, 32_000, 64_000)
_OFFER = (
    f"Search by meaning too? It finds passages that use other words than yours, with a "
    f"{size_text(embedding_model.DOWNLOAD_BYTES)} model from huggingface.co."
)


class DocumentStatus(QFrame):
    """A line of the composer, which is hidden while there is nothing to say. The embedding model is offered once."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._session = workspace, workspace.session
        self._documents = documents = workspace.host.documents
        self._offering = False
        self.status, self.bar = ElidedLabel(look="small"), QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress with the documents")
        self.bar.setFixedWidth(80)
        self.cancel = ToolButton(workspace.theme, "Cancel", documents.cancel_download)
        self._progress = frame(row(self.status, self.bar, self.cancel, margins=(4, 2, 4, 2)))
        self.download = button("Download", self._download)
        self.decline = ToolButton(workspace.theme, "No, search by words alone", self._withdraw, icon="close")
        offer = row(label(_OFFER, "small", wrap=True), self.download, self.decline, spacing=4, margins=(4, 2, 2, 2))
        offer.setStretch(0, 1)
        self.offer = frame(offer)
        self.setLayout(column(self._progress, self.offer, spacing=4))

        documents.changed.connect(self._refresh)
        documents.failed.connect(partial(workspace.report, "documents"))
        self._session.service.advanced.connect(lambda run: self._refresh())
        for signal in (self._session.run_changed, self._session.path_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        documents, preferences, run = self._documents, self._workspace.preferences, self._session.run
        if not documents.lacks_model or documents.downloading:
            self._offering = False
        elif not preferences.embedding_offered:
            self._offering = preferences.embedding_offered = True
            self._workspace.remember()
        summarising = run.prefill if run and not run.request else None
        progress = summarising or (documents.progress if documents.downloading or not run else None)
        self._show_progress(progress)
        self.cancel.setVisible(documents.downloading and not summarising)
        self.offer.setVisible(self._offering and not summarising)
        self.setVisible(bool(progress or self._offering))

    def _show_progress(self, progress: Progress | None) -> None:
        self._progress.setVisible(progress is not None)
        if progress:
            meanwhile = " Until then, words alone are searched." * (progress.activity == "index")
            self.status.setText(f"{progress}…{meanwhile}", f"{progress}…")
            self.bar.setRange(0, progress.total)
            self.bar.setValue(progress.done)

    def _download(self) -> None:
        self._workspace.report("documents", "")
        self._documents.download_model()

    def _withdraw(self) -> None:
        self._offering = False
        self._refresh()


class WholeLimit(QFrame):
    """Chooses how many tokens of documents are read whole, in the open chat and in new ones."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.box = session, QComboBox()
        self.box.setAccessibleName("Read whole up to")
        self.setToolTip(
            "For all of a chat's files together, and at most half of the context. More takes longer to read."
        )
        chosen = session.conversation.settings.read_whole or WHOLE_TOKENS
        for limit in sorted({*_LIMITS, chosen}):
            self.box.addItem(f"{limit:,} tokens", limit)
        self.box.setCurrentIndex(self.box.findData(chosen))
        self.box.activated.connect(self._choose)
        self.setLayout(row(label("Read whole up to"), self.box, STRETCH))

    def _choose(self) -> None:
        limit = self.box.currentData()
        settings = self._session.conversation.settings
        self._session.configure(replace(settings, read_whole=None if limit == WHOLE_TOKENS else limit))
