"""Runs the model: decoder, cache, sampler and the generation loop."""
