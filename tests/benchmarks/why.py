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
NAMED = [
    ("The cat that lives at the {} is called {}.", "What is the cat at the {} called?"),
    ("The password for the {} is {}.", "What is the password for the {}?"),
    ("The {} was designed by an architect named {}.", "Who designed the {}?"),
    ("The {} stands beside the river {}.", "Beside which river does the {} stand?"),
    ("The clock of the {} was made in the village of {}.", "In which village was the clock of the {} made?"),
]
SYLLABLES = ["zor", "mi", "tal", "ven", "ko", "ru", "bel", "dra", "sin", "lo", "gar", "pe"]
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


def invented_fact(number):
    """One fact with an invented name, somewhere among nine sentences on other things."""
    chance = random.Random(number)
    place, name = chance.choice(SUBJECTS), "".join(chance.choices(SYLLABLES, k=3)).capitalize()
    planted, question = (form.format(place, name) for form in NAMED[number % len(NAMED)])
    text = [sentence for sentence in planted_text(number)[0] if place not in sentence][:9]
    text.insert(chance.randrange(10), planted)
    return text, planted, question, name


def planted_facts(model, make, title, target=""):
    """The answer is the bare name or word, which the model would never write unasked. So the question matters too."""
    among_all = in_text = 0
    for number in range(30):
        text, planted, question, answer = make(number)
        asked = {"role": "user", "content": f"{' '.join(text)}\n\n{question}"}
        parts = model.sources([asked, {"role": "assistant", "content": answer}]).parts
        ranked = [part.text.strip() for part in sorted(parts, key=lambda part: -part.effect)]
        among_all += ranked[0] == planted
        in_text += next(part for part in ranked if part != question) == planted
    report(f"{title}: of 30, those that lead all the parts", [among_all], "", target)
    report("  those that lead the text's ten, with the question left aside", [in_text])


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


def changed_speed(model):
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
        changed_speed(window.workspace.host.model)
        window.close()
        with tokenglass.load(choice.folder, device="cpu") as model:
            planted_facts(model, invented_fact, "An invented name", "27")
            planted_facts(model, planted_text, "A guessable fact with a look-alike")


if __name__ == "__main__":
    main()
