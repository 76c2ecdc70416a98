"""The page store, which holds every ingested document and its parsed form."""
