"""The Attention panel: which earlier tokens a token draws on, in which layers and heads."""
