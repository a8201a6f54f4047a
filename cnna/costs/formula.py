"""About how many cycles a pass takes, for many tilings at once.

It is a closed formula, so that it can rank thousands. timeline.py times the chosen one closely.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from cnna.costs.units import COPY_CYCLES, ROW_CYCLES, Amount, Port, UnitCosts
from cnna.graph import Pair, Window
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.integers import ceil_div

Size = TypeVar("Size", int, np.ndarray)

# Units never overlap perfectly, so a little of all other work adds to the slowest unit's.
_EXPOSED_SHARE = 0.03


@dataclass(frozen=True)
class Tiling(Generic[Size]):
    """How much one COMPUTE does. `rows` and `columns` count stored, and so pooled, pixels."""

    rows: Size
    columns: Size
    groups: Size
    planes: Size
    kernel: Pair


class OnChip(NamedTuple):
    """Which of a pass's maps lie in the scratchpad."""

    source: bool = False
    residual: bool = False
    target: bool = False


_IN_DRAM = OnChip()


class Cycles(NamedTuple):
    """`ends` are for filling the pipeline and emptying it, and so come again with each band."""

    steady: np.ndarray
    ends: np.ndarray


@dataclass(frozen=True)
class Work:
    """All that a pass's cost depends on.

    With `pad_words`, each plane in a slot may take a word more. A wide result takes two `stores`.
    A block has `taps` of a kernel row, and `stacked` planes pass the same block as if they were
    pixels: see `Pass`.
    """

    source_size: Pair
    source_planes: tuple[int, ...]
    size: Pair
    target_planes: int
    contiguous_rows: tuple[bool, bool]  # of the source and of the target
    window: Window
    pool: Pair
    lanewise: bool
    has_weights: bool
    has_residual: bool
    repeats: int
    weight_bits: int
    pad_words: bool = False
    stores: int = 1
    taps: int = 1
    stacked: bool = False
    on_chip: OnChip = _IN_DRAM

    def planes_per_group(self, config: Config) -> int:
        return 1 if self.lanewise else config.out_lanes // config.in_lanes

    def groups(self, config: Config) -> int:
        return ceil_div(self.target_planes, self.planes_per_group(config))

    def block_bytes(self, config: Config) -> int:
        return UnitCosts(config).block_bytes(self.lanewise, self.weight_bits, self.taps)

    def group_bytes(self, config: Config) -> int:
        """Of the weights of one group."""
        planes = 1 if self.lanewise else sum(self.source_planes)
        return planes * math.prod(self.window.kernel) * self.block_bytes(config)

    def weight_bytes(self, config: Config) -> int:
        if self.has_weights:
            return self.groups(config) * self.group_bytes(config)
        return self.block_bytes(config)

    def summed(self, axis: int, stored: Size) -> Size:
        """How many rows or columns of sums a tile has."""
        return stored * self.pool[axis] + axis * (self.taps - 1)

    def span(self, axis: int, stored: Size, taps: int) -> Size:
        """How many input positions, padding included, lie under a tile."""
        window = self.window
        pixels = self.summed(axis, stored)
        return (pixels - 1) * window.stride[axis] + (taps - 1) * window.dilation[axis] + 1

    def loaded(self, axis: int, stored: np.ndarray, taps: int) -> np.ndarray:
        return np.minimum(self.span(axis, stored, taps), self.source_size[axis])


def cycles(work: Work, tiling: Tiling[np.ndarray], config: Config) -> Cycles:
    """The slowest unit's time, and that of the first load and the last store."""
    costs, word, block_bytes = UnitCosts(config), config.word_bytes, work.block_bytes(config)
    (rows, columns), kernel = work.size, work.window.kernel
    groups, planes = work.groups(config), sum(work.source_planes)
    taps, pooled = kernel[0] * kernel[1], work.pool[0] * work.pool[1]
    down, across = -(-rows // tiling.rows), -(-columns // tiling.columns)
    last_rows = rows - (down - 1) * tiling.rows
    last_columns = columns - (across - 1) * tiling.columns
    tiles = down * across * work.repeats
    slots = -(-groups // tiling.groups)
    kernel_cuts = ceil_div(kernel[0], tiling.kernel[0]) * ceil_div(kernel[1], tiling.kernel[1])

    # For each tile: blocks of weights, chunks to a sum, and how often its input is loaded.
    if work.lanewise:
        blocks, chunks, reloads = groups * taps, kernel_cuts, np.ones_like(slots)
        loads, first_planes = slots * chunks, tiling.groups
    else:
        blocks, first_planes = groups * planes * taps, tiling.planes
        chunks = kernel_cuts * sum(-(-count // tiling.planes) for count in work.source_planes)
        reloads = np.where(chunks == 1, 1, slots)
        loads = reloads * chunks

    # A block takes its pixels' time or its own loading's. The last tile each way may be smaller.
    fill = costs.fill_cycles(work.lanewise, work.weight_bits) + 1
    streamed = fill * work.has_weights
    if work.stacked:
        array = tiles * slots * taps * costs.block_cycles(tiling.groups, tiling.rows)
    else:
        array = sum(
            (work.repeats * blocks * count_down * count_across)
            * np.maximum(costs.block_cycles(work.summed(0, h), work.summed(1, w)), streamed)
            for count_down, h in ((down - 1, tiling.rows), (1, last_rows))
            for count_across, w in ((across - 1, tiling.columns), (1, last_columns))
        )
    if not work.has_weights:  # the block that it holds still enters the array for each COMPUTE
        array = np.maximum(array, tiles * slots * chunks * fill)

    # Each port's bytes, and the rows of boxes that they come in.
    in_rows, in_columns = (
        work.loaded(axis, size, tiling.kernel[axis])
        for axis, size in enumerate((tiling.rows, tiling.columns))
    )
    all_rows = (down - 1) * in_rows + work.loaded(0, last_rows, tiling.kernel[0])
    all_columns = (across - 1) * in_columns + work.loaded(1, last_columns, tiling.kernel[1])
    plane_loads = work.repeats * planes * reloads * kernel_cuts
    load_bytes = plane_loads * all_rows * all_columns * word
    whole_rows = work.contiguous_rows[0] & (in_columns == work.source_size[1])
    load_rows = plane_loads * across * np.where(whole_rows, down, all_rows)

    stored_planes = work.stores * work.target_planes
    plane_stores = work.repeats * stored_planes
    store_bytes = plane_stores * rows * columns * word
    merged = (work.contiguous_rows[1] and pooled == work.taps == 1) & (across == 1)
    store_rows = plane_stores * across * np.where(merged, down, rows)
    channel_bytes = tiles * costs.record_bytes(stored_planes)
    weight_bytes = tiles * (blocks if work.has_weights else slots * chunks) * block_bytes
    instructions = tiles * (loads + slots * (chunks + work.stores))

    # What lies on chip takes none of the DRAM's time. The scratchpad gives a word in each cycle.
    chip = work.on_chip
    residuals_in_dram = work.has_residual and not chip.residual
    boxes_in_dram = residuals_in_dram + (not chip.target)
    operand_bytes = channel_bytes + residuals_in_dram * store_bytes
    operand_rows = tiles * stored_planes + residuals_in_dram * store_rows
    stored = costs.maps.charge(store_bytes, store_rows, tiling.columns * word, columns * word)
    traffic = (
        stored * boxes_in_dram
        + costs.maps.charge(channel_bytes)
        + costs.weights.charge(weight_bytes)
        + costs.program.charge(instructions * isa.INSTRUCTION_BYTES)
    )
    port_rate = min(costs.bandwidth, costs.maps.beat_bytes)
    first_load = in_rows * in_columns * first_planes
    if chip.source:
        loading = (load_bytes + chip.residual * store_bytes) / word + tiles * loads * COPY_CYCLES
    else:
        pitches = in_columns * word, work.source_size[1] * word
        traffic = traffic + costs.maps.charge(load_bytes, load_rows, *pitches)
        loading = _port_cycles(costs.maps, load_bytes, load_rows)
        first_load = first_load * word / port_rate
    drain = costs.drain_cycles(store_bytes * pooled, channel_bytes)
    if not chip.target:
        drain = np.maximum(drain, _port_cycles(costs.maps, store_bytes, store_rows))

    # Each unit's time: the array, the DRAM, three readers, the drain, and the fetch.
    units = np.array(
        np.broadcast_arrays(
            array,
            costs.dram_cycles(traffic),
            loading,
            _port_cycles(costs.weights, weight_bytes, tiles * slots * chunks),
            _port_cycles(costs.maps, operand_bytes, operand_rows),
            drain,
            instructions * max(costs.dispatch_cycles, costs.program.waiting_cycles(1, 0)),
        )
    )
    slowest = units.max(axis=0)
    last_planes = work.target_planes - (slots - 1) * tiling.groups * work.planes_per_group(config)
    last_bytes = last_rows * last_columns * last_planes * work.stores * word
    last_store = np.maximum(
        last_bytes * boxes_in_dram / port_rate, costs.drain_cycles(last_bytes * pooled, 0)
    )
    ends = first_load + last_store
    # While DRAM is the limit, the ends are part of its time; the first and last sums are not.
    one_chunk = array / (tiles * slots * chunks)
    return Cycles(
        slowest + _EXPOSED_SHARE * (units.sum(axis=0) - slowest),
        np.maximum(array + ends - slowest, np.minimum(ends, one_chunk)),
    )


def _port_cycles(port: Port, size: Amount, box_rows: Amount) -> np.ndarray:
    """For this many bytes in this many rows, with the DRAM to itself."""
    beats = port.beats(size)
    waiting = port.waiting_cycles(beats / port.burst_beats + box_rows, beats, ROW_CYCLES)
    return np.maximum(np.maximum(beats, waiting), box_rows * ROW_CYCLES)
