"""The Model panel: a picture of the transformer, drawn from its real shape and one token's real values."""
