"""Linear resizing along rows or along columns. Bilinear resizing is one layer for each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cnna.graph import Layer, Rescale, Shape, Signature, checks, limits
from cnna.graph.fixed import NO_RESCALE
from cnna.graph.layer import operator
from cnna.graph.pieces import Region, assembled
from cnna.graph.rounding import rescale_for
from cnna.graph.scaling import Follows
from cnna.graph.stored import ARRAY, PLAIN, RESCALE

MOST_TAPS = 4


@operator
@dataclass(frozen=True, eq=False)
class Interpolate(Layer):
    """Along rows (`axis` 0) or columns (1), output n is the sum of taps[n, t] * x[starts[n] + t].

    As imported, each output's `taps` are float32 and add up to 1. Quantized, they are int16.
    """

    axis: int
    starts: np.ndarray
    taps: np.ndarray
    rescale: Rescale = NO_RESCALE

    kind = "interpolate"
    summary = "linear resizing along rows or along columns"
    stored: ClassVar = {"axis": PLAIN, "starts": ARRAY, "taps": ARRAY, "rescale": RESCALE}
    is_integer = True

    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        shape = list(shapes[0])
        shape[self.axis + 1] = len(self.starts)
        return tuple(shape)

    @property
    def scale_rule(self) -> Follows:
        return Follows(copies=False)

    def run_float(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        x = np.moveaxis(inputs[0], self.axis + 2, -1)
        y = np.zeros((*x.shape[:-1], len(self.starts)), np.float32)
        for tap, weights in enumerate(self.taps.T):
            y += x[..., self.starts + tap] * weights
        return np.ascontiguousarray(np.moveaxis(y, -1, self.axis + 2))

    def quantized(self, tensors: Signature, plain: bool) -> Interpolate:
        """Rounding the running sums keeps each output's taps at a sum of exactly 1."""
        (source,), one = tensors.inputs, 1 << tensors.format.word_bits - 2
        running = np.floor(np.cumsum(self.taps, axis=1, dtype=np.float64) * one + 0.5)
        bias = -one * source.zero_points
        rescale = rescale_for(source.channel_steps / one, tensors.output, bias=bias)
        return replace(self, taps=np.diff(running, prepend=0).astype(np.int16), rescale=rescale)

    def check(self, tensors: Signature) -> None:
        checks.check_one_input(tensors)
        shape, fmt = tensors.inputs[0].shape, tensors.output.format
        starts, taps = self.starts, self.taps
        checks.require(checks.integers([self.axis], 0) and self.axis < 2, "needs the axis 0 or 1")
        most = (1 << tensors.format.word_bits - 1) - 1
        checks.require(
            taps.dtype == np.int16
            and taps.ndim == 2
            and taps.shape[1] <= MOST_TAPS
            and checks.within(taps, -most, most),
            f"needs up to {MOST_TAPS} int16 taps within +-{most} for each output",
        )
        checks.require(
            starts.dtype.kind == "i"
            and starts.shape == taps.shape[:1]
            and checks.within(starts, 0, shape[self.axis + 1] - taps.shape[1]),
            "has taps outside its input",
        )
        limits.check_tensor(self.output, self.output_shape([shape]))
        checks.check_rescale(self.rescale, shape[0], fmt)
        checks.check_accumulator(MOST_TAPS * most, self.rescale, tensors)

    def run_exact(self, inputs: Sequence[np.ndarray], tensors: Signature) -> np.ndarray:
        axis = self.axis + 2

        def compute(region: Region) -> np.ndarray:
            outputs, x = region[axis], inputs[0][(*region[:axis], slice(None), *region[axis + 1 :])]
            places = self.starts[outputs, None] + np.arange(self.taps.shape[1])
            picked = np.moveaxis(x, axis, -1)[..., places]
            sums = np.einsum("scpot,ot->spoc", picked, self.taps[outputs], dtype=np.int64)
            return np.moveaxis(self.rescale.apply(sums), (3, 2), (1, axis))

        return assembled((len(inputs[0]), *tensors.output.shape), compute, MOST_TAPS, whole=[1])
