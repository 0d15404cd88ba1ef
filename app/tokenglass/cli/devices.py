"""`devices`."""

from argparse import Namespace
from dataclasses import asdict

from tokenglass.cli.output import print_json, print_table
from tokenglass.engine import devices
from tokenglass.engine.kernels.choice import STOCK_KERNELS
from tokenglass.engine.kernels.library import available_kernels
from tokenglass.engine.placement import ON_CPU


def list_devices(arguments: Namespace) -> None:
    found = devices.list_devices()
    native = available_kernels()
    if arguments.json:
        kernels = [native if device.name == ON_CPU.device else STOCK_KERNELS for device in found]
        print_json([asdict(device) | {"kernels": asdict(own)} for device, own in zip(found, kernels, strict=True)])
        return
    table = [("NAME", "DEVICE", "AVAILABLE")]
    for device in found:
        answer = "yes" if device.available else "no"
        table.append((device.name, device.title, f"{answer}. {device.reason}" if device.reason else answer))
    print_table(table)
    print(f"Kernels for 8-bit and 4-bit models on the CPU: {native}")
