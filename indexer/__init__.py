"""The search engine: ingestion of sources, index construction, and retrieval of ranked hits."""
