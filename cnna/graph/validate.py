"""What a graph must satisfy, so that the reference, the compiler and the cores can rely on it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from cnna.errors import CnnaError
from cnna.graph import limits
from cnna.graph.checks import Fault, integers, require
from cnna.graph.fixed import Format
from cnna.graph.graph import Graph, Port
from cnna.graph.layer import KINDS, Layer, may_widen
from cnna.graph.tensor import Tensor


def validate(graph: Graph) -> None:
    """Raise a CnnaError that names the first fault, if the graph has one."""
    if graph.quantized_to is None:
        raise _invalid("it is not quantized")
    for name, tensor in graph.tensors.items():
        _check_tensor(name, tensor, graph.format)
    limits.check_weight_count(sum(layer.weight_count for layer in graph.layers))
    _check_ports(graph, graph.inputs, "input")
    _check_ports(graph, graph.outputs, "output")
    written = {port.tensor for port in graph.inputs}
    if len(written) < len(graph.inputs):
        raise _invalid("two inputs write the same tensor")
    if len({port.name for port in graph.inputs}) < len(graph.inputs):
        raise _invalid("two inputs have the same name")
    for layer in graph.layers:
        try:
            _check_layer(graph, layer, written)
        except Fault as fault:
            raise _invalid(f"layer {layer.name!r} {fault}") from None
        written.add(layer.output)
    if unwritten := graph.tensors.keys() - written:
        raise _invalid(f"nothing writes tensor {min(unwritten)!r}")


def _invalid(fault: str) -> CnnaError:
    return CnnaError(f"the network is not valid: {fault}. Export it again from its source model.")


def _check_tensor(name: str, tensor: Tensor, fmt: Format) -> None:
    if not integers(tensor.shape, 1):
        raise _invalid(f"tensor {name!r} has the shape {tensor.shape}")
    if (quantization := tensor.quantization) is not None:
        scales, zero_points = quantization.scales, quantization.zero_points
        for kind, entries in (("scale", scales), ("zero point", zero_points)):
            if len(entries) not in (1, tensor.shape[0] if tensor.shape else 1):
                raise _invalid(f"tensor {name!r} needs one {kind}, or one for each channel")
        for scale in scales:
            if not 0 < scale < math.inf:
                raise _invalid(f"tensor {name!r} has the scale {scale}")
        if quantization.format not in (fmt, fmt.wide if fmt.word_bits == 8 else fmt):
            raise _invalid(f"tensor {name!r} needs the format {fmt}")
        low, high = quantization.format.zero_point_range
        if not integers(zero_points, low) or max(zero_points) > high:
            raise _invalid(f"tensor {name!r} needs zero points from {low} to {high}")
    limits.check_tensor(name, tensor.shape)


def _check_ports(graph: Graph, ports: Sequence[Port], kind: str) -> None:
    if not ports:
        raise _invalid(f"it has no {kind}")
    for port in ports:
        if not isinstance(port.name, str):
            raise _invalid(f"an {kind} has a name that is not text")
        if port.tensor not in graph.tensors:
            raise _invalid(f"{kind} {port.name!r} names the unknown tensor {port.tensor!r}")
        shape = graph.tensors[port.tensor].shape
        if not integers(port.shape, 1) or math.prod(port.shape) != math.prod(shape):
            raise _invalid(f"{kind} {port.name!r} has the shape {port.shape}, its tensor {shape}")
        if not integers(port.axes, 0) or sorted(port.axes) != list(range(len(port.shape))):
            raise _invalid(f"{kind} {port.name!r} has the axes {port.axes} for {port.shape}")


def _check_layer(graph: Graph, layer: Layer, written: set[str]) -> None:
    require(
        isinstance(layer.name, str) and isinstance(layer.op, str), "has a name that is not text"
    )
    require(type(layer) in KINDS.values(), "is of no known kind")
    require(layer.inputs, "has no input")
    for name in layer.inputs:
        require(name in written, f"reads tensor {name!r} before it is written")
    require(layer.output in graph.tensors, f"writes the unknown tensor {layer.output!r}")
    require(layer.output not in written, f"writes tensor {layer.output!r} a second time")
    for name in (*layer.inputs, layer.output) if layer.is_integer else ():
        require(
            graph.tensors[name].quantization and len(graph.shape(name)) == 3,
            f"needs tensor {name!r} in fixed point as (channels, rows, columns)",
        )
    tensors = graph.signature(layer)
    if layer.is_integer:
        same = all(tensor.format == graph.format for tensor in tensors.inputs)
        require(same, f"needs its inputs in {graph.format}")
    layer.check(tensors)
    if tensors.output.quantization and tensors.output.format != graph.format:
        require(may_widen(layer), f"needs its output in {graph.format}")
    made, declared = layer.output_shape(tensors.input_shapes), tensors.output.shape
    require(made == declared, f"makes the shape {made}, but its output has {declared}")
