"""The layer that applies a host operator, and the register of those operators.

Each is a NumPy function on float32 arrays with a leading sample axis. Axes in attributes count from
the first axis after the samples. A constant named "0", "1" and so on is the operand at that place,
the same for every sample; the inputs fill the other places.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Layer, Shape, Signature
from cnna.graph.layer import Logits, operator
from cnna.graph.pieces import Region, assembled, part_of
from cnna.graph.scaling import Real
from cnna.graph.stored import NAMED_ARRAYS, PLAIN

Array = np.ndarray
Compute = Callable[..., Array]
# From a layer's attributes, the axes of a sample that the operator must see whole.
Span = Callable[[Mapping[str, Any]], Iterable[int]]
_MOST_AXES = 64


def each_value(attributes: Mapping[str, Any]) -> Iterable[int]:
    return ()


def along(attributes: Mapping[str, Any]) -> Iterable[int]:
    return attributes["axes"]


def everything(attributes: Mapping[str, Any]) -> Iterable[int]:
    return range(_MOST_AXES)


@dataclass(frozen=True, kw_only=True)
class Function:
    """A host operator's rules. Its shape rule is what `compute` makes of no samples.

    `bound` is the largest magnitude that it can give, which no scale need exceed. One that `moves`
    only picks values of its one input, so it can do that before they are converted.
    """

    compute: Compute
    summary: str
    span: Span
    bound: float
    moves: bool = False
    permutes: bool = False
    logits: Logits | None = None
    gives_classes: bool = False


OPS: dict[str, Function] = {}


def function(*names: str, **rules: Any) -> Callable[[Compute], Compute]:
    """Register a host operator with the `rules` of a `Function`. One that lacks a rule is refused.

    Several names share a function, so that a report can call a layer what its user calls it.
    """

    def register(compute: Compute) -> Compute:
        if taken := OPS.keys() & names:
            raise TypeError(f"the host operator {min(taken)} is registered a second time")
        OPS.update(dict.fromkeys(names, Function(compute=compute, **rules)))
        return compute

    return register


@operator
@dataclass(frozen=True, eq=False)
class Host(Layer):
    """Applies `op` to real values. The result is quantized if its tensor is, with NaN as 0."""

    attributes: dict[str, Any] = field(default_factory=dict)
    constants: dict[str, np.ndarray] = field(default_factory=dict)

    kind = "host"
    summary = "an operator in float32"
    stored: ClassVar = {"attributes": PLAIN, "constants": NAMED_ARRAYS}
    is_integer = False

    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return output_shape(self.op, shapes, self.attributes, self.constants)

    @property
    def scale_rule(self) -> Real:
        return Real(OPS[self.op].bound)

    @property
    def only_copies(self) -> bool:
        if self.op == "resize":
            return all(taps.shape[1] == 1 for taps in self.constants.values())
        if self.op in ("pad", "concat"):
            return not any(array.any() for array in self.constants.values())
        return OPS[self.op].moves or self.op in ("split", "maxpool", "reduce_max", "reduce_min")

    @property
    def clamp_ends(self) -> tuple[float, float] | None:
        terms = self.constants
        if self.op != "activation" or len(self.inputs) > 1 or "slope" in terms:
            return None
        plain = np.all(terms.get("gain", 1) == 1) and not np.any(terms.get("bias", 0))
        ends = self.attributes.get("low", -np.inf), self.attributes.get("high", np.inf)
        return ends if plain else None

    @property
    def is_permutation(self) -> bool:
        return OPS[self.op].permutes

    @property
    def logits(self) -> Logits | None:
        return OPS[self.op].logits

    @property
    def gives_classes(self) -> bool:
        return OPS[self.op].gives_classes

    def run_float(self, inputs: Sequence[Array]) -> Array:
        shape = self.output_shape([x.shape[1:] for x in inputs])
        return self._in_pieces(inputs, shape, self._apply)

    def quantized(self, tensors: Signature, plain: bool) -> Host:
        return self

    def check(self, tensors: Signature) -> None:
        try:
            self.output_shape(tensors.input_shapes)
        except CnnaError as error:
            raise CnnaError(f"layer {self.name!r}: {error}") from None

    def run_exact(self, inputs: Sequence[Array], tensors: Signature) -> Array:
        def stored(result: Array, region: Region) -> Array:
            if tensors.output.quantization is not None:
                # Rounding can push a square root's operand below zero, and NaN has no integer.
                result = np.nan_to_num(result)
            return tensors.output.stored(result, region)

        def compute(parts: Sequence[Array], region: Region) -> Array:
            # NumPy's order of summation follows the memory layout, which differs between backends.
            pairs = zip(tensors.inputs, parts, strict=True)
            real = [np.ascontiguousarray(tensor.real(x, region)) for tensor, x in pairs]
            return stored(self._apply(real, region), region)

        if OPS[self.op].moves:
            source = tensors.inputs[0]
            move = partial(OPS[self.op].compute, **self.attributes, **self.constants)
            if source.quantization and len(source.steps) > 1:  # a value must not leave its scale
                return tensors.output.stored(move(source.real(inputs[0])))
            moved = move(inputs[0])
            return assembled(moved.shape, lambda at: stored(source.real(moved[at]), at))
        return self._in_pieces(inputs, tensors.output.shape, compute)

    def _in_pieces(
        self, inputs: Sequence[Array], shape: Shape, compute: Callable[[list[Array], Region], Array]
    ) -> Array:
        shape = (len(inputs[0]), *shape)
        whole = {axis + 1 for axis in OPS[self.op].span(self.attributes)}
        cost = max(max(math.prod(x.shape[1:]) for x in inputs) // math.prod(shape[1:]), 1)

        def piece(at: Region) -> Array:
            # A move may change the rank, so only the samples are sure to line up.
            return compute([_part(x[at[0]], at[1:]) for x in inputs], at)

        return assembled(shape, piece, cost, whole)

    def _apply(self, inputs: Sequence[Array], region: Region) -> Array:
        """Operands are cut to the region, and so is any constant that meets values one by one."""
        by_value = OPS[self.op].span is each_value
        constants = {
            key: _part(array, region[1:]) if by_value or key.isdigit() else array
            for key, array in self.constants.items()
        }
        return run(self.op, inputs, self.attributes, constants)


def _part(array: Array, region: Region) -> Array:
    return part_of(array, (slice(None),) * (array.ndim - len(region)) + region)


def run(
    op: str,
    inputs: Sequence[Array],
    attributes: Mapping[str, Any],
    constants: Mapping[str, Array],
) -> Array:
    """Apply one operator to a batch."""
    operands = list(inputs)
    for place in sorted(filter(str.isdigit, constants), key=int):
        constant = constants[place]
        operands.insert(int(place), np.broadcast_to(constant, (len(inputs[0]), *constant.shape)))
    named = {key: value for key, value in constants.items() if not key.isdigit()}
    with np.errstate(all="ignore"):
        return np.asarray(OPS[op].compute(*operands, **attributes, **named), dtype=np.float32)


def output_shape(
    op: str,
    input_shapes: Sequence[Sequence[int]],
    attributes: Mapping[str, Any],
    constants: Mapping[str, Array],
) -> tuple[int, ...]:
    """The shape of one sample's result. Raises CnnaError if the arguments do not fit together."""
    if op not in OPS:
        raise CnnaError(f"this version of cnna has no host operator {op!r}. Update cnna.")
    try:
        no_samples = [np.empty((0, *shape), np.float32) for shape in input_shapes]
        result = run(op, no_samples, attributes, constants)
        if len(result):
            raise ValueError("it mixes samples")
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise CnnaError(f"the host operator {op} does not fit its arguments: {error}") from None
    return result.shape[1:]


def sample_axes(x: Array, axes: Sequence[int]) -> tuple[int, ...]:
    """The axes of a batch for these axes of a sample."""
    if not all(0 <= axis < x.ndim - 1 for axis in axes):
        raise ValueError(f"axes {list(axes)} lie outside the shape {x.shape[1:]}")
    return tuple(axis + 1 for axis in axes)
