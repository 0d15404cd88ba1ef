"""The entry point: runs a command, and turns any failure into a short message and an exit status."""

import contextlib
import io
import os
import sys
from collections.abc import Sequence

from tokenglass.cli.output import fail
from tokenglass.cli.parser import parse
from tokenglass.engine.placement import DeviceError
from tokenglass.errors import ArgumentError, Cancelled, InputError, explain
from tokenglass.log import open_log


def main(argv: Sequence[str] | None = None) -> int:
    if sys.platform != "win32":  # There, a missing stream means a windowed program, which `fail` must know of.
        for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
            if getattr(sys, name) is None:  # The shell has closed it.
                setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115 - It lasts as long as the process.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows pipe would otherwise take a legacy code page.
            stream.reconfigure(encoding="utf-8", errors="replace")
    arguments = parse(argv)
    try:
        arguments.command(arguments)
        if sys.stdout:
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes on exit.
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (KeyboardInterrupt, Cancelled):
        print("tokenglass: Cancelled.", file=sys.stderr)
        return 1
    except Exception as error:
        with open_log():
            fail(_message(error))
        return 2 if isinstance(error, InputError) else 1
    return 0


def _message(error: Exception) -> str:
    if isinstance(error, DeviceError):
        return f"{error} To run on the CPU, add --device cpu."
    return error.with_flag() if isinstance(error, ArgumentError) else explain(error)
