"""How maps lie in DRAM: [plane][sample][row][column][lane], a plane being `in_lanes` channels.

So a band of rows is one long burst, and an aligned concatenation is just the next plane.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Pair, Window
from cnna.hardware.config import Config
from cnna.hardware.isa import PIXEL_BYTES
from cnna.hardware.symbols import Address, Symbol
from cnna.integers import ceil_div

MAX_MAP_BYTES = 1 << 31


def value_type(config: Config) -> np.dtype:
    return np.dtype(f"<i{config.word_bits // 8}")


@dataclass(frozen=True)
class View:
    """A box of words, of one sample where there are several. Pitches are in bytes.

    Values that are wider than the core's have their upper bytes in a like box, `upper_offset`
    further on. `padding` is the word that lies around each plane, or empty if all are zero.
    """

    address: Address
    planes: int
    rows: int
    columns: int
    word_bytes: int
    row_pitch: int
    plane_pitch: int
    upper_offset: int = 0
    padding: tuple[tuple[int, ...], ...] = field(default=(), repr=False)

    @property
    def sample_pitch(self) -> int:
        return self.rows * self.row_pitch

    @property
    def symbol(self) -> Symbol:
        return self.address.symbol

    @property
    def plane_range(self) -> range:
        """Among the planes of its symbol."""
        first = self.address.offset // self.plane_pitch
        return range(first, first + self.planes)

    def at(self, plane: int = 0, row: int = 0, column: int = 0) -> Address:
        return self.address.plus(
            plane * self.plane_pitch + row * self.row_pitch + column * self.word_bytes
        )

    def some_planes(self, first: int, count: int) -> View:
        padding = self.padding[first : first + count]
        return replace(self, address=self.at(first), planes=count, padding=padding)

    def padded_with(self, zero_points: np.ndarray, lanes: int) -> View:
        """One for each channel. Spare lanes repeat the last, so that equal values stay so."""
        if not zero_points.any():
            return self
        words = np.pad(zero_points, (0, -len(zero_points) % lanes), "edge").reshape(-1, lanes)
        return replace(self, padding=tuple(map(tuple, words.tolist())))

    @property
    def upper(self) -> View:
        """The box of the upper bytes."""
        return replace(self, address=self.address.plus(self.upper_offset), upper_offset=0)

    def reshaped(self, rows: int, columns: int) -> View:
        """The same consecutive words of each plane, cut into other rows."""
        return replace(self, rows=rows, columns=columns, row_pitch=columns * self.word_bytes)

    def array(self, memory: np.ndarray, batch: int, dtype: np.dtype) -> np.ndarray:
        """A whole tensor in its symbol's bytes, as (plane, sample, row, column, lane)."""
        start = self.address.offset
        words = memory[start : start + self.planes * self.plane_pitch].view(dtype)
        return words.reshape(self.planes, batch, self.rows, self.columns, -1)


@dataclass(frozen=True)
class Frames:
    """A batch of pictures of packed pixels, one below the other. `row_pitch` is in bytes."""

    address: Address
    rows: int
    columns: int
    row_pitch: int

    def array(self, memory: np.ndarray, batch: int) -> np.ndarray:
        """In its symbol's bytes, as (sample, row, column, byte)."""
        strides = (self.rows * self.row_pitch, self.row_pitch, PIXEL_BYTES, 1)
        shape = (batch, self.rows, self.columns, PIXEL_BYTES)
        return np.ndarray(shape, np.uint8, memory, self.address.offset, strides)


def new_map(name: str, shape: Sequence[int], config: Config, batch: int, bits: int) -> View:
    """A batch of maps whose values have `bits` bits, under a symbol of its own."""
    channels, rows, columns = shape
    planes, word = ceil_div(channels, config.in_lanes), config.word_bytes
    plane_pitch = batch * rows * columns * word
    upper_offset = planes * plane_pitch * (bits > config.word_bits)
    size = planes * plane_pitch + upper_offset
    if size > MAX_MAP_BYTES:
        raise CnnaError(
            f"tensor {name!r} would take {size >> 20:,} MiB of DRAM, past the limit of "
            f"{MAX_MAP_BYTES >> 20:,}. Use a smaller input, batch or in_lanes."
        )
    address = Address(Symbol(name, size))
    return View(address, planes, rows, columns, word, columns * word, plane_pitch, upper_offset)


def write_map(words: np.ndarray, values: np.ndarray) -> None:
    """From (sample, channel, row, column). Spare lanes are left: their weights are zero."""
    lanes = words.shape[-1]
    for plane in range(len(words)):
        channels = values[:, plane * lanes : (plane + 1) * lanes]
        words[plane, ..., : channels.shape[1]] = channels.transpose(0, 2, 3, 1)


def read_map(words: np.ndarray, channels: int) -> np.ndarray:
    planes, batch, rows, columns, lanes = words.shape
    values = words.transpose(1, 0, 4, 2, 3).reshape(batch, planes * lanes, rows, columns)
    return values[:, :channels].astype(np.int16)


def read_wide_map(lower: np.ndarray, upper: np.ndarray, channels: int) -> np.ndarray:
    """`read_map` of 16-bit values whose two bytes lie in maps of their own."""
    planes, batch, rows, columns, lanes = lower.shape
    values = np.empty((batch, planes * lanes, rows, columns), "<i2")
    sample, channel, row, column = values.strides
    strides = (lanes * channel, sample, row, column, channel)
    for byte, half in enumerate((lower, upper)):
        np.ndarray(half.shape, half.dtype, values, byte, strides)[...] = half
    return values[:, :channels]


@dataclass(frozen=True)
class Fold:
    """Moves `factors` taps of a kernel into channels, so that a thin input fills the lanes.

    The host lays the input out this way, padding included; no arithmetic moves to it. The core can
    also make a fold `of_pixels` itself. That has the channels in the order of a pixel's bytes, so
    they may be `reversed`.
    """

    window: Window
    factors: Pair
    output_size: Pair
    zero_points: tuple[int, ...] = (0,)  # the padding: one, or one for each channel
    of_pixels: bool = False
    reversed: bool = False

    def in_order(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        """With the channels, which lie along `axis`, in the order of their lanes."""
        return np.flip(values, axis) if self.reversed else values

    def padding(self, channels: int) -> np.ndarray:
        """What a pixel outside the input holds, lane by lane."""
        return self.in_order(np.resize(self.zero_points, channels))

    @staticmethod
    def possible_factors(window: Window, axis: int) -> list[int]:
        """The taps that remain must fall on whole positions of the folded map."""
        kernel, stride, dilation = window.kernel[axis], window.stride[axis], window.dilation[axis]
        return [f for f in range(1, kernel + 1) if f in (1, kernel) or f * dilation % stride == 0]

    @property
    def steps(self) -> Pair:
        """Input rows and columns from one folded position to the next.

        A folded axis takes its stride here, and one that is not folded leaves it to the core.
        """
        (down, across), stride = self.factors, self.window.stride
        return stride[0] if down > 1 else 1, stride[1] if across > 1 else 1

    def _axis(self, axis: int) -> tuple[int, int, int]:
        """The folded kernel, stride and dilation."""
        window, factor, step = self.window, self.factors[axis], self.steps[axis]
        kernel, stride, dilation = window.kernel[axis], window.stride[axis], window.dilation[axis]
        return ceil_div(kernel, factor), stride // step, max(1, factor * dilation // step)

    @property
    def folded_window(self) -> Window:
        kernel, stride, dilation = zip(self._axis(0), self._axis(1), strict=True)
        return Window(kernel, stride, dilation)

    @property
    def folded_size(self) -> Pair:
        window = self.folded_window
        rows, columns = (
            (self.output_size[axis] - 1) * window.stride[axis] + window.extent(axis)
            for axis in (0, 1)
        )
        return rows, columns

    def folded_shape(self, channels: int) -> tuple[int, int, int]:
        return channels * self.factors[0] * self.factors[1], *self.folded_size

    @property
    def reach(self) -> Pair:
        """The rows and columns of the padded input that the folded map takes its values from."""
        rows, columns = (
            (size - 1) * step + (factor - 1) * dilation + 1
            for size, step, factor, dilation in zip(
                self.folded_size, self.steps, self.factors, self.window.dilation, strict=True
            )
        )
        return rows, columns

    def weights(self, weights: np.ndarray) -> np.ndarray:
        (rows, columns), (down, across) = self.folded_window.kernel, self.factors
        outputs, channels = weights.shape[:2]
        whole = np.zeros((outputs, channels, rows * down, columns * across), weights.dtype)
        whole[:, :, : weights.shape[2], : weights.shape[3]] = self.in_order(weights, axis=1)
        taps = whole.reshape(outputs, channels, rows, down, columns, across)
        return taps.transpose(0, 3, 5, 1, 2, 4).reshape(outputs, -1, rows, columns)
