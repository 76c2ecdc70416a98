"""An index on an OpenSearch cluster: the page store in the index NAME-store, and the searchable pages in NAME."""
