"""Prints a reply as it is made, as text or as JSON events."""

import contextlib
import signal
from dataclasses import replace

from tokenglass.api.attachments import reading_notice
from tokenglass.api.generation import token_of
from tokenglass.chat.context import fit_notice
from tokenglass.chat.plans import Plan
from tokenglass.chat.turn import Ending, Request, Step
from tokenglass.cli.output import print_json
from tokenglass.cli.saving import saving
from tokenglass.engine.records import TokenRecord
from tokenglass.model.changes import History, followed_by, history_json
from tokenglass.model.loaded import Model
from tokenglass.service.blocking import ReplyStream
from tokenglass.service.service import Service
from tokenglass.terminal import ProgressLine, warn

_EARLY_ENDS = {
    "length": "The reply ended at the length limit.",
    "context": "The reply ended because the context is full.",
    "stopped": "Stopped.",
    "loop": "The reply was stopped because it kept repeating itself. With --max-tokens it would go on.",
}


class Printer:
    """Prints one reply. Afterwards `ids` are its tokens, and `interrupted` says whether Ctrl+C was pressed."""

    def __init__(self, service: Service, model: Model, *, as_json: bool) -> None:
        self._service, self._model, self._json = service, model, as_json
        self._texts: list[str] = []
        self._ending: Ending | None = None
        self._changes: History = ()
        self.ids: list[int] = []
        self.interrupted = False

    def run(self, plan: Plan, *, save: bool = False) -> None:
        progress = ProgressLine()
        with progress:
            stream = ReplyStream(self._service, replace(plan, attach=None), progress)
        request, chat_id = stream.request, plan.conversation.id if save else None
        if plan.attach:  # A replay's prompt was fitted when it was made.
            warn(self._model.tokenizer.warning(request.prompt.text))
            warn(fit_notice(request.prompt))
            warn(reading_notice(request.prompt))

        def interrupt(*_: object) -> None:
            self.interrupted = True
            stream.stop()

        previous = signal.signal(signal.SIGINT, interrupt)
        try:
            # The chat is saved before the last event, so that a script can use its ID as soon as it reads it.
            with progress, contextlib.ExitStack() as stack:
                keep = None
                if save and plan.attach:
                    keep = stack.enter_context(saving(plan.conversation, plan.attach(self._model.info, request)))
                self._print_prompt(request)
                for event in stream.events():
                    progress.clear()
                    if keep:
                        keep(event)
                    if isinstance(event, Step):
                        self._changes = followed_by(self._changes, len(self.ids), event.changes)
                        self._print_token(event.record)
                    elif isinstance(event, Ending):
                        self._ending = event
        finally:
            if self._ending:
                self._print_ending(self._ending, request, chat_id)
            signal.signal(signal.SIGINT, previous)
        if chat_id and not self._json:
            warn(f"Saved as the chat {chat_id}.")

    def _print_prompt(self, request: Request) -> None:
        if self._json:
            prompt = request.prompt
            passages = {"passages": prompt.reading.passages} if prompt.reading.passages else {}
            print_json(
                {"event": "prompt", "text": prompt.text, "ids": prompt.ids, "dropped_messages": prompt.dropped}
                | passages
            )

    def _print_token(self, record: TokenRecord) -> None:
        self.ids.append(record.chosen.id)
        self._texts.append(record.text)
        if self._json:
            print_json({"event": "token", **vars(token_of(record)), **({"forced": True} if record.forced else {})})
        else:
            print(record.text, end="", flush=True)

    def _print_ending(self, ending: Ending, request: Request, chat_id: str | None) -> None:
        if not self._json:
            print(flush=True)
            warn(_EARLY_ENDS.get(ending.reason))
            return
        print_json(
            {
                "event": "done",
                "reason": ending.reason,
                "text": "".join(self._texts),
                "device": self._model.info.device,
                "prompt_tokens": len(request.prompt.ids),
                "new_tokens": len(self.ids),
                "first_token_seconds": ending.first_token_seconds,
                "tokens_per_second": ending.tokens_per_second,
                "seed": request.options.seed,
                **history_json(self._changes),
                **({"chat_id": chat_id} if chat_id else {}),
            }
        )
