"""The networks of a sweep, and which of them a core of each word size runs."""

from __future__ import annotations

import io
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Graph, Weighted
from cnna.network import load
from cnna.workers.edition import file_sha256


@dataclass(frozen=True, eq=False)
class Net:
    name: str
    sha256: str
    graph: Graph

    @property
    def model(self) -> object:
        """Equal for exports of one model, whatever their formats."""
        graph = self.graph
        return (
            tuple(port.shape for port in graph.inputs + graph.outputs),
            tuple(
                (layer.name, layer.op, graph.tensors[layer.output].shape, graph.macs(layer))
                for layer in graph.layers
                if graph.macs(layer) or not layer.is_integer
            )
            or self.sha256,
        )

    def pickled(self, *, weights: bool) -> bytes:
        """The graph, for a worker. An estimate needs only the shapes of the weights."""
        layers = tuple(
            replace(layer, weights=_zeros(layer.weights.shape))
            if isinstance(layer, Weighted) and not weights
            else layer
            for layer in self.graph.layers
        )
        file = io.BytesIO()
        _Pickler(file, protocol=5).dump(replace(self.graph, layers=layers))
        return file.getvalue()


def _zeros(shape: tuple[int, ...]) -> np.ndarray:
    return np.broadcast_to(np.int16(0), shape)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """NumPy would write out every element of a `_zeros`."""
        hollow = isinstance(value, np.ndarray) and value.size > 1 and not any(value.strides)
        if hollow and value.dtype == np.int16 and not value.flat[0]:
            return _zeros, (value.shape,)
        return NotImplemented


def load_nets(paths: Sequence[str]) -> list[Net]:
    """A file that is named twice counts once."""
    nets: dict[str, Net] = {}
    names = [Path(path).name for path in paths]
    for path, name in zip(paths, names, strict=True):
        graph = load(path).graph
        if not any(layer.is_integer for layer in graph.layers):
            raise CnnaError(f"every layer of {path} runs on the host, so no core is better for it.")
        net = Net(name if names.count(name) == 1 else path, file_sha256(path), graph)
        nets.setdefault(net.sha256, net)
    return list(nets.values())


def workloads(nets: Sequence[Net], word_sizes: Sequence[float] | None) -> dict[int, list[Net]]:
    """For each word size, the widest export of each model that its words hold.

    With no `word_sizes`, those of the exports, as far as every model can run on them.
    """
    models: dict[object, list[Net]] = {}
    for net in nets:
        models.setdefault(net.model, []).append(net)
    found = {}
    for bits in sorted(word_sizes or {net.graph.format.word_bits for net in nets}, reverse=True):
        held = [[n for n in same if n.graph.format.bits <= bits] for same in models.values()]
        if all(held):
            found[int(bits)] = [max(same, key=lambda net: net.graph.format.bits) for same in held]
        elif word_sizes:
            wide = list(models.values())[held.index([])][0]
            raise CnnaError(
                f"word_bits is {bits}, but {wide.name} is in {wide.graph.format}. Leave word_bits "
                "out, or add an export of that model in a narrower format."
            )
    return found
