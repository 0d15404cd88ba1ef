"""Compiles the native operators when Tokenglass is installed. If that fails, it is installed without them."""

import runpy
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeOperators(BuildHookInterface):  # type: ignore[type-arg]
    """The library is built beside its sources, where an editable install finds it. A wheel gets a copy."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        app = Path(self.root) / "app"
        compiling = runpy.run_path(str(app / "tokenglass/engine/kernels/compiling.py"))
        try:
            library = compiling["build_library"](compiling["FOLDER"], compiling["host_target"]())
        except (compiling["CompileError"], OSError) as error:
            print(f"The native operators were not compiled, so models will run more slowly: {error}", file=sys.stderr)
            return
        if version != "editable":
            build_data["force_include"][str(library)] = library.relative_to(app).as_posix()
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
