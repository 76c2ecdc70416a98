"""Times sentence-transformers, in its own environment: python embeddings_peer.py TEXTS_JSON THREAD_COUNT"""

import json
import sys
import time
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"  # Our default is the same model, exported and quantized.


def time_encoding(texts_path, thread_count):
    """Return the seconds that encoding the texts takes, after a warm-up."""
    torch.set_num_threads(thread_count)
    model = SentenceTransformer(MODEL, device="cpu")
    texts = json.loads(texts_path.read_text())
    model.encode(texts[:64])
    start_time = time.perf_counter()
    model.encode(texts)
    return time.perf_counter() - start_time


if __name__ == "__main__":
    print(time_encoding(Path(sys.argv[1]), int(sys.argv[2])))
