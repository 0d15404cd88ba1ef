"""`devices`."""

from argparse import Namespace
from dataclasses import asdict

from tokenglass.cli.output import print_json, print_table
from tokenglass.engine import devices


def list_devices(arguments: Namespace) -> None:
    found = devices.list_devices()
    if arguments.json:
        print_json([asdict(device) for device in found])
        return
    table = [("NAME", "DEVICE", "AVAILABLE")]
    for device in found:
        answer = "yes" if device.available else "no"
        table.append((device.name, device.title, f"{answer}. {device.reason}" if device.reason else answer))
    print_table(table)
