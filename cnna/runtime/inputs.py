"""What users give an `Accelerator`, as checked arrays by the name of each input."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from cnna.compiler.layout import ceil_div
from cnna.data import read_data_for
from cnna.network import Network
from cnna.network.samples import samples_by_port

Samples = dict[str, np.ndarray]
_BENCHMARK_SAMPLES = 16  # about this many take turns, since power depends on the data


def by_name(network: Network, x: Any, most: int | None = None) -> Samples:
    """`x` is what `Network.predict` takes, or paths, of whose samples `most` are read."""
    if paths := _paths(x):
        x = read_data_for(network, paths).array(most)
    ports = network.graph.inputs
    return dict(zip((port.name for port in ports), samples_by_port(x, ports), strict=True))


def files(network: Network, x: Any) -> list[Any]:
    """Those that `by_name` may read."""
    paths = _paths(x)
    return [*paths, *(read_data_for(network, paths).names or ())] if paths else []


def _paths(x: Any) -> list[Any]:
    listed = list(x) if isinstance(x, list | tuple) else [x]
    return listed if all(isinstance(item, str | os.PathLike) for item in listed) else []


def count(x: Mapping[str, np.ndarray]) -> int:
    return len(next(iter(x.values())))


def benchmark_batches(network: Network, x: Any, batch: int) -> list[Samples]:
    """A few full batches, of random samples if `x` is None."""
    most = ceil_div(_BENCHMARK_SAMPLES, batch) * batch
    given = _random(network, batch) if x is None else by_name(network, x, most)
    return [
        {name: a.take(range(first, first + batch), 0, mode="wrap") for name, a in given.items()}
        for first in range(0, min(most, count(given)), batch)
    ]


def _random(network: Network, samples: int) -> Samples:
    """They span each input's range."""
    rng, graph, x = np.random.default_rng(0), network.graph, {}
    for port in graph.inputs:
        scale = graph.tensors[port.tensor].scale
        peak = 1.0 if scale is None else graph.format.highest * graph.format.step(scale)
        x[port.name] = rng.uniform(-peak, peak, (samples, *port.shape)).astype(np.float32)
    return x
