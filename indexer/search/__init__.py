"""The query path: parse, rewrite, retrieve, score and collapse, and then snippets. Start at pipeline.py."""
