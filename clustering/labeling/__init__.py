"""Cluster labeling: score candidate phrases, filter them, and select the surface form. Start at selection.py.

Every `is_member` in this package is a boolean mask of shape (n_documents,).
"""
