"""What every operator must provide, and the register of those that do. They live in `cnna.ops`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import ClassVar, Literal, TypeVar

import numpy as np

from cnna.graph.activation import Activation
from cnna.graph.fixed import Format
from cnna.graph.scaling import ScaleRule, copies
from cnna.graph.stored import Form
from cnna.graph.tensor import Shape, Signature
from cnna.graph.window import Pair


@dataclass(frozen=True, eq=False)
class Layer(ABC):
    """One use of an operator. Shapes leave out the sample axis, and arrays have it first.

    `op` says in reports what the layer is to the user: conv, dense, add, softmax and so on.
    An imported layer holds real numbers and gives `run_float`; once `quantized`, it gives
    `run_exact`. The two check each other, so they share no arithmetic.
    """

    name: str
    op: str
    inputs: tuple[str, ...]
    output: str

    kind: ClassVar[str]  # its name in a file
    summary: ClassVar[str]  # what the manual says of it
    stored: ClassVar[Mapping[str, Form]]  # the fields that a file keeps, beside the four above
    # Integer arithmetic on fixed-point maps of (channels, rows, columns), such as a core can do.
    # Whether a core does is the compiler's choice: `run_exact` gives the same on the host.
    is_integer: ClassVar[bool]

    @abstractmethod
    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        """The shape rule."""

    @property
    @abstractmethod
    def scale_rule(self) -> ScaleRule:
        """How scales pass through the layer."""

    @abstractmethod
    def run_float(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """The result in float32."""

    @abstractmethod
    def quantized(self, tensors: Signature, plain: bool) -> Layer:
        """The layer for tensors of these types. If `plain`, its weights have a scale of 1."""

    @abstractmethod
    def check(self, tensors: Signature) -> None:
        """Raise a `checks.Fault` unless every backend can rely on the quantized layer."""

    @abstractmethod
    def run_exact(self, inputs: Sequence[np.ndarray], tensors: Signature) -> np.ndarray:
        """The result that every backend must give, as the output tensor holds it."""

    @property
    def weight_count(self) -> int:
        return self.weights.size if isinstance(self, Weighted) else 0

    # The rest are claims that an operator may make. Without them, it is left as it is.

    @property
    def is_maximum(self) -> bool:
        """Each output is the largest of some inputs, so a rising function may swap with it."""
        return False

    @property
    def is_permutation(self) -> bool:
        """Its output holds its input's values in another order or shape."""
        return False

    @property
    def only_copies(self) -> bool:
        """Each value that it gives is one of its inputs', or is zero."""
        return copies(self.scale_rule)

    @property
    def clamp_ends(self) -> tuple[float, float] | None:
        """The least and the greatest value that it lets through, if it does no more than clamp."""
        return None

    def ends_for(self, lows: np.ndarray, highs: np.ndarray) -> tuple[float, float]:
        """What its output cannot leave, if each input stays within these finite ends."""
        return -self.scale_rule.bound, self.scale_rule.bound

    @property
    def logits(self) -> Logits | None:
        """How it turns logits into the scores of classes, if it does."""
        return None

    @property
    def gives_classes(self) -> bool:
        """Its output numbers a place along an axis of its input. No scale may round that."""
        return False

    def miniature(self, shape: Shape, most_inputs: int, most_outputs: int) -> Miniature | None:
        """The quantized layer cut to a few channels and pixels, for a slow simulator."""
        return None


def may_widen(layer: Layer) -> bool:
    """Whether it has more bits to give than its inputs have, for an output in a wide format."""
    return layer.is_integer and not copies(layer.scale_rule)


@dataclass(frozen=True)
class Miniature:
    """`shape` is that of the layer's first input. Any other input has the shape of its output."""

    layer: Layer
    shape: Shape
    stride: Pair


# A score for each class on its own, as from a sigmoid, or scores that compete, as from a softmax.
Logits = Literal["independent", "competing"]


@dataclass(frozen=True, eq=False)
class Weighted(Layer):
    """A layer that learns: activation(sums + bias), with output channels first in `weights`.

    As imported, `weights` is float32, and `bias` is float64 with one entry for each channel.
    `untrained_norm` says that a batch norm which has seen no data was folded in: training needs it.
    Weights that were quantized elsewhere have `weight_steps`, one for each channel, to keep.
    Quantizing makes the weights int16, and moves the bias and the activation into a rescale.
    The integers fit `weight_bits`, or without them the network's format.
    """

    weights: np.ndarray
    bias: np.ndarray = field(default_factory=lambda: np.zeros(0), kw_only=True)
    activation: Activation = field(default_factory=Activation, kw_only=True)
    untrained_norm: bool = field(default=False, kw_only=True)
    weight_bits: int | None = field(default=None, kw_only=True)
    weight_steps: np.ndarray | None = field(default=None, kw_only=True)

    def weight_range(self, fmt: Format) -> Pair:
        """The least and the greatest integer weight. The format's lowest value is never one."""
        half = 1 << (self.weight_bits or fmt.bits) - 1
        return max(-half, -fmt.highest), half - 1

    @property
    @abstractmethod
    def is_dense(self) -> bool:
        """Whether the model has it as a dense layer."""

    @property
    @abstractmethod
    def is_elementwise(self) -> bool:
        """An add, a scale or an activation, whose gains are no weights of the model."""

    @abstractmethod
    def macs(self, output_shape: Shape) -> int:
        """The model's multiply-accumulates for one sample."""

    @abstractmethod
    def sums(self, x: np.ndarray) -> np.ndarray:
        """The float32 sums of products with the first input."""

    @abstractmethod
    def totals(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """The float32 result before the activation, in an array of its own."""

    @abstractmethod
    def fitted(
        self, tensors: Signature, inputs: Sequence[np.ndarray], totals: np.ndarray
    ) -> Weighted:
        """The float layer whose rounding comes closest to `totals` on these integer inputs."""

    @abstractmethod
    def rescaled(self, inputs: Sequence[np.ndarray], own: np.ndarray) -> Weighted:
        """The layer for inputs, and an output, whose channels are multiplied by these factors."""

    def run_float(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return self.activation.apply(self.totals(inputs))


KINDS: dict[str, type[Layer]] = {}
_Kind = TypeVar("_Kind", bound=type[Layer])


def operator(cls: _Kind) -> _Kind:
    """Register a class of layers. One that lacks a rule is refused."""
    unset = [name for name in ("kind", "summary", "stored", "is_integer") if not hasattr(cls, name)]
    if lacking := [*unset, *sorted(cls.__abstractmethods__)]:
        raise TypeError(f"the operator {cls.__name__} lacks {', '.join(lacking)}")
    if unknown := cls.stored.keys() - {own.name for own in fields(cls)}:
        raise TypeError(f"the operator {cls.__name__} stores {min(unknown)}, which is no field")
    if cls.kind in KINDS:
        raise TypeError(f"the operator {cls.__name__} takes the kind {cls.kind!r} a second time")
    KINDS[cls.kind] = cls
    return cls
