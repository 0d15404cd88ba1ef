"""Keeps plans in the data folder. Making one imports onnx, which would slow every launch and stay in memory."""

import contextlib
import hashlib
from pathlib import Path

import msgspec

from tokenglass.atomic import write_whole
from tokenglass.engine.kernels.choice import KernelsUnavailableError
from tokenglass.engine.kernels.library import Library
from tokenglass.engine.kernels.plan import Plan
from tokenglass.folders import data_folder

_KEPT = 32
_DIGEST_BYTES = hashlib.sha256().digest_size


def plan_for(graph_file: Path, library: Library) -> Plan:
    graph = graph_file.read_bytes()
    if b"MatMulNBits" not in graph:  # The head of every quantised model is one, and a file spells its operators out.
        raise KernelsUnavailableError("The native operators are for 8-bit and 4-bit models.")
    code = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    key = hashlib.sha256(b"".join([graph, library.path.name.encode(), *code])).hexdigest()
    file = data_folder() / "kernels" / f"{key[:32]}.plan"
    plan = _recall(file)
    if plan is None:
        from tokenglass.engine.kernels.rewrite import rewrite

        try:
            plan = rewrite(graph, library)
        except KernelsUnavailableError as error:
            plan = Plan(refusal=str(error))
        except Exception as error:  # A damaged graph can be wrong in any way. Loading it as it is will say how.
            raise KernelsUnavailableError(f"The model's graph could not be rewritten: {error!r}") from error
        with contextlib.suppress(OSError):  # It is made again next time.
            _keep(file, plan)
    if plan.refusal:
        raise KernelsUnavailableError(plan.refusal)
    return plan


def _recall(file: Path) -> Plan | None:
    """None if it is missing or damaged."""
    try:
        content = file.read_bytes()
        digest, body = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        return msgspec.msgpack.decode(body, type=Plan) if hashlib.sha256(body).digest() == digest else None
    except (OSError, msgspec.DecodeError):
        return None


def _keep(file: Path, plan: Plan) -> None:
    body = msgspec.msgpack.encode(plan)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, [hashlib.sha256(body).digest(), body])
    for old in sorted(file.parent.glob("*.plan"), key=lambda path: path.stat().st_mtime)[:-_KEPT]:
        old.unlink()
