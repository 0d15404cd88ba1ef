"""Environments for the programs that we compare with. Their packages conflict with ours, and with each other's."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

PINS = Path(__file__).parent / "pins"
ENVIRONMENTS = Path(__file__).parents[2] / ".peers"


def environment(name, *pip_options):
    """The Python of an environment that holds `pins/NAME.txt`. It is made again whenever that list changes."""
    folder, pins = ENVIRONMENTS / name, PINS / f"{name}.txt"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    stamp, wanted = folder / "installed.txt", pins.read_text(encoding="utf-8")
    ENVIRONMENTS.mkdir(exist_ok=True)
    with FileLock(ENVIRONMENTS / f"{name}.lock"):
        if not stamp.exists() or stamp.read_text(encoding="utf-8") != wanted:
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", *pip_options, "-r", pins], check=True)
            stamp.write_text(wanted, encoding="utf-8")
    return python


def conda_environment(name):
    """The folder that holds the conda-forge packages of `pins/NAME.txt`. It too is made again when they change."""
    folder, wanted = ENVIRONMENTS / name, (PINS / f"{name}.txt").read_text(encoding="utf-8")
    stamp = folder / "installed.txt"
    ENVIRONMENTS.mkdir(exist_ok=True)
    with FileLock(ENVIRONMENTS / f"{name}.lock"):
        if not stamp.exists() or stamp.read_text(encoding="utf-8") != wanted:
            shutil.rmtree(folder, ignore_errors=True)
            command = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *wanted.split()]
            subprocess.run(command, check=True)
            stamp.write_text(wanted, encoding="utf-8")
    return folder


def run_in(name, *arguments):
    """Run a script or `-m MODULE` there, and return what it prints. Nothing of ours can be imported by accident."""
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    command = [environment(name), "-P", *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=variables | {"ORT_DISABLE_TELEMETRY": "1"}
    )
    assert result.returncode == 0, result.stderr[-4000:]
    return result.stdout


def ask_transformers(script, cases, folder):
    """Have `transformers_SCRIPT.py` write each case's `truth.npz`, and any random model, in `folder / NAME`."""
    (folder / "cases.json").write_text(json.dumps(cases), encoding="utf-8")
    run_in("transformers", Path(__file__).with_name(f"transformers_{script}.py"), folder / "cases.json", folder)
