"""The Why view on the recommended model: `python -m tests.benchmarks.why`. It needs a screen, such as `xvfb-run` gives.

Times run from the user's action to the painted result. The planted facts are made up, and model-written.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import random
import tempfile
import time
from dataclasses import replace

import tokenglass
from tests.benchmarks.figures import installed, report, seconds
from tests.benchmarks.window import opened, until, wait
from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling
from tokenglass.library import catalogue
from tokenglass.model.changes import UNCHANGED, Changes, Component
from tokenglass.ui.application import start_qt

# Each kind: a sentence with a place for the subject and the answer, its question, and answers to choose from.
FACTS = [
    (
        "The {} is looked after by {}.",
        "Who looks after the {}?",
        ["Ilse Varga", "Tom Okafor", "Mira Lund", "Paul Reyes"],
    ),
    ("The {} was finished in {}.", "In which year was the {} finished?", ["1874", "1931", "1968", "2003", "1759"]),
    ("The {} is painted {}.", "What colour is the {}?", ["green", "yellow", "red", "blue", "white"]),
    ("The {} is closed every {}.", "On which day is the {} closed?", ["Monday", "Thursday", "Sunday", "Friday"]),
    ("The stone for the {} came from {}.", "Where did the {}'s stone come from?", ["Norway", "Italy", "Wales", "Peru"]),
]
SUBJECTS = ["library", "old mill", "town hall", "lighthouse", "school", "museum", "station", "chapel", "theatre", "inn"]
PADDING = ", as the guide told us on the long walk that we took through the town in the rain last spring."


def planted_text(number):
    """Ten sentences about ten buildings. Two of each kind, so the planted one has a rival that looks just like it."""
    chance = random.Random(number)
    subjects, told = chance.sample(SUBJECTS, 10), []
    for sentence, question, answers in FACTS:
        for answer in chance.sample(answers, 2):
            subject = subjects.pop()
            told.append((sentence.format(subject, answer), question.format(subject), answer))
    planted = told[number % len(told)]
    chance.shuffle(told)
    return [sentence for sentence, _, _ in told], *planted


def planted_facts(folder):
    among_all = in_text = 0
    with tokenglass.load(folder, device="cpu") as model:
        for number in range(30):
            text, planted, question, answer = planted_text(number)
            messages = [
                {"role": "user", "content": f"{' '.join(text)}\n\n{question}"},
                {"role": "assistant", "content": answer},
            ]
            ranked = [part.text.strip() for part in sorted(model.sources(messages).parts, key=lambda one: -one.effect)]
            among_all += ranked[0] == planted
            in_text += next(part for part in ranked if part != question) == planted
    report("Of 30 planted sentences, those that lead the text's ten", [in_text], "", "27")
    report("Of 30 planted sentences, those that lead with the question counted too", [among_all])


def timed(action, *stages):
    """The seconds from `action` to each stage."""
    began, times = time.perf_counter(), []
    action()
    for done in stages:
        until(done)
        times.append(time.perf_counter() - began)
    return times


def one_round(window, number):
    session, selection, sources, shares = (
        window.workspace.session,
        window.workspace.selection,
        window.sources,
        window.contributions,
    )
    text, _, question, _ = planted_text(number)
    session.change_model(UNCHANGED)
    session.new_chat(ChatSettings(sampling=Sampling(0), max_tokens=16))
    session.send(" ".join([*(sentence[:-1] + PADDING for sentence in text[:9]), question]))
    until(lambda: session.run is None)
    node = session.conversation.path()[-1]
    window.show_view("Sources")
    wait(500)
    first, whole = timed(
        lambda: selection.select(node, len(node.reply.prompt.ids)),
        lambda: sources.findings,
        lambda: not sources.query.pending,
    )
    assert len(sources.findings.found) == 10
    shares.found = None
    (added,) = timed(lambda: window.show_view("Contributions"), lambda: shares.found)
    shares.pick(Component(10 + number, number))
    wait(100)
    (odds,) = timed(shares.switch.click, lambda: shares.odds.isVisible() and not shares.odds.query.status)
    return len(node.reply.prompt.ids), first, whole, added, odds


def plain_chat(model):
    """Steps of the real model and of a changed one, in turns. Plain chat runs the graph that has no hook points."""
    stop, changes = Interrupt(), Changes.of(["5.5"])
    decoders = [model.decoder.twin(512), model.under(changes, stop).decoder.twin(512)]
    for decoder in decoders:
        decoder.prefill([5] * 16, stop)
    pairs = [[seconds(lambda one=one: one.step(7, stop)) for one in decoders] for _ in range(200)]
    report("A changed model's step, against the real one's", [changed / plain for plain, changed in pairs])


def main():
    choice = replace(installed(catalogue.recommended_name()), device="cpu")
    start_qt()
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOKENGLASS_HOME"] = home
        window = opened(choice)
        cold, *warm = (one_round(window, number) for number in range(6))
        names = ("Prompt", "Sources, first result", "Sources, all ten", "Contributions", "Odds with a head off")
        for index, (name, target) in enumerate(zip(names, ("300", "1", "5", "0.5", "1"), strict=True)):
            report(name, [one[index] for one in warm], "s" if index else "tokens", target)
            report(f"{name}, the first time after launch", [cold[index]])
        plain_chat(window.workspace.host.model)
        window.close()
        planted_facts(choice.folder)


if __name__ == "__main__":
    main()
