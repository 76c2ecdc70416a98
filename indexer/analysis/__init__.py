"""Text analysis: tokenization, stemming, phrase extraction, duplicate detection and sentence embeddings."""
