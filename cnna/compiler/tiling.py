"""Chooses the tiling of a pass that the costs' formula finds fastest among those that fit."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from cnna.costs import formula
from cnna.costs.formula import Cycles, Tiling, Work
from cnna.graph import Pair
from cnna.hardware.config import Config
from cnna.integers import ceil_div

_MAX_SPAN = 1 << 15  # tile coordinates wrap at 16 bits, and must not wrap into the map
_MAX_WEIGHT_BYTES = 4 << 20  # for one COMPUTE, so that segments fill evenly
_MAX_POOL_AREA = 256  # so that neither side passes its 8-bit field
_SIZE_RATIO = 1.25  # between the sizes that are tried


def pool_fits(stride: Pair, pool: Pair, config: Config) -> bool:
    """Whether the smallest tile fits: one pooling window of a convolution, and a pad word."""
    rows, columns = ((size - 1) * step + 1 for size, step in zip(pool, stride, strict=True))
    return (
        pool[0] * pool[1] <= min(config.accumulator_pixels, _MAX_POOL_AREA)
        and rows * columns < config.slot_words
    )


@lru_cache(maxsize=4096)
def choose(work: Work, config: Config) -> tuple[Tiling[int], int]:
    """The tiling and its estimated cycles."""
    found = []
    for tiles, (steady, ends) in _candidates(work, config):
        cycles = steady + ends
        n = cycles.argmin()
        sizes = (int(size[n]) for size in (tiles.rows, tiles.columns, tiles.groups, tiles.planes))
        rows, columns, groups, planes = sizes
        found.append((Tiling(rows, columns, groups, planes, tiles.kernel), round(cycles[n])))
    return min(found, key=lambda best: best[1])


@lru_cache(maxsize=1 << 14)
def cycles_in_bands(work: Work, config: Config, rows: int, bands: int) -> float:
    """About what the best tiling takes in so many bands of at most so many rows."""
    return min(
        np.min(steady + bands * ends, where=tiles.rows <= rows, initial=math.inf)
        for tiles, (steady, ends) in _candidates(work, config)
    )


@lru_cache(maxsize=256)
def _candidates(work: Work, config: Config) -> list[tuple[Tiling[np.ndarray], Cycles]]:
    fitting = (_fitting(work, kernel, config) for kernel in _kernels(work, config))
    return [(tiles, formula.cycles(work, tiles, config)) for tiles in fitting if tiles]


def forget() -> None:
    """For timing the compiler."""
    for remembering in (choose, cycles_in_bands, _candidates):
        remembering.cache_clear()


def within_page(tiles: Tiling[int], work: Work, config: Config, page_bytes: int) -> Tiling[int]:
    """With no more groups to a STORE than a page has weights for, but at least one."""
    if work.lanewise:
        return tiles
    return replace(tiles, groups=min(tiles.groups, max(1, page_bytes // work.group_bytes(config))))


def _kernels(work: Work, config: Config) -> Iterator[Pair]:
    """The whole kernel, then ever smaller cuts of it for as long as it crowds the buffer."""
    rows, columns = work.window.kernel
    while True:
        yield rows, columns
        footprint = work.span(0, 1, rows) * work.span(1, 1, columns)
        weight_bytes = rows * columns * work.block_bytes(config)
        roomy = footprint * 16 <= config.slot_words and weight_bytes <= _MAX_WEIGHT_BYTES
        if roomy or rows == columns == 1:
            return
        if rows > 1:
            rows = ceil_div(rows, 2)
        else:
            columns = ceil_div(columns, 2)


def _sizes(total: int, most: int) -> np.ndarray:
    """A spread of sizes up to `most` that cut `total` into nearly equal parts."""
    most = min(total, most)
    steps = np.arange(np.log(most) / np.log(_SIZE_RATIO) + 1)
    limits = np.concatenate([most / _SIZE_RATIO**steps, most / np.arange(1, 9), [1]])
    parts = -(-total // np.maximum(limits, 1).astype(np.int64))
    return np.unique(-(-total // parts))


def _fitting(work: Work, kernel: Pair, config: Config) -> Tiling[np.ndarray] | None:
    pooled, slot = work.pool[0] * work.pool[1], config.accumulators_for(config.accumulator_pixels)
    pixels = slot // pooled
    rows, columns, groups, planes = np.meshgrid(
        _sizes(work.size[0], pixels),
        _sizes(work.size[1], pixels),
        _sizes(work.groups(config), pixels),
        _sizes(1 if work.lanewise else max(work.source_planes), config.slot_words),
        indexing="ij",
        sparse=True,
    )
    plane_words = work.loaded(0, rows, kernel[0]) * work.loaded(1, columns, kernel[1])
    plane_words += work.pad_words
    block_bytes = work.has_weights * work.block_bytes(config)
    fits = (
        (config.accumulators_for(work.summed(0, rows) * work.summed(1, columns)) * groups <= slot)
        & (plane_words * (groups if work.lanewise else planes) <= config.slot_words)
        & (work.span(0, rows, kernel[0]) <= _MAX_SPAN)
        & (work.span(1, columns, kernel[1]) <= _MAX_SPAN)
        & (groups * planes * (kernel[0] * kernel[1] * block_bytes) <= _MAX_WEIGHT_BYTES)
    )
    if not fits.any():
        return None
    rows, columns, groups, planes = (
        np.broadcast_to(size, fits.shape)[fits] for size in (rows, columns, groups, planes)
    )
    return Tiling(rows, columns, groups, planes, kernel)
