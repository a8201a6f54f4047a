"""An output's signal and noise, channel by channel."""

from __future__ import annotations

import numpy as np

from cnna.graph import Port, Shape, Tensor
from cnna.graph.pieces import regions

_MOST_CHANNELS = 1 << 15  # the file keeps a figure for each
_TELLING_VALUES = 16  # a channel that is almost always zero says nothing of its scale


class ChannelTally:
    """In a table that the host has made, as of boxes, the channels lie along the shorter side."""

    def __init__(self, port: Port, tensor: Tensor) -> None:
        self.port, self._tensor = port, tensor
        sides = [side for side in port.shape if side > 1]
        is_table = (
            tensor.quantization is None and 0 < len(sides) <= 2 and not _is_picture(port.shape)
        )
        self._axis = port.shape.index(min(sides)) + 1 if is_table else None
        count = min(sides) if is_table else tensor.shape[0]
        self._sums = np.zeros((4, count if count <= _MOST_CHANNELS else 0))

    def add(self, exact: np.ndarray, stored: np.ndarray) -> None:
        """Some samples of the float graph's tensor, and of the quantized graph's."""
        if self._axis:
            exact, stored = (
                np.moveaxis(self.port.from_tensor(x), self._axis, 1) for x in (exact, stored)
            )
        others = tuple(axis for axis in range(exact.ndim) if axis != 1)
        for at in regions(exact.shape) if self._sums.size else ():
            finite = np.isfinite(exact[at])  # the whole output's figure covers the rest
            signal = np.where(finite, exact[at], 0).astype(np.float64)
            error = signal - np.where(finite, self._tensor.real(stored[at], at), 0)
            terms = (signal * signal, error * error, signal != 0, finite)
            self._sums[:, at[1]] += [term.sum(axis=others) for term in terms]

    def powers(self) -> list[tuple[float, float] | None]:
        """Of each channel's signal and noise, where it can be judged.

        Among many channels of a few values each, one lies near zero by chance.
        """
        fewest = self._sums.shape[1].bit_length()
        return [
            (signal, noise) if nonzero >= max(min(_TELLING_VALUES, values), fewest) else None
            for signal, noise, nonzero, values in self._sums.T.tolist()
        ]


def _is_picture(shape: Shape) -> bool:
    """One channel, and two sides of like lengths."""
    _, *sides = sorted(shape)[-3:]
    return len(sides) == 2 and sides[1] < 2 * sides[0]
