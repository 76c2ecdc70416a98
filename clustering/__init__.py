"""Clustering and labeling of documents, given as vectors and phrases. This package does no I/O. Start at api.py.

Names follow scikit-learn: `n_documents` and `n_clusters` are the dimensions of arrays. `assignments` are the
documents' cluster ids, and a label is the text that names a cluster.
"""
