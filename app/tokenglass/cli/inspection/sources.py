"""`inspect sources`: which earlier sentences or words the assistant's last message rests on."""

from argparse import Namespace

from tokenglass.api import explanations
from tokenglass.cli.inputs import given_messages, given_think
from tokenglass.cli.output import print_json, print_table
from tokenglass.cli.serving import inspected
from tokenglass.insight.sources import MATTERS


def run(arguments: Namespace) -> None:
    messages, think = given_messages(arguments), given_think(arguments)
    found, _ = inspected(arguments, lambda access: explanations.sources(access, messages, arguments.by, think))
    if arguments.json:
        print_json(found)
        return
    print(
        f"The last message has the log-probability {found.log_p:,.2f}. EFFECT is how far that falls without a part.\n"
    )
    ranked = sorted(found.parts, key=lambda part: -part.effect)
    rows = [(f"{part.effect:+7.2f}", f"{part.message} {messages[part.message].role}", part.text) for part in ranked]
    print_table([(" EFFECT", "MESSAGE", "PART"), *rows])
    if all(part.effect < MATTERS for part in ranked):
        print("\nNo one part matters much: it comes from the model's training, or several parts say the same.")
