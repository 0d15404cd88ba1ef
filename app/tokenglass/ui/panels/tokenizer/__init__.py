"""The Tokenizer panel: how text becomes tokens, and tokens become text."""
