"""The inside of the model as plain arrays: attention, layers, embeddings and merges. No Qt here."""
