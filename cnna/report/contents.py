"""What a network holds, before any core is chosen."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cnna.compiler.partition import partition
from cnna.graph import Tensor, Weighted
from cnna.network import Network


@dataclass(frozen=True)
class LayerFacts:
    """`on` is where a core that this cnna builds would run it.

    `scale` is the largest of `scales`, which has one for each channel. A float layer has None.
    `bits` are those of its output, and `weight_bits` those of its weights, if it has any.
    """

    name: str
    op: str
    on: str
    shape: tuple[int, ...]
    scale: float | None
    weights: int
    macs: int
    scales: list[float] | None
    zero_points: list[int] | None
    bits: int | None
    weight_bits: int | None


@dataclass(frozen=True)
class Contents:
    network: Network

    @cached_property
    def layers(self) -> list[LayerFacts]:
        graph = self.network.graph
        placed = partition(graph)
        return [
            LayerFacts(
                name=layer.name,
                op=layer.op,
                on="accelerator" if placed.on_core(layer) else "host",
                shape=graph.tensors[layer.output].shape,
                scale=graph.tensors[layer.output].scale,
                weights=layer.weight_count,
                macs=graph.macs(layer),
                scales=_by_channel(graph.tensors[layer.output], "scales"),
                zero_points=_by_channel(graph.tensors[layer.output], "zero_points"),
                bits=_bits(graph.tensors[layer.output]),
                weight_bits=(
                    layer.weight_bits or graph.format.bits if isinstance(layer, Weighted) else None
                ),
            )
            for layer in graph.layers
        ]

    @property
    def weights(self) -> int:
        return sum(layer.weights for layer in self.layers)

    def as_dict(self) -> dict[str, Any]:
        net, graph = self.network, self.network.graph
        return {
            "format": str(graph.format),
            "inputs": [{"name": port.name, "shape": port.shape} for port in graph.inputs],
            "outputs": [{"name": port.name, "shape": port.shape} for port in graph.outputs],
            "weights": self.weights,
            "macs": graph.total_macs,
            "layers": list(map(asdict, self.layers)),
            "preprocessing": net.preprocessing and asdict(net.preprocessing),
            "detector": net.detector and net.detector.kind,
            "labels": net.labels,
            "provenance": net.provenance,
        }


def _bits(tensor: Tensor) -> int | None:
    return tensor.format.bits if tensor.quantization else None


def _by_channel(tensor: Tensor, field: str) -> Any:
    if tensor.quantization is None:
        return None
    return np.broadcast_to(getattr(tensor.quantization, field), tensor.shape[:1]).tolist()
