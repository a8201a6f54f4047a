"""Weights that are narrower than the network's format."""

from __future__ import annotations

from dataclasses import replace

from cnna.errors import CnnaError
from cnna.graph import Format, Graph, Layer, Weighted, checks


def check_widths(fmt: Format, weight_bits: int | None, dense_bits: int | None) -> None:
    for flag, bits in (("--weight-bits", weight_bits), ("--dense-bits", dense_bits)):
        if bits is not None and not (checks.integers([bits], 2) and bits <= fmt.bits):
            raise CnnaError(
                f"{flag} is {bits!r}, but weights in {fmt} can have 2 to {fmt.bits} bits. "
                "The core packs weights of 8 and of 4 bits."
            )


def narrowed(graph: Graph, weight_bits: int | None, dense_bits: int | None) -> Graph:
    """The gains of adds, scales and activations are no weights of the model, and stay whole."""

    def narrow(layer: Layer) -> Layer:
        if not (isinstance(layer, Weighted) and graph.macs(layer)):
            return layer
        bits = dense_bits if dense_bits and layer.is_dense else weight_bits
        return replace(layer, weight_bits=int(bits)) if bits else layer

    return replace(graph, layers=tuple(map(narrow, graph.layers)))
