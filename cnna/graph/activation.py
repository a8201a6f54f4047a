"""The activation that a layer with weights ends in, before any rounding."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cnna.graph.curve import Curve
from cnna.graph.pieces import part_of, regions


@dataclass(frozen=True, eq=False)
class Activation:
    """clamp(x if x >= 0 else slope * x, low, high), with one slope for each channel.

    Or it is a `curve`, and has none of those.
    """

    low: float = -math.inf
    high: float = math.inf
    slope: np.ndarray | None = None
    curve: Curve | None = None

    @property
    def is_identity(self) -> bool:
        return self.slope is None and self.curve is None and not self.limits

    @property
    def commutes_with_gain(self) -> bool:
        """Whether f(g * x) is g * f(x) for every positive g."""
        return not self.curve and self.low in (-math.inf, 0) and self.high in (0, math.inf)

    @cached_property
    def bound(self) -> float:
        """The largest magnitude that it gives."""
        if self.curve and not self.curve.gated:
            return float(np.abs(self.curve.knots()).max())
        return max(abs(self.low), abs(self.high))

    @property
    def limits(self) -> dict[str, float]:
        """The clamp as attributes of a host operator."""
        ends = {"low": self.low, "high": self.high}
        return {name: end for name, end in ends.items() if math.isfinite(end)}

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Overwrite float32 maps with their activation, and return them."""
        if self.curve:
            for region in regions(x.shape, cost=len(self.curve.steps)):
                x[region] = self.curve(x[region])
        if self.slope is not None:
            for region in regions(x.shape):
                part, slope = x[region], part_of(by_channel(self.slope), region)
                with np.errstate(all="ignore"):
                    part[...] = np.where(part < 0, part * slope, part)
        return np.clip(x, self.low, self.high, out=x) if self.limits else x


def by_channel(values: np.ndarray) -> np.ndarray:
    """One value for each channel, in float32 and shaped to broadcast against maps."""
    return values.astype(np.float32).reshape(-1, 1, 1)
