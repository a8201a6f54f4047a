"""The product of two maps, as in a gate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cnna.graph import Layer, Rescale, Shape, Signature, checks
from cnna.graph.fixed import NO_RESCALE
from cnna.graph.layer import operator
from cnna.graph.pieces import Region, assembled, part_of
from cnna.graph.rounding import least_product_steps, product_rescale
from cnna.graph.scaling import Absorbs
from cnna.graph.stored import RESCALE


@operator
@dataclass(frozen=True, eq=False)
class Product(Layer):
    """The second input is broadcast: along each axis it has the first one's length, or 1.

    To the rescale, the second input is the sum and the first is the residual.
    """

    rescale: Rescale = NO_RESCALE

    kind = "product"
    summary = "a map times another, or times a gate for each channel, pixel, row or column"
    stored: ClassVar = {"rescale": RESCALE}
    is_integer = True

    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return shapes[0]

    @property
    def scale_rule(self) -> Absorbs:
        return Absorbs(
            math.inf, least_steps=lambda steps, _, fmt: least_product_steps(steps[0], steps[1], fmt)
        )

    def ends_for(self, lows: np.ndarray, highs: np.ndarray) -> tuple[float, float]:
        corners = np.outer([lows[0], highs[0]], [lows[1], highs[1]])
        return float(corners.min()), float(corners.max())

    def run_float(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):
            return inputs[0] * inputs[1]

    def quantized(self, tensors: Signature, plain: bool) -> Product:
        first, second = tensors.inputs
        return replace(self, rescale=product_rescale(first, second, tensors.output))

    def check(self, tensors: Signature) -> None:
        shapes, fmt = tensors.input_shapes, tensors.output.format
        checks.require(
            len(shapes) == 2 and all(b in (1, a) for a, b in zip(*shapes, strict=True)),
            f"cannot multiply the shapes {shapes}",
        )
        checks.check_rescale(self.rescale, shapes[0][0], fmt, multiplies=True)
        checks.check_accumulator(1, self.rescale, tensors)

    def run_exact(self, inputs: Sequence[np.ndarray], tensors: Signature) -> np.ndarray:
        def compute(region: Region) -> np.ndarray:
            x = inputs[0][region]
            gate = np.broadcast_to(part_of(inputs[1], region), x.shape)
            y = self.rescale.apply(np.moveaxis(gate, 1, -1), np.moveaxis(x, 1, -1))
            return np.moveaxis(y, -1, 1)

        return assembled(inputs[0].shape, compute, whole=[1])
