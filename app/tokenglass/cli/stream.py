"""Prints a reply as it is made, as text or as JSON events."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from tokenglass.chat.turn import Ending, Event, Step
from tokenglass.cli.output import ProgressLine, print_json, warn
from tokenglass.cli.saving import SavedChat
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.records import Candidate, TokenRecord
from tokenglass.model.loaded import Model
from tokenglass.progress import Report
from tokenglass.text.pieces import piece_text
from tokenglass.text.prompt import Prompt

_EARLY_ENDS = {
    "length": "The reply ended at the length limit.",
    "context": "The reply ended because the context is full.",
    "stopped": "Stopped.",
}
_SAVE_SECONDS = 0.2


class Stream:
    """After `run`, `ids` are the tokens that were printed, and `interrupted` says whether Ctrl+C was pressed."""

    def __init__(self, model: Model, prompt: Prompt, seed: int, *, as_json: bool) -> None:
        self._model, self._prompt, self._seed, self._json = model, prompt, seed, as_json
        self._texts: list[str] = []
        self.ids: list[int] = []
        self.interrupted = False

    def run(self, events: Callable[[Interrupt, Report], Iterator[Event]], chat: SavedChat | None = None) -> None:
        stop = Interrupt()

        def interrupt(*_: object) -> None:
            self.interrupted = True
            stop.set()

        # Python runs a signal's handler between passes only, so the model gets a thread and Ctrl+C can interrupt it.
        # This thread saves meanwhile, however long a pass takes or a reader keeps the output waiting.
        previous = signal.signal(signal.SIGINT, interrupt)
        try:
            with ProgressLine() as progress, ThreadPoolExecutor(1) as thread:
                printing = thread.submit(self._print, events(stop, progress), progress, chat)
                try:
                    while not wait([printing], _SAVE_SECONDS if chat else 0.05).done:
                        if chat:
                            chat.save_progress()
                finally:
                    stop.set()
            try:
                if chat:
                    chat.save()  # Before the last event, so that a script can use the ID as soon as it reads it.
            finally:
                self._print_ending(printing.result(), chat)
        finally:
            signal.signal(signal.SIGINT, previous)
        if chat and not self._json:
            warn(f"Saved as the chat {chat.id}.")

    def _print(self, events: Iterator[Event], progress: ProgressLine, chat: SavedChat | None) -> Ending:
        if self._json:
            prompt = self._prompt
            print_json({"event": "prompt", "text": prompt.text, "ids": prompt.ids, "dropped_messages": prompt.dropped})
        for event in events:
            progress.clear()
            if chat:
                chat.waiting.append(event)
            if isinstance(event, Step):
                self._print_token(event.record)
        assert isinstance(event, Ending)
        return event

    def _print_token(self, record: TokenRecord) -> None:
        self.ids.append(record.chosen.id)
        self._texts.append(record.text)
        if self._json:
            print_json(_token_event(record))
        else:
            print(record.text, end="", flush=True)

    def _print_ending(self, ending: Ending, chat: SavedChat | None) -> None:
        if not self._json:
            print(flush=True)
            warn(_EARLY_ENDS.get(ending.reason))
            return
        print_json(
            {
                "event": "done",
                "reason": ending.reason,
                "text": "".join(self._texts),
                "device": self._model.decoder.device,
                "prompt_tokens": len(self._prompt.ids),
                "new_tokens": len(self.ids),
                "first_token_seconds": ending.first_token_seconds,
                "tokens_per_second": ending.tokens_per_second,
                "seed": self._seed,
                **({"chat_id": chat.id} if chat else {}),
            }
        )


def _token_event(record: TokenRecord) -> dict[str, Any]:
    def fields(candidate: Candidate, text: str) -> dict[str, Any]:
        return {"id": candidate.id, "text": text, "p_model": candidate.p_model, "p_sampled": candidate.p_sampled}

    return {
        "event": "token",
        **fields(record.chosen, record.text),
        "entropy": record.odds.entropy,
        "kept": record.odds.kept,
        "top": [fields(candidate, piece_text(candidate.piece)) for candidate in record.odds.top],
        **({"forced": True} if record.forced else {}),
    }
