"""Show a network's layers, shapes, scales and MACs, and where each layer runs."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from cnna.cli import text
from cnna.network import load
from cnna.report.contents import Contents, LayerFacts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("net", metavar="NET", help="a .cnna file")


def execute(args: argparse.Namespace) -> Contents:
    return Contents(load(args.net))


def render(result: Contents) -> Iterator[str]:
    net, graph = result.network, result.network.graph
    total = ["total", "", "", "", "", f"{result.weights:,}", f"{graph.total_macs:,}"]
    yield from text.table(
        ["layer", "op", "on", "output", ">scale", ">weights", ">MACs"],
        [*map(_row, result.layers), total],
    )
    yield ""
    yield f"Format: {graph.format}"
    if narrow := {it.weight_bits or 16 for it in result.layers} - {16, graph.format.bits}:
        yield f"Narrower weights: {' and '.join(map(str, sorted(narrow)))} bits"
    if any(it.zero_points and any(it.zero_points) for it in result.layers):
        yield "Zero points: yes, which --json lists"
    if wide := [it.name for it in result.layers if it.bits not in (None, graph.format.bits)]:
        yield f"Results of 16 bits: {text.printable(', '.join(wide))}"
    for kind, ports in (("Input", graph.inputs), ("Output", graph.outputs)):
        for port in ports:
            yield f"{kind}: {text.printable(port.name)}, {text.shape(port.shape)}"
    if net.preprocessing:
        yield f"Images: {net.preprocessing}"
    if detector := net.detector:
        classes = detector.classes(graph) - detector.first_class
        yield f"Detector: {detector.kind}, with boxes in {detector.units}; classes: {classes:,}"
    if net.labels:
        yield f"Labels: {len(net.labels):,}, starting with {text.printable(net.labels[0])}"
    if net.provenance.get("timing_only"):
        yield "Fit for timing only: it has random weights, or had no calibration data."


def _row(layer: LayerFacts) -> list[str]:
    scale = "float" if layer.scale is None else f"{layer.scale:.4g}"
    counts = (f"{layer.weights:,}", f"{layer.macs:,}")
    return [layer.name, layer.op, layer.on, text.shape(layer.shape), scale, *counts]
