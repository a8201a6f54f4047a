"""The windows of integer maps, gathered by index, for the operators' exact results."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from cnna.graph.pieces import blocks, how_many
from cnna.graph.window import Window

_COST = 4  # a value becomes a float64, and its index takes several int64


class Patches:
    """Every tap in the padding reads one spare pixel, so wide padding costs no memory."""

    def __init__(self, x: np.ndarray, window: Window, fill: np.ndarray | int) -> None:
        """`fill` is the padding: one value, or one for each channel."""
        self._samples, self._channels, self._rows, self._columns = x.shape
        self._window, self._spare = window, self._rows * self._columns
        self._size = window.output_size(self._rows, self._columns)
        self._pixels = np.empty((self._channels, self._spare + 1, self._samples), np.int16)
        maps = self._pixels[:, : self._spare].reshape(*x.shape[1:], self._samples)
        maps[...] = np.moveaxis(x, 0, -1)
        self._pixels[:, self._spare] = np.reshape(fill, (-1, 1))

    def new_map(self, channels: int) -> tuple[np.ndarray, np.ndarray]:
        """An empty output, and a view of it as (samples, flat positions, channels)."""
        y = np.empty((self._samples, channels, *self._size), np.int16)
        return y, y.reshape(self._samples, channels, -1).transpose(0, 2, 1)

    def positions(self, out_channels: int = 0) -> Iterator[slice]:
        """Blocks of flat output positions."""
        values = max(self._channels * math.prod(self._window.kernel), out_channels)
        return blocks(math.prod(self._size), how_many(_COST * self._samples * values))

    def at(self, positions: slice | np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of flat taps, with their values as (channels, taps, positions, samples)."""
        window, (height, width) = self._window, self._window.kernel
        if isinstance(positions, slice):
            positions = np.arange(positions.start, positions.stop, dtype=np.int64)
        outputs = np.divmod(positions, self._size[1])
        most = how_many(_COST * self._samples * self._channels)

        def coordinates(axis: int, taps: slice) -> np.ndarray:
            offsets = np.arange(taps.start, taps.stop, dtype=np.int64) * window.dilation[axis]
            return offsets[:, None] + outputs[axis] * window.stride[axis] - window.pads[axis]

        for down, across in itertools.product(blocks(height, most // width), blocks(width, most)):
            row, column = coordinates(0, down)[:, None], coordinates(1, across)
            inside = ((row >= 0) & (row < self._rows)) & ((column >= 0) & (column < self._columns))
            index = np.where(inside, row * self._columns + column, self._spare)
            index = index.reshape(-1, index.shape[-1]).astype(np.intp, copy=False)
            first = down.start * width + across.start
            yield slice(first, first + len(index)), self._pixels.take(index, axis=1)
