"""Walking a TFLite graph: constants are folded, and the other operators go to the builder."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Shape
from cnna.importers import operations as ops
from cnna.importers.builder import Builder, Value
from cnna.importers.from_tflite import arithmetic
from cnna.importers.from_tflite.constants import FOLDS
from cnna.importers.from_tflite.files import File, Operator, damaged
from cnna.importers.from_tflite.node import ARITHMETIC, MOVES, Node
from cnna.importers.from_tflite.tensors import code_of, element_type, rounded, values_of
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

_RECURRENT = (
    "cnna runs no recurrent layers, loops or variables. Convert the convolutional part alone"
)
_WHY_NOT = {
    kind: why
    for why, kinds in {
        _RECURRENT: (
            "LSTM RNN SVDF UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN WHILE "
            "BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN CALL_ONCE VAR_HANDLE "
            "READ_VARIABLE ASSIGN_VARIABLE"
        ),
        GIVES_INDICES: "ARG_MIN TOPK_V2 NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 WHERE UNIQUE",
        THREE_SPATIAL_AXES: "CONV_3D CONV_3D_TRANSPOSE",
        "it decodes and selects boxes. End the model before it, and do that on cnna's outputs": (
            "TFLite_Detection_PostProcess"
        ),
        "it draws random numbers. Make them an input": (
            "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL"
        ),
        "it branches. Convert each branch as a model of its own": "IF",
        "it is compiled for the Edge TPU. Give the file from before that": "edgetpu-custom-op",
    }.items()
    for kind in kinds.split()
}
# The places of the input, the weights and the bias.
_TERMS = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), (0, 1, 2)),
    "TRANSPOSE_CONV": (2, 1, 3),
}
_MOST_BIAS_GAIN = 4  # beyond it, one of the three scales is damaged


class Translator:
    """Describes one model to a builder, as often as asked."""

    def __init__(self, file: File, source: str, batch: int) -> None:
        self._file, self._source, self._batch = file, source, batch
        self._constants: dict[str, np.ndarray] = {}
        self._scales: dict[str, np.ndarray] = {}  # of the constants that are quantized
        self._blocks: dict[str, Sequence[int]] = {}  # as in a node

    def describe(self, builder: Builder, inputs: Mapping[str, Shape]) -> None:
        known: dict[str, Operand] = {}
        for name, shape in inputs.items():
            builder.layer_name = name
            known[name] = self._as_typed(name, builder.input(name, shape))
        if problems := self._walk(builder, known):
            raise refuse(self._source, problems, self._last_known(known))
        for name in self._file.outputs:
            if not isinstance(value := known.get(name), Value):
                raise CnnaError(
                    f"the output {name!r} of {self._source} is empty or does not depend on its "
                    "input. Name the others with --outputs."
                )
            builder.output(name, value)

    def _walk(self, builder: Builder, known: dict[str, Operand]) -> list[tuple[str, str]]:
        """Add what the operators give to `known`. What follows a problem stays unknown."""
        problems, lost = [], set[str]()
        for operator in self._file.operators:
            # The converter joins the names of all that it has fused.
            builder.layer_name = operator.outputs[0].split(";")[0] or operator.outputs[0]
            label = f"{builder.layer_name!r} ({operator.kind})"
            try:
                if not any(operator.kind in table for table in (ARITHMETIC, MOVES, FOLDS)):
                    raise Unsupported(_WHY_NOT.get(operator.kind, NO_SUCH_OPERATOR))
                if not lost.intersection(operator.inputs):
                    known.update(self._translate(operator, builder, known))
            except Unsupported as reason:
                problems.append((label, str(reason)))
            except (*MALFORMED, struct.error) as error:
                if not problems:
                    what = f"operator {label}"
                    raise misfit(self._source, what, error, "convert", self._batch) from None
            lost.update(name for name in operator.outputs if name not in known)
        return problems

    def _last_known(self, known: Mapping[str, Operand]) -> list[str]:
        """The tensors at which the translated part ends; none if an input is among them."""
        lost = [operator for operator in self._file.operators if operator.outputs[0] not in known]
        wanted = [*(name for operator in lost for name in operator.inputs), *self._file.outputs]
        ends = [name for name in dict.fromkeys(wanted) if isinstance(known.get(name), Value)]
        return [] if set(self._file.inputs).intersection(ends) else ends

    def _translate(
        self, operator: Operator, builder: Builder, known: Mapping[str, Operand]
    ) -> dict[str, Operand]:
        inputs = [known[n] if n in known else self._constant(n) for n in operator.inputs]
        kind, first = operator.kind, self._file.tensors[operator.outputs[0]]
        block = next((self._blocks[n] for n in operator.inputs if n in self._blocks), ())
        node = Node(operator, inputs, element_type(first), self._batch, block)
        whole = node.result_type.kind in "iu" and code_of(first) is None
        if kind == "CAST" and (code := code_of(self._file.tensors[operator.inputs[0]])):
            inputs[0] = ops.scale(node.x, 1 / code.scale, code.zero_point)  # the integers
        has_data = any(isinstance(operand, Value) for operand in inputs)
        if kind in MOVES:
            result = MOVES[kind](node)
        elif kind in FOLDS and not has_data:
            with np.errstate(all="ignore"):
                result = np.asarray(FOLDS[kind](node))
                result = result.astype(node.result_type) if whole else result
        elif not has_data:
            raise Unsupported("it reads only constants. Convert the model with it folded")
        elif kind not in ARITHMETIC:
            raise Unsupported("cnna has it only for constants. End the model before it")
        elif whole:
            raise Unsupported(
                "it computes with integers that have no scale. End the model before it"
            )
        else:
            self._settle_bias(operator, inputs)
            scales = [self._scales[name] for name in operator.inputs[:2] if name in self._scales]
            with keeping_steps(builder, scales[0]) if scales else nullcontext():
                result = ARITHMETIC[kind](node)
        if kind in MOVES and operator.inputs[0] in self._scales:  # as after a DEQUANTIZE
            self._scales[operator.outputs[0]] = self._scales[operator.inputs[0]]
        result = arithmetic.fused_activation(node, result)
        if kind == "SPACE_TO_BATCH_ND":
            block = node.integers(1)
        if block and kind != "BATCH_TO_SPACE_ND":
            self._blocks.update(dict.fromkeys(operator.outputs, block))
        results = result if isinstance(result, Sequence) else [result]
        pairs = zip(operator.outputs, results, strict=True)
        return {name: self._as_typed(name, value) for name, value in pairs}

    def _settle_bias(self, operator: Operator, inputs: list[Any]) -> None:
        """An integer bias counts in steps of the input's times the weights', whatever it says."""
        if (places := _TERMS.get(operator.kind)) is None or len(inputs) <= places[2]:
            return
        tensors = [self._file.tensors.get(operator.inputs[place]) for place in places]
        x, weights, own = (tensor and code_of(tensor) for tensor in tensors)
        if x and weights and own and isinstance(bias := inputs[places[2]], np.ndarray):
            with np.errstate(all="ignore"):
                gain = np.where(bias, x.scale * weights.scale.ravel() / own.scale.astype(float), 1)
            if not 1 / _MOST_BIAS_GAIN < gain.min() <= gain.max() < _MOST_BIAS_GAIN:
                raise ValueError("its bias's scale is far from its input's times its weights'")
            inputs[places[2]] = bias * gain

    def _constant(self, name: str) -> np.ndarray | None:
        if name and name not in self._constants:
            tensor = self._file.tensors[name]
            if tensor.isVariable:
                raise Unsupported(_RECURRENT)
            try:
                self._constants[name] = values_of(tensor, self._file.contents.get(name, b""))
            except MALFORMED as error:
                raise damaged(self._source, f"its tensor {name!r}: {error}") from None
            if code := code_of(tensor):
                self._scales[name] = code.scale
        return self._constants.get(name)

    def _as_typed(self, name: str, x: Operand) -> Operand:
        """The values as this tensor holds them."""
        if not x.size:
            return np.zeros(x.shape, np.float32)
        x = x if isinstance(x, Value) else np.asarray(x)
        code = code_of(self._file.tensors[name])
        if code and isinstance(x, np.ndarray):
            self._scales[name] = code.scale
        return rounded(x, code) if code else x
