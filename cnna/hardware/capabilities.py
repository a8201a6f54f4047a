"""What a core can do. The compiler gives it only that, and leaves the rest to the host."""

from __future__ import annotations

from enum import Enum

from cnna.hardware.config import PROTECTIONS

# Two bits of the same field give the level of protection, on which no program depends.
PROTECTION_SHIFT = 28


class Capability(Enum):
    """`bit` announces it in the identity record, and `meaning` names it in a sentence.

    One without a bit is as old as the instruction set, so every core that answers QUERY has it.
    A new capability takes the next bit, which older cores leave at zero.
    """

    CONVOLUTION = None, "sums across channels"
    LANEWISE = None, "lane-wise work"
    MAXIMA = None, "max-pooling"
    RESIDUAL = None, "residual adds"
    COUNTERS = 0, "cycle counters"
    BUS_ERRORS = 1, "reports of bus errors"
    GATING = 2, "smooth activations and products of maps"
    ZERO_POINTS = 3, "zero points"
    WIDE_RESULTS = 4, "16-bit results"
    NARROW_WEIGHTS = 5, "weights narrower than a word"

    def __init__(self, bit: int | None, meaning: str) -> None:
        self.bit, self.meaning = bit, meaning

    def __repr__(self) -> str:
        return self.name


Capabilities = frozenset[Capability]

LATEST: Capabilities = frozenset(Capability)  # of the RTL that this cnna builds
MASKS = {each.name: 1 << each.bit for each in Capability if each.bit is not None}


def reported(bits: int) -> Capabilities:
    """From the identity record's field. Bits that only a later cnna knows are passed over."""
    return frozenset(each for each in Capability if each.bit is None or bits >> each.bit & 1)


def protection(bits: int) -> str:
    return PROTECTIONS[min(bits >> PROTECTION_SHIFT & 3, len(PROTECTIONS) - 1)]


def in_words(capabilities: Capabilities) -> str:
    return " and ".join(each.meaning for each in Capability if each in capabilities)
