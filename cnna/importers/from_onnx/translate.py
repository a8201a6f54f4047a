"""Walking an ONNX graph: constants are folded, and the other nodes go to the builder."""

from __future__ import annotations

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cnna.errors import CnnaError
from cnna.graph import Shape, limits
from cnna.importers.batches import unrepeated
from cnna.importers.builder import Builder, Value
from cnna.importers.from_onnx import arithmetic, integers, qlinear, qonnx, shapes
from cnna.importers.from_onnx.ending import reads
from cnna.importers.from_onnx.node import OPERATORS, QUANTIZED_OPERATORS, Node
from cnna.importers.grids import keeping_steps
from cnna.importers.imported import MALFORMED, Unsupported
from cnna.importers.operations import Operand
from cnna.importers.refusals import (
    GIVES_INDICES,
    NO_SUCH_OPERATOR,
    THREE_SPATIAL_AXES,
    misfit,
    refuse,
)

STANDARD_DOMAINS = ("", "ai.onnx")
_QUANTIZED_DOMAINS = (*STANDARD_DOMAINS, qlinear.DOMAIN, *qonnx.DOMAINS)
_DYNAMIC = (
    "it finds its scale while it runs. Quantize the model statically, or export its float original"
)
_RECURRENT = "cnna runs no recurrent layers or loops. Export the convolutional part alone"
_RANDOM = "it draws random numbers. Call model.eval() before exporting, or make them an input"
_DRAWING = (
    "RandomNormal",
    "RandomUniform",
    "RandomNormalLike",
    "RandomUniformLike",
    "Bernoulli",
    "Multinomial",
)
_WHY_NOT = {
    **dict.fromkeys(_DRAWING, _RANDOM),
    **dict.fromkeys(("LSTM", "GRU", "RNN", "Loop", "Scan"), _RECURRENT),
    **dict.fromkeys(("ArgMin", "TopK", "NonMaxSuppression", "NonZero"), GIVES_INDICES),
    **dict.fromkeys(("DynamicQuantizeLinear", "DynamicQuantizeMatMul"), _DYNAMIC),
    "FloatQuant": integers.SMALL_FLOATS,
    "If": "it branches on the data. Export each branch as a model of its own",
}

# After a problem, these most likely work on shapes, which would have folded.
_ON_SHAPES_ONLY = ("ConstantOfShape", "Equal", "Range", "Floor", "Ceil", "Mod", "ReduceProd", "If")
_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear", "Quant", "IntQuant", "BipolarQuant")
_MOST_TRIPS = 16  # of a loop that is folded
_PAIRING = ("Add", "Sub", "Mul", "Div", "Max", "Min", "Where", "Concat")
_RESULT_SIZES: dict[str, Any] = {
    "ConstantOfShape": lambda shape: math.prod(shape.tolist()),
    "Expand": lambda x, shape: math.prod(np.broadcast_shapes(x.shape, tuple(shape))),
    "Tile": lambda x, repeats: x.size * math.prod(repeats.tolist()),
    "Range": lambda start, end, step: int((end.item() - start.item()) / step.item()),
}


class Translator:
    """Describes one model to a builder, as often as asked.

    `codes` says what the integers of its inputs and outputs stand for, where they are quantized.
    """

    def __init__(self, model: onnx.ModelProto, source: str, opset: int, batch: int) -> None:
        self._source, self._opset, self._batch = source, opset, batch
        self._graph = model.graph
        self._constants = self._initializers(model.graph)
        self._scales: dict[str, np.ndarray] = {}  # of the constants that were dequantized
        self.codes: dict[str, integers.Code] = {}

    def describe(self, builder: Builder, inputs: Mapping[str, Shape]) -> None:
        values = {name: builder.input(name, shape) for name, shape in inputs.items()}
        for name in values.keys() & self.codes.keys():
            values[name] = integers.coded(values[name], self.codes[name])
        for name, value in self.outputs(builder, values).items():
            if isinstance(value, integers.Coded):
                builder.layer_name, self.codes[name] = value.origin, value.code
                value = self._real_output(name, value)
            if not isinstance(value, Value):
                raise CnnaError(
                    f"the output {name!r} of {self._source} is empty or does not depend on its "
                    "input. Remove that output."
                )
            builder.output(name, value)

    def outputs(self, builder: Builder, inputs: Mapping[str, Value]) -> dict[str, Operand]:
        known: dict[str, Operand] = {**self._constants, **inputs}
        problems: list[tuple[str, str]] = []
        self._walk(self._graph, builder, known, problems)
        if problems:
            raise refuse(self._source, problems, self._last_known(known, inputs))
        return {output.name: known[output.name] for output in self._graph.output}

    def _real_output(self, name: str, value: integers.Coded) -> Value:
        try:
            return integers.real(value)
        except (Unsupported, ValueError) as reason:
            raise refuse(self._source, [(repr(name), str(reason))]) from None

    def _last_known(self, known: Mapping[str, Operand], inputs: Mapping[str, Value]) -> list[str]:
        """The tensors at which the translated part ends; none if an input is among them."""
        nodes = self._needed_in_order(self._graph, [*self._constants, *inputs])
        lost = [node for node in nodes if not known.keys() & node.output]
        wanted = [name for node in lost for name in reads(node)]
        wanted += [output.name for output in self._graph.output]
        ends = [name for name in dict.fromkeys(wanted) if isinstance(known.get(name), Value)]
        return [] if inputs.keys() & ends else ends

    def _walk(
        self,
        graph: onnx.GraphProto,
        builder: Builder,
        known: dict[str, Operand],
        problems: list[tuple[str, str]],
    ) -> None:
        """Add what the nodes give to `known`. What follows a problem stays unknown."""
        nodes = self._needed_in_order(graph, known)
        read = {name for node in nodes for name in reads(node)} | {o.name for o in graph.output}
        for node in nodes:
            builder.layer_name = _layer_name(node)
            label = f"{builder.layer_name!r} ({node.op_type})"
            try:
                inputs = [known.get(name) for name in node.input]
                if node.op_type == "If" and isinstance(inputs[0], np.ndarray):
                    branch = _attributes(node)["then_branch" if inputs[0] else "else_branch"]
                    known.update(self._initializers(branch))
                    self._walk(branch, builder, known, problems)
                    pairs = zip(node.output, branch.output, strict=True)
                    known.update({name: known[o.name] for name, o in pairs if o.name in known})
                elif node.op_type == "Loop" and _is_short_and_constant(node, known):
                    known.update(self._fold_loop(node, known))
                elif all(name in known for name in node.input if name):
                    known.update(self._translate(node, inputs, read))
                elif node.op_type not in _ON_SHAPES_ONLY:
                    _check_kind(node, _attributes(node))
            except Unsupported as reason:
                problems.append((label, str(reason)))
            except MALFORMED as error:
                if not problems:
                    what = f"node {label}"
                    raise misfit(self._source, what, error, "export", self._batch) from None

    def _translate(
        self, node: onnx.NodeProto, inputs: list[Operand | None], read: set[str]
    ) -> dict[str, Operand]:
        values = [operand for operand in inputs if isinstance(operand, Value)]
        scales = next((self._scales[name] for name in node.input[:2] if name in self._scales), None)
        if not values and node.op_type not in _QUANTIZERS:
            if scales is not None:  # a Transpose, most likely
                self._scales[node.output[0]] = scales
            return self._fold(node, inputs)
        attributes = _attributes(node)
        _check_kind(node, attributes)
        if self._batch > 1 and node.op_type in _PAIRING and attributes.get("axis") != 0:
            inputs = [x if x is None else unrepeated(x, values[0], self._batch) for x in inputs]
        described = Node(
            node.op_type, inputs, attributes, len(node.output), self._opset, self._batch
        )
        # An empty zero point would kill the process, in onnxruntime.
        if node.op_type.startswith("QLinear") and not all(x.size for x in described.operands):
            raise ValueError("one of them is empty")
        translation = QUANTIZED_OPERATORS.get(node.op_type) or OPERATORS[node.op_type]
        if node.op_type in OPERATORS and any(isinstance(x, integers.Coded) for x in values):
            translation = integers.on_integers
        if not values:
            self._scales[node.output[0]] = described.constant(1)
        with (
            nullcontext()
            if scales is None or not values
            else keeping_steps(values[0].builder, scales)
        ):
            result = translation(described)
        results = result if isinstance(result, Sequence) else [result]
        if read.intersection(filter(None, node.output[len(results) :])):
            raise Unsupported("its indices, mask or statistics are used. Use only its first output")
        return {name: _as_operand(value) for name, value in zip(node.output, results, strict=False)}

    def _fold_loop(self, node: onnx.NodeProto, known: Mapping[str, Any]) -> dict[str, Operand]:
        """PyTorch writes one to find the places of a view, if the example's channels lay last."""
        outer = {name: known[name] for name in reads(node) if name}
        loop = onnx.NodeProto()
        loop.CopyFrom(node)
        if not loop.input[1]:  # onnx's evaluator takes a missing condition for a false one
            loop.input[1] = f"{node.output[0]}.condition"
            outer[loop.input[1]] = np.array(True)
        # A folded sequence is an array by now.
        for name, carried in zip(loop.input, _attributes(node)["body"].input, strict=True):
            if carried.type.HasField("sequence_type"):
                outer[name] = list(outer[name])
        return self._evaluate(loop, outer)

    def _fold(self, node: onnx.NodeProto, inputs: list[Any]) -> dict[str, Operand]:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            return {node.output[0]: _widened(numpy_helper.to_array(node.attribute[0].t))}
        if node.op_type in _DRAWING or node.op_type == "Loop":
            raise Unsupported(_WHY_NOT[node.op_type])
        if node.op_type in _RESULT_SIZES:
            limits.check_weight_count(_RESULT_SIZES[node.op_type](*inputs))
        pairs = zip(node.input, inputs, strict=True)
        return self._evaluate(node, {name: array for name, array in pairs if name})

    def _evaluate(self, node: onnx.NodeProto, feeds: dict[str, Any]) -> dict[str, Operand]:
        from onnx.reference import ReferenceEvaluator  # slow to import, and often not needed

        given, wanted = [
            [helper.make_empty_tensor_value_info(name) for name in names if name]
            for names in (feeds, node.output)
        ]
        graph = helper.make_graph([node], "constant", given, wanted)
        try:
            results = ReferenceEvaluator(graph, opsets={"": self._opset}).run(None, feeds)
        except (NotImplementedError, RuntimeError):
            raise Unsupported(NO_SUCH_OPERATOR) from None
        names = filter(None, node.output)
        return {name: _widened(array) for name, array in zip(names, results, strict=False)}

    def _initializers(self, graph: onnx.GraphProto) -> dict[str, np.ndarray]:
        arrays = {}
        for tensor in graph.initializer:
            limits.check_weight_count(math.prod(tensor.dims))
            try:
                arrays[tensor.name] = _widened(numpy_helper.to_array(tensor))
            except MALFORMED as error:
                raise damaged(self._source, f"its tensor {tensor.name!r}: {error}") from None
        return arrays

    def _needed_in_order(self, graph: onnx.GraphProto, known: Iterable[str]) -> list[Any]:
        """The nodes that the outputs depend on, each after its sources and else in file order."""
        given = {*known, ""}
        writer = {name: i for i, node in enumerate(graph.node) for name in node.output if name}
        waiting: dict[int, set[int]] = {}
        readers = defaultdict(list)
        names = [output.name for output in graph.output]
        while names:
            name = names.pop()
            if name in given or writer.get(name) in waiting:
                continue
            if name not in writer:
                if graph is self._graph:
                    raise damaged(self._source, f"nothing in it gives the tensor {name!r}")
                continue
            sources = list(reads(graph.node[writer[name]]))
            waiting[writer[name]] = {writer[source] for source in sources if source in writer}
            for source in waiting[writer[name]]:
                readers[source].append(writer[name])
            names += sources
        ready, order = sorted(i for i, sources in waiting.items() if not sources), []
        while ready:
            order.append(heapq.heappop(ready))
            for reader in readers[order[-1]]:
                waiting[reader].remove(order[-1])
                if not waiting[reader]:
                    heapq.heappush(ready, reader)
        if len(order) < len(waiting):
            raise damaged(self._source, "its nodes form a cycle")
        return [graph.node[i] for i in order]


def damaged(source: str, why: str) -> CnnaError:
    return CnnaError(
        f"{source} is damaged or is not an ONNX model ({why}). Export or download it again."
    )


def _as_operand(result: Operand) -> Operand:
    """What is empty is a constant. NumPy gives a scalar for arithmetic on an array with no axes."""
    if not result.size:
        return np.zeros(result.shape, np.float32)
    return result if isinstance(result, Value) else np.asarray(result)


def _is_short_and_constant(loop: onnx.NodeProto, known: Mapping[str, Any]) -> bool:
    constant = all(isinstance(known.get(name), np.ndarray) for name in reads(loop) if name)
    return constant and bool(loop.input[0]) and bool(known[loop.input[0]] <= _MOST_TRIPS)


def _layer_name(node: onnx.NodeProto) -> str:
    """PyTorch's exporter only numbers its nodes, but tells the modules that they come from."""
    notes = {item.key: item.value for item in getattr(node, "metadata_props", ())}
    scopes = re.findall("'([^']*)'", str(notes.get("pkg.torch.onnx.name_scopes", "")))
    if not scopes:
        return node.name or node.output[0]
    weights = [name.removesuffix(".weight") for name in node.input if str(name).endswith(".weight")]
    return weights[0] if weights else ".".join(filter(None, scopes[-2:])) or node.output[0]


def _check_kind(node: onnx.NodeProto, attributes: Mapping[str, Any]) -> None:
    """Raise what can be told without the node's inputs, so that one message can list it all."""
    op = node.op_type
    if op in _WHY_NOT:
        raise Unsupported(_WHY_NOT[op])
    if node.domain not in (_QUANTIZED_DOMAINS if op in QUANTIZED_OPERATORS else STANDARD_DOMAINS):
        raise Unsupported(f"it belongs to {node.domain}. Export with standard ONNX operators only")
    if op not in OPERATORS and op not in QUANTIZED_OPERATORS:
        raise Unsupported(NO_SUCH_OPERATOR)
    rank = len(attributes.get("kernel_shape", ()))
    if rank > 2 and not (rank == 3 and op.endswith("Pool") and arithmetic.idle_axes(attributes)):
        raise Unsupported(THREE_SPATIAL_AXES)
    if attributes.get("training_mode") or (op == "BatchNormalization" and any(node.output[1:])):
        raise Unsupported(shapes.TRAINING_MODE)
    if op in ("Resize", "Upsample") and attributes.get("mode") == "cubic":
        raise Unsupported("cnna has no cubic resize. Use nearest or linear")


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    values = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    texts = {k: v.decode(errors="replace") for k, v in values.items() if isinstance(v, bytes)}
    return {**values, **texts}


def _widened(array: Any) -> np.ndarray:
    array = np.asarray(array)
    return array.astype(np.float32, copy=False) if "float" in array.dtype.name else array
