"""The Layers panel: one step of the model, layer by layer."""
