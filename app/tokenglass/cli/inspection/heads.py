"""`inspect heads`: what each head habitually looks at."""

from argparse import Namespace

from tokenglass.api import inspections
from tokenglass.cli.output import print_json, print_table
from tokenglass.cli.serving import inspected
from tokenglass.insight.heads import THRESHOLDS, HeadScores, head_scores


def run(arguments: Namespace) -> None:
    if arguments.json:
        print_json(inspected(arguments, inspections.heads)[0])
    else:
        _print_table(inspected(arguments, head_scores)[0])


def _print_table(scores: HeadScores) -> None:
    print(f"Mean attention on {len(scores.ids) // 2} random tokens that are given twice.\n")
    rows = [
        (f"{layer}.{head}", habit, *(f"{scores.of(column)[layer, head]:.2f}" for column in THRESHOLDS))
        for habit in ("previous", "induction")
        for layer, head in scores.heads_with(habit)
    ]
    if rows:
        print_table([("HEAD", "LABEL", *map(str.upper, THRESHOLDS)), *rows])
    else:
        print("No head scores highly for the previous token or for induction.")
    sinks, count = len(scores.heads_with("sink")), scores.sink.size
    print(f"\n{sinks:,} of the {count:,} heads give the first token, the sink, over {THRESHOLDS['sink']:.0%}.")
    print("A score says where a head looks, not what it is for. --json lists every head.")
