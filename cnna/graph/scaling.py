"""The rules for how scales pass through a layer. Each operator has exactly one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from cnna.graph.fixed import Format


@dataclass(frozen=True, eq=False)
class Absorbs:
    """It takes any scales on its inputs' channels, and its output has scales of its own.

    `sensitivities` takes a weight for each output channel. For each input, it gives the most that
    a change of 1 in each channel moves any output channel, so weighted. Without it, every input
    channel counts in full.
    `least_steps` gives the finest steps that the output can have. It takes the inputs' steps, the
    largest value that each channel may have before its activation, and the format.
    """

    bound: float  # the largest magnitude that the layer can give on any input
    by_channel: bool = True  # or else all its output's channels need one scale
    sensitivities: Callable[[np.ndarray], list[np.ndarray]] | None = None
    least_steps: Callable[[Sequence[np.ndarray], np.ndarray, Format], np.ndarray] | None = None


@dataclass(frozen=True, eq=False)
class Follows:
    """Each output is a copy, a maximum or a mean within one input channel, whose scale it takes.

    `channels` says from which, with the inputs laid end to end. If it has several rows, each output
    channel draws on one source from each. A layer that `copies` values needs no rounding, since its
    output has the very scales of those channels.
    """

    copies: bool
    channels: np.ndarray | slice = field(default_factory=lambda: slice(None))
    bound: ClassVar[float] = math.inf

    def sources(self, count: int) -> np.ndarray:
        """`channels` as (sources, output channels), for inputs with this many in all."""
        return np.atleast_2d(np.arange(count)[self.channels])

    def largest(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """For each output channel, the largest of the values that its sources have here."""
        joined = np.concatenate(inputs)
        return joined[self.sources(len(joined))].max(axis=0)

    def leaders(self, scales: np.ndarray) -> np.ndarray:
        """For each output channel, its source with the largest of the inputs' joined `scales`."""
        sources = self.sources(len(scales))
        return sources[scales[sources].argmax(axis=0), np.arange(sources.shape[1])]


@dataclass(frozen=True, eq=False)
class Real:
    """It works on real values, so every channel of its inputs counts in full."""

    bound: float


ScaleRule = Absorbs | Follows | Real


def copies(rule: ScaleRule) -> bool:
    return isinstance(rule, Follows) and rule.copies
