"""Times competing implementations on the same inputs."""

import time

import numpy as np


def measure_latencies(implementations, inputs, round_count=4, warmup_inputs=None):
    """Return each implementation's latencies in ms, of shape (round_count * len(inputs),), by name.

    `implementations` maps names to functions of one input. They alternate on each input, after an untimed round over
    `warmup_inputs`, or else over `inputs`. With `warmup_inputs` and one round, no timed input is a repeat.
    """
    for value in warmup_inputs or inputs:
        for implementation in implementations.values():
            implementation(value)

    latencies = {name: [] for name in implementations}
    for _ in range(round_count):
        for value in inputs:
            for name, implementation in implementations.items():
                start_time = time.perf_counter()
                implementation(value)
                latencies[name].append((time.perf_counter() - start_time) * 1000)
    return {name: np.array(values) for name, values in latencies.items()}


def measure_median_latencies(implementations, inputs, round_count=4, warmup_inputs=None):
    """Return each implementation's median latency in ms, by its name. See `measure_latencies`."""
    latencies = measure_latencies(implementations, inputs, round_count, warmup_inputs)
    return {name: float(np.median(values)) for name, values in latencies.items()}


def make_page_requester(client, path="/search", **parameters):
    """Return a function that requests `path` from `client`, with its argument as the query."""
    return lambda query: client.request(path, q=query, **parameters)
