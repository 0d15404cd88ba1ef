"""What `--off` and `--steer` name."""

from argparse import Namespace

from tokenglass.errors import InputError
from tokenglass.files import MAX_TEXT_BYTES, read_json
from tokenglass.model.changes import Changes, parse_steering
from tokenglass.validation import Fault


def given_changes(arguments: Namespace) -> Changes:
    steering = None
    if path := arguments.steer:
        try:
            steering = parse_steering(read_json(path, MAX_TEXT_BYTES))
        except Fault as fault:
            raise InputError(f"{path.name} cannot be used to steer: {fault}") from None
    return Changes.of((name for names in arguments.off for name in names.split(",")), steering)
