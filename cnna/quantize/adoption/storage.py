"""How a format holds a grid, or a range of real values."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from cnna.graph import Format
from cnna.graph.grid import Grid
from cnna.quantize.scales import has_zero_points

_WIDEST_BITS = 16


@dataclass(frozen=True, eq=False)
class Storage:
    """The integers from `low` to `high`, each of which stands for (n - zero point) * step."""

    format: Format
    steps: np.ndarray
    zero_points: np.ndarray
    low: int
    high: int

    @property
    def fills_format(self) -> bool:
        return (self.low, self.high) == (self.format.lowest, self.format.highest)

    def no_finer_than(self, step: float) -> Storage:
        """With the same ends, as nearly as coarser steps allow."""
        if (factor := step / self.steps.min()) <= 1:
            return self
        low, high = (
            (end - self.zero_points) / factor + self.zero_points for end in (self.low, self.high)
        )
        return replace(
            self, steps=self.steps * factor, low=round(low.min()), high=round(high.max())
        )


def of_grid(grid: Grid, fmt: Format, first_core: bool) -> Storage | None:
    """The grid in this format, with a zero point only if it needs one. None if it does not fit."""
    (low, high), zeros = grid.counts, grid.zero_points
    fits = fmt.lowest <= low and high <= fmt.highest
    plain = Storage(fmt, grid.steps, 0 * zeros, low, high)
    if fits and not np.ptp(zeros):
        return plain
    first, last = min(grid.low, int(zeros.min())), max(grid.high, int(zeros.max()))
    if has_zero_points(fmt, first_core) and last - first < 1 << fmt.bits:
        shift = fmt.lowest - first
        return Storage(fmt, grid.steps, zeros + shift, grid.low + shift, grid.high + shift)
    if fits:
        return plain
    if fmt.bits < _WIDEST_BITS:
        return None
    # No format is wider, so 16 bits with a zero point lose their last one.
    return Storage(fmt, grid.steps * 2, 0 * zeros, low // 2, min(high // 2, fmt.highest))


def of_range(low: float, high: float, fmt: Format, first_core: bool) -> Storage:
    """The finest steps that hold the range."""
    low, high = min(low, 0), max(high, 0)
    step, zero = max(low / fmt.lowest, high / fmt.highest) or 1.0, 0
    if has_zero_points(fmt, first_core) and low < high:
        step = (high - low) / (fmt.highest - fmt.lowest)
        zero = fmt.lowest - round(low / step)
    return Storage(fmt, np.array([step]), np.array([zero]), fmt.lowest, fmt.highest)


def with_whole_numbers(stored: Storage) -> Storage:
    """A power of two as the step keeps the whole numbers of an input exact."""
    return replace(stored, steps=np.array([2.0 ** math.ceil(math.log2(stored.steps[0]))]))
