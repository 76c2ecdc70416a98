"""Limits on the size and cost of one request. docs/running.md lists them."""

# Searches
MAX_QUERY_LENGTH = 4000  # in characters
MAX_FILTERS = 20
# In the unit of `clustering.cost`. It takes about 1.3 s, so that a whole search takes at most about 2 s.
MAX_CLUSTERING_WORK = 3_000_000_000
MAX_EXPORTED_HITS = 10_000  # in one HTTP response; the command line has no limit

# Clustering the documents in a request
MAX_CLUSTER_BODY_BYTES = 32 * 1024 * 1024
MAX_CLUSTER_DOCUMENTS = 5000
# If the total text is larger, the longest documents are truncated before analysis.
MAX_CLUSTER_ANALYZED_BYTES = 6 * 1024 * 1024
# Larger inputs are clustered without embeddings, which cost about 5 ms per document.
MAX_CLUSTER_EMBEDDED_DOCUMENTS = 500

# Cached copies
MAX_CACHED_PART_LENGTH = 2_000_000  # in characters; a longer document is split into parts
CACHED_ROWS_PER_PART = 1000  # for spreadsheets
MAX_CACHED_PARTS = 1000
