"""Stage 1: which layers run in the core, and why the others do not."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cnna.compiler.lowering import Lowering, lowering_of
from cnna.graph import Graph, Layer
from cnna.hardware.capabilities import LATEST, Capabilities, in_words


@dataclass(frozen=True)
class InCore:
    layer: Layer
    lowering: Lowering[Any] = field(repr=False)


@dataclass(frozen=True)
class OnHost:
    """`lacking` is what a core would need to take the layer, where one could."""

    layer: Layer
    reason: str
    lacking: Capabilities = frozenset()


@dataclass(frozen=True)
class Partition:
    """A place for each layer, in the graph's order, on a core with these `capabilities`."""

    placements: tuple[InCore | OnHost, ...]
    capabilities: Capabilities

    @cached_property
    def on_host(self) -> dict[Layer, OnHost]:
        return {each.layer: each for each in self.placements if isinstance(each, OnHost)}

    def on_core(self, layer: Layer) -> bool:
        return layer not in self.on_host


def partition(graph: Graph, capabilities: Capabilities = LATEST) -> Partition:
    placements = tuple(_place(layer, graph, capabilities) for layer in graph.layers)
    return Partition(placements, capabilities)


def _place(layer: Layer, graph: Graph, capabilities: Capabilities) -> InCore | OnHost:
    if not layer.is_integer:
        return OnHost(layer, "it works in floating point")
    lowering = lowering_of(layer, graph)
    if lowering is None:
        return OnHost(layer, "no core has instructions for it")
    if lacking := frozenset(lowering.needs() - capabilities):
        return OnHost(layer, f"this core lacks {in_words(lacking)}", lacking)
    return InCore(layer, lowering)
