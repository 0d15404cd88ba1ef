"""Documents: their text, their passages, and finding the passages that bear on a question."""
