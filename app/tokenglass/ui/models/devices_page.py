"""The manager's second page: where the model runs, and with how long a context."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QScrollArea

from tokenglass.service.model_host import Outcome
from tokenglass.ui.models.context_length import ContextLength
from tokenglass.ui.models.options import Option, Options
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ElidedLabel, button, column, frame, label, row, styled

_AUTO = Option(
    "auto",
    "Auto",
    "Tries a GPU once for each model, and keeps it only if it is faster than the CPU and gives close probabilities.",
)
_ROUTES = "AMD, Intel, NVIDIA and Apple GPUs are all reached through WebGPU. CUDA is a second way for NVIDIA cards."


class DevicesPage(QFrame):
    """The choice of the device that runs the model, and of its context length."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "card")
        self._host, self._library = workspace.host, workspace.library
        self._picked = ""
        self._asked = False
        self.title, self.note = ElidedLabel(look="display"), label(look="muted", wrap=True)
        self.options = Options(workspace.theme, "Device")
        self.advice, self.problem = label(_ROUTES, "small", wrap=True), label(wrap=True)
        for text in (self.note, self.advice, self.problem):
            text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            text.setMinimumWidth(1)
        self.context = ContextLength()
        self.context.offer(self._host.choice.context_limit)
        heading = column(self.title, self.note, spacing=4)
        rule = frame(row(), "rule")
        page = column(
            heading, self.options, self.advice, rule, self.context, STRETCH, spacing=12, margins=(16, 4, 16, 0)
        )
        scroll = styled(QScrollArea(widgetResizable=True), "bare")
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setWidget(frame(page, "surface"))
        self._alert = frame(row(self.problem, margins=(12, 8, 12, 8)), "alert")
        self.status, self.cancel = ElidedLabel(look="small"), button("Cancel", self._host.cancel)
        self.action = button("Apply", self._use, "primary")
        foot = column(self._alert, row(self.status, self.cancel, self.action), margins=(16, 8, 16, 12))
        self.setLayout(column(scroll, foot, spacing=0, margins=(0, 12, 0, 0)))
        self._alert.hide()

        self.options.picked.connect(self._pick)
        self.context.picked.connect(self._refresh)
        self._host.refused.connect(self._show_refusal)
        self._host.leaving.connect(self._alert.hide)
        for signal in (self._library.changed, self._host.changed, workspace.theme.changed):
            signal.connect(self._refresh)
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        """Looking for GPUs loads their drivers, so it waits until someone wants to know."""
        if not self._asked:
            self._asked = True
            self._library.find_devices()

    def _refresh(self) -> None:
        host, devices, loading = self._host, self._library.devices, self._host.state == "loading"
        model, title = host.model, host.choice.source.title
        placement = model.decoder.placement if model else None
        self.title.setText(
            f"Running on {placement.title}" if placement else f"Loading {title}…" if loading else "Device"
        )
        idle = "No model is loaded. The next one will run on the device that you choose."
        self.note.setText(host.device_note or ("" if model or loading else idle))
        self.note.setVisible(bool(self.note.text()))
        options = [_AUTO]
        for device in devices or ():
            in_use = placement is not None and _numbered(placement.device) == _numbered(device.name)
            aside = "In use" if in_use else "" if device.available else "Not available"
            options.append(Option(device.name, device.title, device.reason or "", aside, device.available))
        chosen = next((o.name for o in options if _numbered(o.name) == _numbered(host.choice.device)), "")
        self.options.show_options(options, self._picked or chosen)
        self.options.lead_to(self.context.limits, self.cancel, self.action)
        self.context.describe(model)
        self.status.setText("Looking for GPUs…" if devices is None else "")
        self.cancel.setVisible(loading)
        changed = self._picked not in ("", chosen) or self.context.limit != host.choice.context_limit
        self.action.setEnabled(changed and not loading)

    def _pick(self, name: str) -> None:
        self._picked = name
        self._refresh()

    def _use(self) -> None:
        choice, device, self._picked = self._host.choice, self._picked, ""
        if self.context.limit != choice.context_limit:  # It takes the place of --context.
            choice = replace(choice, context=None, context_limit=self.context.limit)
        self._host.switch(replace(choice, device=device or choice.device))

    def _show_refusal(self, outcome: Outcome) -> None:
        self.problem.setText(outcome.problem)
        self._alert.setVisible(self.isVisible())


def _numbered(name: str) -> str:
    """A kind of GPU with no number is its first."""
    return name if ":" in name else f"{name}:0"
