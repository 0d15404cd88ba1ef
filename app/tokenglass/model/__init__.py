"""A loaded model: its decoder, tokenizer and template together."""
