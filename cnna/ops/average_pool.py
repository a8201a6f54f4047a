"""Average pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar

import numpy as np

from cnna.graph import (
    Layer,
    Pads,
    Rescale,
    Shape,
    Signature,
    Window,
    checks,
    limits,
    sliding,
    tap_counts,
)
from cnna.graph.fixed import NO_RESCALE
from cnna.graph.layer import operator
from cnna.graph.patches import Patches
from cnna.graph.rounding import rescale_for
from cnna.graph.scaling import Follows
from cnna.graph.stored import PLAIN, RESCALE, WINDOW


@operator
@dataclass(frozen=True, eq=False)
class AveragePool(Layer):
    """Sums each window, padded with zeros, and divides in the rescale.

    `counted_pads` is the part of the padding that counts towards the divisor. The rescale has
    one entry for each distinct divisor, smallest first. If its channels differ in their scales,
    it has that for each channel, divisor after divisor.
    """

    window: Window
    counted_pads: Pads
    rescale: Rescale = NO_RESCALE

    kind = "average_pool"
    summary = "the mean of each window"
    stored: ClassVar = {"window": WINDOW, "counted_pads": PLAIN, "rescale": RESCALE}
    is_integer = True

    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return (shapes[0][0], *self.window.output_size(*shapes[0][1:]))

    @property
    def scale_rule(self) -> Follows:
        return Follows(copies=False)

    def run_float(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return sliding.averaged(inputs[0], self.window, self.counted_pads)

    def quantized(self, tensors: Signature, plain: bool) -> AveragePool:
        (source,) = tensors.inputs
        units = source.steps / self._divisors(source.shape)[:, None]
        bias = -math.prod(self.window.kernel) * source.zero_points
        return replace(self, rescale=rescale_for(units, tensors.output, bias=bias))

    def entries(self, divisors: np.ndarray, input_shape: Shape) -> np.ndarray:
        """Where the rescale has these divisors, with a last axis for the channels."""
        distinct = self._divisors(input_shape)
        each = len(self.rescale) // len(distinct)
        return np.searchsorted(distinct, divisors)[..., None] * each + np.arange(each)

    def check(self, tensors: Signature) -> None:
        checks.check_one_input(tensors)
        shape, fmt = tensors.inputs[0].shape, tensors.output.format
        checks.check_window(self.name, self.window, shape)
        limits.check_tensor(self.output, self.output_shape([shape]))
        counted, pads = self.counted_pads, self.window.pads
        checks.require(
            checks.integers(counted, 0, 4)
            and all(c <= p for c, p in zip(counted, pads, strict=True)),
            f"counts the padding {counted}, but has {pads}",
        )
        each = max(len(tensors.inputs[0].steps), len(tensors.output.steps))
        checks.check_rescale(self.rescale, len(self._divisors(shape)) * each, fmt)
        checks.check_accumulator(math.prod(self.window.kernel), self.rescale, tensors)

    def run_exact(self, inputs: Sequence[np.ndarray], tensors: Signature) -> np.ndarray:
        (x,) = inputs
        patches = Patches(x, self.window, fill=tensors.inputs[0].zero_points)
        by_row, by_column = tap_counts(self.window, self.counted_pads, *x.shape[2:])
        y, out = patches.new_map(x.shape[1])
        for positions in patches.positions():
            row, column = np.divmod(np.arange(positions.start, positions.stop), len(by_column))
            rescale = self.rescale.take(self.entries(by_row[row] * by_column[column], x.shape[1:]))
            parts = (values.sum(axis=1, dtype=np.int64) for _, values in patches.at(positions))
            out[:, positions] = rescale.apply(reduce(np.add, parts).T)
        return y

    def _divisors(self, input_shape: Shape) -> np.ndarray:
        by_row, by_column = tap_counts(self.window, self.counted_pads, *input_shape[1:])
        return np.unique(np.outer(np.unique(by_row), np.unique(by_column)))
