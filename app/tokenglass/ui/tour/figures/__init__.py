"""The figures that lessons quote. Each measurement runs in the model's thread, on the lesson's own example."""
