"""Tokenglass: an offline chat that shows how each token is made.

The public interface is the command line (docs/command-line.md). Every module of this package is private.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]
