"""The `fidelity` lines of an entry in models/catalogue.toml: `python -m tests.benchmarks.fidelity MODEL`.

The method is that of `tests.benchmarks.peers`, with no other engine to build. A copy of the model that is installed in
the data folder is scored as it is. Any other is converted into .peers/benchmark/.
"""

import argparse

from tests.benchmarks.peers.contenders import Contender
from tests.benchmarks.peers.fidelity import Judge
from tests.benchmarks.peers.preparing import Files
from tokenglass.library import catalogue, store
from tokenglass.library.source import resolve

_LARGE = 10**9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=[entry.name for entry in catalogue.entries()])
    parser.add_argument("--precisions", nargs="+", choices=["int8", "int4"], default=["int8", "int4"])
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()

    files = Files(arguments.model)
    judge = Judge(files, 1 if files.entry.parameters > _LARGE else 3, arguments.threads)
    for precision in arguments.precisions:
        installed = store.location(resolve(arguments.model), precision)
        folder = installed if installed.is_dir() else files.converted(precision)
        found = judge.measure(Contender(precision, "tokenglass", folder))
        figures = f"kl = {found['all']:.2g}, same_top = {found['top']:.3f}, steps = {judge.tokens:_}"
        print(f"fidelity.{precision} = {{ {figures} }}", flush=True)


if __name__ == "__main__":
    main()
