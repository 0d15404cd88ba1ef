"""The Qt window. Nothing outside this package imports Qt."""

# Qt's fontconfig would load the system's expat first, which may be too old for a Python that carries its own.
import pyexpat  # noqa: F401
