"""What a quantized model says of its maps and weights, for any importer.

A map that the model rounds becomes a clamp whose output has a `Grid`. The clamp fuses into the
layer before it as any other does, and nothing fuses across the grid.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from cnna.graph import Layer, Weighted, blocks
from cnna.graph.grid import Grid
from cnna.graph.pieces import how_many
from cnna.importers import operations as ops
from cnna.importers.builder import Builder, Value
from cnna.importers.imported import Unsupported

MOST_BITS = 16
MAX_SCALE = 2.0**40  # far beyond any model's, while products of two still fit float32
_OFF_STEP = 0.02  # what float32 may leave of a 16-bit weight that lies on a step


@dataclass(frozen=True, eq=False)
class Code:
    """The integer n, from `low` to `high`, stands for (n - zero_point) * scale."""

    scale: np.ndarray
    zero_point: np.ndarray
    low: int
    high: int

    def integers(self, real: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.clip(np.rint(real / self.scale) + self.zero_point, self.low, self.high)

    def real(self, integers: np.ndarray) -> np.ndarray:
        return (integers.astype(np.float32) - self.zero_point.astype(np.float32)) * self.scale


def rounded(x: Value, steps: np.ndarray, zero_points: np.ndarray, low: int, high: int) -> Value:
    """x on a grid. `steps` and `zero_points` broadcast to it."""
    if not np.all((steps > 0) & np.isfinite(steps)):
        raise ValueError("its scale is not a positive number")
    if high - low >= 1 << MOST_BITS:
        raise Unsupported(too_wide("map", (high - low).bit_length()))
    x, grid = _with_grid(x, steps.astype(np.float64), zero_points.astype(np.int64), low, high)
    builder = x.builder
    if lies_on(grid, x.tensor, builder.grids, builder.producers):
        return x
    for name in builder.roundings[x.tensor]:  # each reader may have a quantizer of its own
        if (known := builder.grids[name]).holds(grid) and grid.holds(known):
            return replace(x, tensor=name)
    y = ops.clamp(x, *grid.ends)
    builder.grids[y.tensor] = grid
    builder.roundings[builder.producers[y.tensor].inputs[0]].append(y.tensor)
    return y


def too_wide(what: str, bits: float) -> str:
    return (
        f"it has a {what} of {bits:g} bits, and cnna takes whole numbers up to {MOST_BITS}. "
        "Quantize the model with such a width"
    )


def lies_on(
    grid: Grid, tensor: str, grids: Mapping[str, Grid], producers: Mapping[str, Layer]
) -> bool:
    """Whether rounding would leave the tensor as it is."""
    if tensor in grids:
        return grid.holds(grids[tensor])
    layer = producers.get(tensor)
    if layer is None or not layer.only_copies or (grid.by_channel and not layer.is_maximum):
        return False
    return all(lies_on(grid, name, grids, producers) for name in layer.inputs)


@contextmanager
def keeping_steps(builder: Builder, scales: np.ndarray) -> Iterator[None]:
    """The layers that are described within keep these steps, if their weights lie on them.

    `scales` has one entry, or one for each output channel. Weights with any other scales, such as
    one for each block, count as floats.
    """
    before = len(builder.producers)
    yield
    added = islice(reversed(builder.producers.values()), len(builder.producers) - before)
    for layer in list(added):
        if isinstance(layer, Weighted) and not layer.is_elementwise:
            steps = np.abs(scales).ravel().astype(np.float64)
            steps = steps.repeat(len(layer.weights) // len(steps))
            if len(steps) == len(layer.weights) and steps.all() and _lie_on(layer, steps):
                builder.producers[layer.output] = replace(layer, weight_steps=steps)


def _lie_on(layer: Weighted, steps: np.ndarray) -> bool:
    rows = layer.weights.reshape(len(steps), -1)
    for part in blocks(len(rows), how_many(rows.shape[1])):
        counts = rows[part] / steps[part, None]
        if not (largest := np.abs(counts).max()) < np.inf:
            return False
        if round(largest) >= 1 << MOST_BITS:
            raise Unsupported(too_wide("weight", round(largest).bit_length() + 1))
        if np.abs(counts - np.rint(counts)).max() > _OFF_STEP:
            return False
    return True


def _with_grid(
    x: Value, steps: np.ndarray, zero_points: np.ndarray, low: int, high: int
) -> tuple[Value, Grid]:
    """The values, stored so that the axis along which the grid changes is that of the channels."""
    steps, zero_points = np.broadcast_arrays(steps, zero_points)
    x = ops.broadcast(x, np.broadcast_shapes(x.shape, steps.shape))
    if np.ptp(steps) == np.ptp(zero_points) == 0:
        return x, Grid(steps.ravel()[:1], zero_points.ravel()[:1], low, high)
    axis, *more = [x.ndim - steps.ndim + a for a, length in enumerate(steps.shape) if length > 1]
    if more:
        raise Unsupported("its scales change along several axes. Use one for each channel")
    x = x.laid_out(x.layout_with_channels(axis))
    return x, Grid(steps.ravel(), zero_points.ravel(), low, high)
