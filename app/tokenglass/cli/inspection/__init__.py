"""The `inspect` commands: the inside of the model, for raw text."""
