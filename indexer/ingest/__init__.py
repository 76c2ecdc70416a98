"""Ingestion: reads sources into the page store, and plans an index's pages from that store."""
