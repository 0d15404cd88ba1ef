"""Text to token IDs and back: chat template, tokenizer and streaming detokenizer."""
