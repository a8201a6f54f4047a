"""A smooth function of one value, and whether a table can stand for it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cnna.graph.lookup import SEGMENTS, SLOPE_BITS

if TYPE_CHECKING:
    from cnna.graph.layer import Layer

FAR = 256.0  # where a function must have settled on its limits
_PROBES = 2.0 ** (np.arange(-8 * 16, 8 * 16 + 1) / 16)  # up to FAR
_BEYOND = FAR * 2.0 ** np.arange(1, 9)
# As shares of the table's height.
_SETTLED, _MOST_ERROR, _STEEPEST = 2.0**-16, 2.0**-10, 2.0 ** (SLOPE_BITS - 16) * 0.99
_FLOAT32_NOISE = 2.0**-22  # of a step that is as large as x


@dataclass(frozen=True, eq=False)
class Curve:
    """f(x), as float layers that work value by value. They start from the tensor `source`.

    Its table spans -`reach` to `reach`, and is constant beyond. It holds f(x) / x if the curve is
    `gated`, and else f(x).
    """

    source: str
    steps: tuple[Layer, ...]
    gated: bool = False
    reach: float = FAR

    def __call__(self, maps: np.ndarray) -> np.ndarray:
        values = {self.source: maps}
        for step in self.steps:
            values[step.output] = step.run_float([values[name] for name in step.inputs])
        return values[self.steps[-1].output]

    def at(self, points: np.ndarray) -> np.ndarray:
        return self(np.asarray(points, np.float32).reshape(1, 1, 1, -1)).ravel().astype(np.float64)

    def knots(self) -> np.ndarray:
        """The ends are the limits themselves, so that a gate closes fully."""
        points = np.linspace(-self.reach, self.reach, SEGMENTS + 1)
        points[[0, -1]] = -FAR, FAR
        near = self.reach / SEGMENTS / 64  # f(x) / x has no value at 0
        knots = (self._tabled(points - near) + self._tabled(points + near)) / 2
        return np.where((points == 0) & self.gated, knots, self._tabled(points))

    def fitted(self, gated: bool) -> Curve | None:
        """With the least reach that holds all of its bend, or None if no such table serves."""
        curve = replace(self, gated=gated)
        probes = curve._tabled(np.concatenate([-_PROBES, _PROBES]))
        height = float(np.abs(probes).max())
        if not 0 < height < np.inf:
            return None
        coarse = curve._settled_from(_PROBES, height)
        curve = replace(curve, reach=curve._settled_from(np.linspace(0.9, 1, 512) * coarse, height))
        return curve if curve._serves(height) else None

    def _tabled(self, points: np.ndarray) -> np.ndarray:
        points = points.astype(np.float32)
        with np.errstate(all="ignore"):
            return self.at(points) / points if self.gated else self.at(points)

    def _settled_from(self, points: np.ndarray, height: float) -> float:
        """The first of these rising magnitudes from which both sides stay at their limits."""
        moving = np.zeros(len(points), bool)
        for sign in (-1, 1):
            apart = np.abs(self._tabled(sign * points) - self._tabled(np.array([sign * FAR])))
            moving |= apart > _SETTLED * height + self._noise(np.array(FAR))
        return float(points[min(np.flatnonzero(moving).max(initial=0) + 1, len(points) - 1)])

    def _noise(self, points: np.ndarray) -> np.ndarray:
        """A bounded function may be the difference of two large values."""
        return np.abs(points) * _FLOAT32_NOISE * (not self.gated)

    def _serves(self, height: float) -> bool:
        knots, ends = self.knots(), (-self.reach, self.reach)
        inside = np.linspace(*ends, 4 * SEGMENTS)
        points = np.concatenate([inside, -_PROBES, _PROBES, -_BEYOND, _BEYOND])
        error = np.interp(points, np.linspace(*ends, SEGMENTS + 1), knots) - self._tabled(points)
        close = np.abs(error) <= _MOST_ERROR * height + self._noise(points)
        return bool(close.all() and np.abs(np.diff(knots)).max() <= _STEEPEST * np.abs(knots).max())
