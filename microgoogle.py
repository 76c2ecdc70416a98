"""MicroGoogle's Python interface. `python -m microgoogle` runs the command line."""

import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any

from app import create_app

__all__ = ["cluster_documents", "create_app"]

_logger = logging.getLogger(__name__)


def cluster_documents(
    documents: Iterable[str | Mapping[str, str]], query: str = "", model: str | None = None, **parameters: Any
) -> dict[str, Any]:
    """Cluster `documents` into labeled topics, and return the same response as `POST /api/cluster`.

    Args:
        documents: Strings, or mappings with any of the keys `title`, `text` and `url`.
        query: The query that retrieved the documents. It is not used as a label.
        model: The sentence embedding model, as for `--model`.
        **parameters: Clustering parameters, such as `k=5`.

    Raises:
        ValueError: If a parameter is unknown or invalid.
    """
    from app.document_clustering import cluster_request_documents
    from app.request_schemas import ClusterRequest
    from indexer.analysis.model_loader import fetch_encoder
    from indexer.ingest.summary import normalize_model_name

    unknown_names = parameters.keys() - ClusterRequest.model_fields.keys()
    if unknown_names:
        raise ValueError(f"{min(unknown_names)} is not a parameter of clustering")
    if isinstance(documents, str):
        raise ValueError("documents must be a list, not one string")
    records = [{"text": document} if isinstance(document, str) else document for document in documents]
    request = ClusterRequest.from_params({"query": query, "documents": records, **parameters})
    model_name = normalize_model_name(model or os.environ.get("MICROGOOGLE_MODEL"))
    return dict(cluster_request_documents(request, model_name, lambda name: fetch_encoder(name, _logger.warning)))


if __name__ == "__main__":
    from app.cli import main

    main()
