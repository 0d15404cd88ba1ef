"""`inspect contributions`: what each head and feed-forward part adds to one token's logit."""

from argparse import Namespace

import numpy as np

from tokenglass.api import explanations
from tokenglass.api.records import Contributions
from tokenglass.cli.inputs import given_text
from tokenglass.cli.output import print_json, print_table
from tokenglass.cli.serving import inspected, readable_ids
from tokenglass.model.access import ModelAccess

_LISTED = 12


def run(arguments: Namespace) -> None:
    text = given_text(arguments)

    def look(access: ModelAccess) -> Contributions:
        ids = readable_ids(access.model.tokenizer, text)
        return explanations.contributions(access, ids, arguments.token, arguments.versus)

    found, _ = inspected(arguments, look)
    if arguments.json:
        print_json(found)
        return
    shares = [(f"head {layer}.{head}", share) for (layer, head), share in np.ndenumerate(found.heads)]
    shares += [(f"feed-forward {layer}.ff", share) for layer, share in enumerate(found.feed_forward)]
    shares.sort(key=lambda named: -abs(named[1]))
    rest = [(f"{len(shares) - _LISTED:,} other parts", sum(share for _, share in shares[_LISTED:]))]
    rows = [*shares[:_LISTED], *rest * (len(shares) > _LISTED), ("embedding", found.embedding)]
    rows.append(("biases, steering and rounding", found.biases))
    rows.append((f"the logit, less {'the mean' if arguments.versus is None else 'that of --versus'}", found.logit))
    print_table([("PART", "  SHARE"), *((name, f"{share:+7.2f}") for name, share in rows)])
    print("\nA share is not a cause. Try --off to see whether the rest of the model makes up for a part.")
