"""Speculation, and the wait for a first token in a long chat: `python -m tests.benchmarks.replies [MODEL]`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import sys

from tests.benchmarks.figures import installed, report
from tokenglass.chat.context import fit_chat
from tokenglass.chat.turn import ReplyOptions, Request, reply_to
from tokenglass.engine.generation import Decision
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling
from tokenglass.model.loading import load_model
from tokenglass.progress import unreported
from tokenglass.text.messages import Message

TOKENS, SEEDS = 128, range(1, 8)
NOTE = (
    "Dear all, the libary will be closed on Monday while the heating is repaired. Books that are due on that day can "
    "be returned on Tuesday with no fine. The reading group will meet in the town hall insted, at the usual time. "
    "If you have reserved a computer, please call the front desk to chose another day. We are sorry for the trouble."
)
CODE = """def average_scores(students):
    averages = {}
    for name, scores in students.items()
        total = 0
        for score in scores:
            total += score
        averages[name] = total / len(scores)
    return averages
"""
REUSING = (
    f"Correct the spelling in this text and give the whole text back:\n\n{NOTE}",
    f"Rewrite this text, changing only Monday to Friday:\n\n{NOTE}",
    f"Fix the syntax error in this code:\n\n```python\n{CODE}```",
    f"Rename the variable total to points in this code:\n\n```python\n{CODE}```",
)
ORDINARY = (
    "Why is the sky blue?",
    "Write a short story about a lighthouse.",
    "Give me some tips for learning to cook.",
    "Explain recursion like I'm 5.",
)


def reply(model, messages, seed, tokens, speculate=True):
    request = Request(fit_chat(model, messages), ReplyOptions(seed, tokens, speculate=speculate))
    _, *steps, ending = reply_to(model, request, lambda *_: Decision(Sampling()), Interrupt())
    return [step.record for step in steps], ending


def speculation(model, questions, seed):
    """Tokens per second over all the replies, with speculation against without. The two take turns."""
    totals = {True: [0, 0], False: [0, 0]}
    for index, question in enumerate(questions):
        for speculate in (True, False) if (index + seed) % 2 else (False, True):
            records, ending = reply(model, [Message("user", question)], seed, TOKENS, speculate)
            totals[speculate][0] += len(records) - 1
            totals[speculate][1] += (len(records) - 1) / (ending.tokens_per_second or 1)
    return (totals[True][0] / totals[True][1]) / (totals[False][0] / totals[False][1])


def first_tokens(model, seed):
    """Seconds to the first token in each of twenty turns, with replies of up to 60 tokens."""
    messages, waits = [], []
    for turn in range(20):
        messages.append(Message("user", "Tell me more, please." if turn else "Tell me about the sea."))
        records, ending = reply(model, messages, seed + turn, 60)
        text, ids = "".join(record.text for record in records), tuple(record.chosen.id for record in records)
        messages.append(Message("assistant", text, ids))
        waits.append(ending.first_token_seconds)
    return waits


def main():
    model = load_model(installed(*sys.argv[1:]), unreported)
    report(
        "Speculation, on replies that reuse the prompt", [speculation(model, REUSING, s) for s in SEEDS], "times", "2"
    )
    report("Speculation, on ordinary chat", [speculation(model, ORDINARY, s) for s in SEEDS], "times", "1")
    chats = [first_tokens(model, seed) for seed in SEEDS[:3]]
    report("First token of turn 2", [1000 * waits[1] for waits in chats], "ms")
    report("Turn 20 against turn 2", [waits[19] / waits[1] for waits in chats], "times", "at most 2")


if __name__ == "__main__":
    main()
