"""Runs the benchmarks: python -m benchmarks SITES DATA [NAME...]"""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

# Each benchmark's name on the command line, and its module. The last three take longest.
BENCHMARK_MODULES = {
    "pages": "pages",
    "features": "features",
    "steps": "time_breakdown",
    "ranking": "ranking",
    "meaning": "semantic_search",
    "topics": "topics",
    "names": "labels",
    "indexing": "indexing",
    "vectors": "embeddings",
    "crawling": "crawling",
    "commands": "commands",
    "load": "load",
    "methods": "clustering_methods",
    "words": "word_recall",
    "memory": "memory",
    "formats": "formats",
    "own_site": "search_dialog",
    "soak": "soak",
    "scale": "scale",
    "opensearch": "opensearch",
}


def parse_arguments():
    """Return the parsed command line."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Runs the benchmarks.")
    parser.add_argument(
        "sites", type=Path, help="a directory of sites: postgresql, python, sqlite, linux, scipy, rust, cppreference"
    )
    parser.add_argument("data", type=Path, help="a directory with ranking/, visitors/ and clustering/")
    parser.add_argument("names", nargs="*", help=f"by default all of: {', '.join(BENCHMARK_MODULES)}")
    parser.add_argument("--work", type=Path, help="keep indexes in this directory between runs")
    return parser.parse_args()


def main():
    """Run each requested benchmark, and print its tables as Markdown."""
    # The thread limits must be set before NumPy is imported. They apply to the peers too.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["OMP_NUM_THREADS"] = "1"
    # `microgoogle` sets these malloc thresholds for its worker processes, so the peers get them too.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(3 << 20), MALLOC_TRIM_THRESHOLD_=str(64 << 20))
    os.environ["MICROGOOGLE_MODEL"] = "none"  # A benchmark that needs a model names it.
    from benchmarks.harness.workspace import Workspace

    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = (arguments.work or Path(temporary_directory)).resolve()
        work_directory.mkdir(parents=True, exist_ok=True)
        workspace = Workspace(arguments.sites.resolve(), arguments.data.resolve(), work_directory)
        for name in arguments.names or BENCHMARK_MODULES:
            module = importlib.import_module(f"benchmarks.{BENCHMARK_MODULES[name]}")
            print(f"\n## {module.__doc__.splitlines()[0]}\n", flush=True)
            module.run_benchmark(workspace)


if __name__ == "__main__":
    main()
