"""The Embeddings panel: the vectors that tokens enter the model as."""
