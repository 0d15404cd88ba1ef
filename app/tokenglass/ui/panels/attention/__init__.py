"""The Attention panel: which earlier tokens a token looks at, in which layers and heads."""
