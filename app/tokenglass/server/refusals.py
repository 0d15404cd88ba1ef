"""Errors in the form that OpenAI's clients read."""

from typing import Any

from tokenglass.chat.context import ContextExceeded
from tokenglass.errors import InputError, explain
from tokenglass.service.requests import Aborted, QueueFull
from tokenglass.text.prompt import NoToolsError
from tokenglass.validation import Fault


class Refusal(InputError):
    """An error with its HTTP status, the parameter at fault, and a code for programs."""

    def __init__(self, message: str, param: str | None = None, code: str | None = None, status: int = 400) -> None:
        super().__init__(message)
        self.param, self.code, self.status = param, code, status

    @property
    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}


def unsupported(param: str, advice: str = "Leave it out.") -> Refusal:
    return Refusal(f"Tokenglass cannot honour {param}. {advice}", param, "unsupported_parameter")


def refusal_of(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case Fault():
            return Refusal(str(error), error.place if error.path else None)
        case ContextExceeded():
            return Refusal(str(error), code="context_length_exceeded")
        case NoToolsError():
            return Refusal(str(error), "tools", "unsupported_parameter")
        case InputError():
            return Refusal(str(error))
        case QueueFull():
            return Refusal(str(error), code="rate_limit_exceeded", status=429)
    return Refusal(explain(error), status=503 if isinstance(error, Aborted) else 500)
