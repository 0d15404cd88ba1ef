"""`inspect alternatives`: how a text would go on after each of the likeliest next tokens."""

from argparse import Namespace

from tokenglass.api import explanations
from tokenglass.api.records import Alternative
from tokenglass.cli.inputs import given_text
from tokenglass.cli.output import print_json, print_table
from tokenglass.cli.serving import inspected, readable_ids
from tokenglass.model.access import ModelAccess


def run(arguments: Namespace) -> None:
    text = given_text(arguments)

    def look(access: ModelAccess) -> tuple[Alternative, ...]:
        ids = readable_ids(access.model.tokenizer, text)
        return explanations.alternatives(access, ids, arguments.top, arguments.max_tokens)

    found, _ = inspected(arguments, look)
    if arguments.json:
        print_json({"alternatives": found})
        return
    firsts = [one.ids[0] for one in found]
    rows = [
        (f"{one.p_model[one.shared]:6.1%}", f"token {one.shared + 1}", one.text.replace("\n", "↵"))
        for one in sorted(found, key=lambda one: firsts.index(one.ids[0]))
    ]
    print_table([("     P", "PARTS AT", "TEXT"), *rows])
