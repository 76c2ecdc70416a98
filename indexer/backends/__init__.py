"""Index storage, in a local directory or on OpenSearch. A backend stores pages and retrieves candidates."""
