"""Passes: the one kind of work that the core does."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from cnna.compiler.layout import View
from cnna.costs.formula import OnChip, Work
from cnna.graph import Pair, Rescale, Window
from cnna.hardware.config import Config
from cnna.hardware.symbols import Symbol
from cnna.integers import ceil_div


@dataclass(frozen=True, eq=False)
class Pass:
    """A window slides over the planes of `sources`, and its rescaled sums fill `target`.

    `weights` is (outputs, inputs, rows, columns) for the whole array, (channels, rows, columns)
    for lane-wise work, and None for lane-wise ones. The window's pads may be negative, and those
    at the bottom and right mean nothing. The pass is done once for each of `repeats`, which
    are byte offsets into the sources and into the target and residual.

    With several `taps`, each position of the window is a block that has that many weights, a
    stride apart, and they lie side by side in the columns of `weights`.
    """

    sources: tuple[View, ...]
    target: View
    window: Window
    weights: np.ndarray | None = field(repr=False)
    rescale: Rescale = field(repr=False)
    residual: View | None = None
    maximum: bool = False
    pool: Pair = (1, 1)
    repeats: tuple[Pair, ...] = ((0, 0),)
    taps: int = 1

    @property
    def lanewise(self) -> bool:
        return self.weights is None or self.weights.ndim == 3

    @property
    def stacked(self) -> bool:
        """Whether each result is a plain pool of a row, as in a global pool.

        A tile then has too few pixels to keep the array busy. But all planes have the same weights,
        so they can pass them as if they were pixels.
        """
        rows, columns = self.window.kernel
        whole_rows = rows == self.target.columns == self.window.stride[0] == 1 < columns
        return self.weights is None and whole_rows and not self._reads_padding

    @cached_property
    def _reads_padding(self) -> bool:
        source, target = self.sources[0], self.target
        size = (target.rows * self.pool[0], target.columns * self.pool[1] + self.taps - 1)
        return reads_padding(self.window, (source.rows, source.columns), size)

    @cached_property
    def padding(self) -> np.ndarray:
        """The pad word of each plane of the sources, or one value if that serves for all."""
        source, pads = self.sources[0], not self.maximum and self._reads_padding
        if not pads or not source.padding:  # only a 1x1 gather reads several tensors
            return np.array(0)
        words = np.array([word for view in self.sources for word in view.padding])
        return words if np.ptp(words) else np.array(words[0, 0])

    def work(self, weight_bits: int, on_chip: Container[Symbol]) -> Work:
        """`weight_bits` are those of a pass over the whole array."""
        source, target = self.sources[0], self.target
        return Work(
            source_size=(source.rows, source.columns),
            source_planes=tuple(view.planes for view in self.sources),
            size=(target.rows, target.columns),
            target_planes=target.planes,
            contiguous_rows=(
                source.row_pitch == source.columns * source.word_bytes,
                target.row_pitch == target.columns * target.word_bytes,
            ),
            window=Window(self.window.kernel, self.window.stride, self.window.dilation),
            pool=self.pool,
            lanewise=self.lanewise,
            has_weights=self.weights is not None,
            has_residual=self.residual is not None,
            repeats=len(self.repeats),
            weight_bits=0 if self.lanewise else weight_bits,
            pad_words=self.padding.ndim > 0,
            stores=2 if target.upper_offset else 1,
            taps=self.taps,
            stacked=self.stacked,
            on_chip=OnChip(
                source=all(view.symbol in on_chip for view in self.sources),
                residual=self.residual is not None and self.residual.symbol in on_chip,
                target=target.symbol in on_chip,
            ),
        )


def reads_padding(window: Window, source_size: Sequence[int], size: Sequence[int]) -> bool:
    """Whether any tap lies outside the source, on the way to `size` outputs."""
    return any(
        window.pads[axis] > 0
        or (size[axis] - 1) * window.stride[axis] + window.extent(axis) - window.pads[axis]
        > source_size[axis]
        for axis in (0, 1)
    )


def with_taps(one: Pass, config: Config) -> Pass:
    """Gives each block of lane-wise work several taps of a kernel row, where that saves time.

    A block's taps meet neighbouring pixels, which lie a stride apart. So with a stride each phase
    has a block, and without one each block has a stretch of the row. Zeros fill a dilation's gaps.
    """
    window, most, stride = one.window, config.block_taps, one.window.stride[1]
    if one.weights is None or not one.lanewise or not stride:
        return one
    extent = window.extent(1)
    blocks = ceil_div(extent, most) if stride == 1 else min(stride, extent)
    taps, columns = ceil_div(extent, blocks), one.target.columns * one.pool[1]
    smallest_tile = one.pool[0] * (one.pool[1] + taps - 1)
    if (
        taps > most
        or blocks * (columns + taps - 1) >= window.kernel[1] * columns
        or smallest_tile > config.accumulator_pixels // 2
        or smallest_tile * max(window.stride[0], 1) * stride >= config.slot_words // 2
    ):
        return one
    channels, rows, _ = one.weights.shape
    weights = np.zeros((channels, rows, blocks * taps), one.weights.dtype)
    weights[..., : extent : window.dilation[1]] = one.weights
    if stride > 1:
        weights = weights.reshape(channels, rows, taps, blocks).swapaxes(2, 3)
    dilation = (window.dilation[0], taps if stride == 1 else 1)
    return replace(
        one,
        window=replace(window, kernel=(rows, blocks), dilation=dilation),
        weights=weights.reshape(channels, rows, -1),
        taps=taps,
    )


def sparse(
    whole: Pass, reads: np.ndarray, views: Callable[[int, int], Sequence[View]], config: Config
) -> Iterator[Pass]:
    """Passes that visit only the planes that their outputs need.

    `whole.weights[output, i]` applies to the input lane `reads[output, i]`, counted over all
    planes, and `views(first, count)` gives consecutive planes.
    """
    assert whole.weights is not None
    lanes = config.in_lanes

    def planes_needed(first_output: int) -> list[int]:
        return np.unique(reads[first_output : first_output + config.out_lanes] // lanes).tolist()

    for planes, alike in groupby(range(0, len(reads), config.out_lanes), planes_needed):
        firsts = list(alike)
        outputs = slice(firsts[0], firsts[-1] + config.out_lanes)
        read = reads[outputs]
        weights = np.zeros((len(read), len(planes) * lanes, *whole.window.kernel), np.int16)
        columns = np.searchsorted(planes, read // lanes) * lanes + read % lanes
        weights[np.arange(len(read))[:, None], columns] = whole.weights[outputs]
        part = (firsts[0] // lanes, ceil_div(len(read), lanes))
        yield replace(
            whole,
            sources=tuple(
                view
                # Consecutive planes are equally far from their places in the list.
                for first, count in equal_runs(np.array(planes) - np.arange(len(planes)))
                for view in views(planes[first], count)
            ),
            target=whole.target.some_planes(*part),
            residual=whole.residual and whole.residual.some_planes(*part),
            weights=weights,
            rescale=whole.rescale.take(outputs),
        )


def equal_runs(values: np.ndarray) -> list[Pair]:
    """The start and length of each stretch of equal values."""
    starts = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return [(start, end - start) for start, end in pairwise(starts)]


def for_batch(one: Pass, output: View, batch: int, keeps_rows: bool) -> Pass:
    """Extends a pass over one sample to all, as more pixels where that shares the weights.

    One that `keeps_rows`, as bands and frames need, has a repeat for each sample instead.
    """
    source, window = one.sources[0], one.window
    size = (source.rows, source.columns)
    whole = (one.target.rows, one.target.columns) == (output.rows, output.columns)
    plain = whole and one.pool == (1, 1) and not any(window.pads[:2]) and not keeps_rows
    target_size = (output.rows, output.columns)

    def reshaped(source_size: Pair, new_size: Pair, kernel: Pair) -> Pass:
        weights = one.weights
        return replace(
            one,
            sources=tuple(view.reshaped(*source_size) for view in one.sources),
            target=one.target.reshaped(*new_size),
            residual=one.residual and one.residual.reshaped(*new_size),
            window=Window(kernel),
            weights=None if weights is None else weights.reshape(*weights.shape[:-2], *kernel),
        )

    area = size[0] * size[1]
    if plain and window.kernel == window.stride == (1, 1) and target_size == size:
        # Pointwise: all pixels of all samples are one row.
        return reshaped((1, batch * area), (1, batch * area), (1, 1))
    if plain and window.kernel == size and window.dilation == target_size == (1, 1):
        # Dense, or a global pool: each sample is a row, and gives one pixel.
        return reshaped((batch, area), (batch, 1), (1, area))
    repeats = tuple((n * source.sample_pitch, n * output.sample_pitch) for n in range(batch))
    if window.kernel[0] == 1 and window.pads[0] == 0 and window.stride[0] < source.rows:
        # Rows that a stride skips need not be loaded.
        step = window.stride[0]
        rows = ceil_div(source.rows, step)
        one = replace(
            one,
            sources=tuple(replace(v, rows=rows, row_pitch=v.row_pitch * step) for v in one.sources),
            window=replace(window, stride=(1, window.stride[1])),
        )
    return replace(one, repeats=repeats)
