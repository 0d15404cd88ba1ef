"""The Why view: what a token rests on, and what happens when the model is changed."""
