"""The fixed-point arithmetic. Exporter, reference and cores all follow this one definition.

A stored value is a signed integer n in a format Qi.f, with a scale beside it: it stands for
(n - zero point) * scale / 2**f. Products add up exactly. Rounding happens once a layer, in
`Rescale.apply`: to nearest, ties upwards, then saturation.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

import numpy as np

from cnna.errors import CnnaError
from cnna.graph.lookup import Lookup, product, saturated

MULTIPLIER_BITS = 16
RESIDUAL_MULTIPLIER_BITS = 25  # the wide port of a DSP48E1
MAX_SHIFT = 62
RESCALE_ROWS = ("bias", "residual_multiplier", "multiplier", "negative_multiplier", "shift")
ZERO_POINT_ROWS = ("zero_point", "residual_zero_point")
ZERO_POINT_BITS = 8  # a wider format has no zero points
Term = float | np.ndarray  # one for all values, or an array that broadcasts to them


@dataclass(frozen=True)
class Format:
    """Qi.f: `integer_bits` counts the sign, so Q2.14 has 16 bits."""

    integer_bits: int
    fraction_bits: int

    def __post_init__(self) -> None:
        if self.integer_bits < 1 or self.fraction_bits < 0 or not 2 <= self.bits <= 16:
            raise CnnaError(
                f"the format {self} is not possible: it needs a sign bit and 2 to 16 bits in all. "
                "Try q2.14 or q2.6."
            )

    @classmethod
    def parse(cls, text: str) -> Format:
        match = re.fullmatch(r"[qQ]([0-9]{1,3})\.([0-9]{1,3})", str(text).strip())
        if not match:
            raise CnnaError(f"{text!r} is not a format. Write qI.F, such as q2.14 or q2.6.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"q{self.integer_bits}.{self.fraction_bits}"

    @property
    def bits(self) -> int:
        return self.integer_bits + self.fraction_bits

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1)

    @property
    def highest(self) -> int:
        """The largest value. Weights are symmetric: they lie within plus and minus this."""
        return (1 << self.bits - 1) - 1

    @property
    def word_bits(self) -> int:
        """The word size of the narrowest core that holds this format."""
        return 8 if self.bits <= 8 else 16

    @property
    def zero_point_range(self) -> tuple[int, int]:
        """Padding must be able to hold a zero point."""
        return (self.lowest, self.highest) if self.bits <= ZERO_POINT_BITS else (0, 0)

    @property
    def wide(self) -> Format:
        """The 16-bit format with the same range."""
        return Format(self.integer_bits, 16 - self.integer_bits)

    def step(self, scale: float) -> float:
        """The real value of the integer 1."""
        return scale / (1 << self.fraction_bits)

    def quantize(self, real: np.ndarray, scale: Term, zero_point: Term = 0) -> np.ndarray:
        steps = np.divide(real, scale / (1 << self.fraction_bits), dtype=np.float64)
        steps += 0.5
        np.floor(steps, out=steps)
        if np.any(zero_point):
            steps += zero_point
        return np.clip(steps, self.lowest, self.highest, out=steps).astype(np.int16)

    def dequantize(self, integers: np.ndarray, scale: Term, zero_point: Term = 0) -> np.ndarray:
        steps = integers.astype(np.float64)
        if isinstance(zero_point, np.ndarray) or zero_point:
            steps -= zero_point
        steps *= scale / (1 << self.fraction_bits)
        return steps.astype(np.float32)


def accumulator_bits(word_bits: int) -> int:
    """How wide a sum may be, with its bias and residual, on a core of this word size."""
    return 48 if word_bits > 8 else 32


@dataclass(frozen=True, eq=False)
class Rescale:
    """How sums become a layer's output. Each array is int64, with one entry per channel.

        total  = sum + bias + residual * residual_multiplier
        gain   = multiplier if total >= 0 else negative_multiplier
        output = clamp(round(total * gain / 2**shift) + zero_point, low, high)

    ReLU and its capped forms are `low` and `high`; a leaky slope is `negative_multiplier`.
    The rounded value may pass through a `lookup`. Or, if the rescale `multiplies`, it is multiplied
    by the residual less `residual_zero_point`. All other zero points of inputs are in the bias.
    """

    bias: np.ndarray
    residual_multiplier: np.ndarray
    multiplier: np.ndarray
    negative_multiplier: np.ndarray
    shift: np.ndarray
    low: int
    high: int
    lookup: Lookup | None = None
    multiplies: bool = False
    zero_point: np.ndarray = field(default_factory=lambda: np.zeros(0))
    residual_zero_point: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        for row in ZERO_POINT_ROWS:
            if not getattr(self, row).size:
                object.__setattr__(self, row, np.zeros(self.bias.shape, np.int64))

    @classmethod
    def identity(cls, channels: int, fmt: Format) -> Rescale:
        zeros, ones = np.zeros(channels, np.int64), np.ones(channels, np.int64)
        return cls(zeros, zeros, ones, ones, zeros, fmt.lowest, fmt.highest)

    def __len__(self) -> int:
        return len(self.bias)

    def take(self, channels: np.ndarray | slice) -> Rescale:
        """The entries of some channels."""
        rows = {row: getattr(self, row)[channels] for row in RESCALE_ROWS + ZERO_POINT_ROWS}
        return replace(self, **rows, lookup=self.lookup and self.lookup.take(channels))

    @property
    def needs_gating(self) -> bool:
        return self.multiplies or self.lookup is not None

    def apply(self, sums: np.ndarray, residual: np.ndarray | None = None) -> np.ndarray:
        """Integer sums, with channels on the last axis, to int16 outputs."""
        total = sums.astype(np.int64) + self.bias
        if residual is not None:
            total += residual * self.residual_multiplier
        # 47 bits of magnitude times 15 stay below 2**62, so int64 is exact.
        if np.array_equal(self.multiplier, self.negative_multiplier):
            total *= self.multiplier
        else:
            total *= np.where(total < 0, self.negative_multiplier, self.multiplier)
        total += (1 << self.shift) >> 1
        total >>= self.shift
        if self.lookup is not None:
            total = self.lookup.apply(saturated(total))
        elif self.multiplies:
            assert residual is not None
            total = product(saturated(total), residual - self.residual_zero_point)
        total += self.zero_point
        return np.clip(total, self.low, self.high, out=total).astype(np.int16)


# What a layer has until it is quantized. It has no entries, so no network is valid with it.
NO_RESCALE = Rescale.identity(0, Format(2, 14))
