"""Tokenglass: an offline chat that shows how each token is made.

    with tokenglass.load("smollm2-135m") as model:
        for token in model.generate("Why is the sky blue?"):
            print(token.text, token.p_model)

The names in `__all__` are the public Python API, which docs/python.md describes. Every module is private.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

__version__ = "0.2.0"
__all__ = [
    "Alternative",
    "Attention",
    "Candidate",
    "Contributions",
    "FinalToken",
    "Generation",
    "Heads",
    "InputError",
    "Layer",
    "Layers",
    "Merges",
    "Model",
    "Movement",
    "Neighbour",
    "Neighbours",
    "Passage",
    "Prediction",
    "Prompt",
    "Scores",
    "Source",
    "Sources",
    "Token",
    "TokenglassError",
    "Tokens",
    "__version__",
    "load",
]

if _TYPE_CHECKING:
    from tokenglass.api.generation import Generation
    from tokenglass.api.model import Model, load
    from tokenglass.api.records import (
        Alternative,
        Attention,
        Candidate,
        Contributions,
        FinalToken,
        Heads,
        Layer,
        Layers,
        Merges,
        Movement,
        Neighbour,
        Neighbours,
        Passage,
        Prediction,
        Prompt,
        Scores,
        Source,
        Sources,
        Token,
        Tokens,
    )
    from tokenglass.errors import InputError, TokenglassError
else:

    def __getattr__(name: str) -> object:
        """The API is imported on first use, since the window and the commands import this package too."""
        if name not in __all__:
            raise AttributeError(f"module 'tokenglass' has no attribute {name!r}")
        from tokenglass import errors
        from tokenglass.api import generation, model, records

        return next(vars(module)[name] for module in (errors, records, generation, model) if name in vars(module))

    def __dir__() -> list[str]:
        return __all__
