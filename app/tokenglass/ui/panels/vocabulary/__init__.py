"""What the Tokenizer and Embeddings panels are both made from."""
