"""Builds the installers for one platform into dist/. docs/packaging.md says what it needs.

python3 packaging/build.py linux|windows|macos
"""

import os
import sys

from installers import tools
from installers.targets import TARGETS


def main(arguments: list[str]) -> int:
    if len(arguments) != 1 or arguments[0] not in TARGETS:
        sys.exit(__doc__)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    tools.install()
    # The rest runs in the tools' Python, which has the libraries and writes the bundled Python's kind of bytecode.
    tools.run(tools.PYTHON, "-m", f"installers.{arguments[0]}", folder=tools.PACKAGING)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
