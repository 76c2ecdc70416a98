"""Topics: the adapter between search hits (`indexer`) and labeled clusters (`clustering`), and drill-down into them."""
