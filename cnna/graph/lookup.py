"""The integer arithmetic of smooth activations and of products, which follows a rescale.

Both multiply a wide value by a word, which is either looked up in a table or taken from a map.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

WIDE_BITS = 25  # the wide port of a DSP48E1
PRODUCT_SHIFT = 18
SEGMENTS = 512  # a table has one more knot
FRACTION_BITS = 10  # of a position within its segment
SLOPE_BITS = 13  # from one knot to the next
EXPONENT_STEP = 4  # bits that a shift moves for each count of an exponent
MAX_GATED_EXPONENT, MAX_DIRECT_EXPONENT = 7, 2
CENTRE = SEGMENTS << FRACTION_BITS - 1  # the positions on each side of zero


@dataclass(frozen=True, eq=False)
class Lookup:
    """A function of the wide value u, from a table of int16 knots joined by straight lines.

        gated:   u * table(floor(u * multiplier / 16**exponent))
        direct:  multiplier * 16**exponent * table(u)

    `multiplier` and `exponent` are int64, with one entry for each channel. A gated function keeps
    its channel's scale, since only a factor of u passes through the table.
    """

    table: np.ndarray
    gated: bool
    multiplier: np.ndarray
    exponent: np.ndarray

    def take(self, channels: np.ndarray | slice) -> Lookup:
        return replace(self, multiplier=self.multiplier[channels], exponent=self.exponent[channels])

    def apply(self, wide: np.ndarray) -> np.ndarray:
        """The channels are on the last axis."""
        shift = EXPONENT_STEP * self.exponent
        if self.gated:
            return product(wide, self._at(wide * self.multiplier >> shift))
        return product(self.multiplier << shift, self._at(wide))

    def _at(self, position: np.ndarray) -> np.ndarray:
        place = np.clip(position + CENTRE, 0, 2 * CENTRE - 1)
        knots, segment = self.table.astype(np.int64), place >> FRACTION_BITS
        rise = np.diff(knots)[segment] * (place & (1 << FRACTION_BITS) - 1)
        return knots[segment] + (rise + (1 << FRACTION_BITS - 1) >> FRACTION_BITS)


def saturated(values: np.ndarray) -> np.ndarray:
    """Overwrite them with the nearest wide values."""
    return np.clip(values, -(1 << WIDE_BITS - 1), (1 << WIDE_BITS - 1) - 1, out=values)


def product(wide: np.ndarray, word: np.ndarray) -> np.ndarray:
    return wide * word + (1 << PRODUCT_SHIFT - 1) >> PRODUCT_SHIFT
