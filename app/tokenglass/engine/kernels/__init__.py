"""The native operators, and what puts a converted model on them. See docs/kernels.md."""
