"""The conversation tree, and how a turn is planned and generated."""
