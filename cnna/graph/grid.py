"""The values to which a model that was quantized elsewhere rounds one of its maps."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Grid:
    """(n - zero point) * step, for the integers n from `low` to `high`.

    `steps` and `zero_points` both have one entry, or both have one for each channel.
    """

    steps: np.ndarray
    zero_points: np.ndarray
    low: int
    high: int

    @property
    def by_channel(self) -> bool:
        return len(self.steps) > 1

    @property
    def counts(self) -> tuple[int, int]:
        """The most steps that any channel goes below zero, as a negative number, and above it."""
        return self.low - int(self.zero_points.max()), self.high - int(self.zero_points.min())

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest value of any channel."""
        lows, highs = ((end - self.zero_points) * self.steps for end in (self.low, self.high))
        return float(lows.min()), float(highs.max())

    def holds(self, other: Grid) -> bool:
        """Whether each value of the other grid is one of its own."""
        if not np.array_equal(self.steps, other.steps):
            return False
        shifts = self.zero_points - other.zero_points
        return bool(self.low <= other.low + shifts.min() and other.high + shifts.max() <= self.high)

    def clamped(self, low: float, high: float) -> Grid:
        """What is left of a grid with one step if a clamp comes before the rounding."""
        ends = np.rint(np.array([low, high]) / self.steps) + self.zero_points
        first, last = np.clip(ends, self.low, self.high)
        return replace(self, low=int(first), high=int(last))

    def rounded(self, x: np.ndarray, nudge: np.ndarray | float = 0.0) -> np.ndarray:
        """Samples in float32, with ties to even. `nudge` is added before that, in steps."""
        steps, zeros = (
            terms.astype(np.float32).reshape(-1, *(1,) * (x.ndim - 2))
            for terms in (self.steps, self.zero_points)
        )
        return np.clip(np.rint(x / steps + nudge), self.low - zeros, self.high - zeros) * steps
