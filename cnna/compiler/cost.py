"""The cost model: about how many cycles a pass takes, for many tilings at once.

It is a closed formula, so that it can rank thousands. timeline.py times the chosen one closely.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from cnna.compiler.demands import DISPATCH_CYCLES, OPEN_BURSTS
from cnna.compiler.layout import ceil_div
from cnna.compiler.passes import Pass
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.network.layers import Pair, Window

Size = TypeVar("Size", int, np.ndarray)

_ROW_CYCLES = 4  # a port's address generator, for each row of a box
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


@dataclass(frozen=True)
class Work:
    """All that a pass's cost depends on."""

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

    @classmethod
    def of(cls, one: Pass) -> Work:
        source, target = one.sources[0], one.target
        return cls(
            (source.rows, source.columns),
            tuple(view.planes for view in one.sources),
            (target.rows, target.columns),
            target.planes,
            (
                source.row_pitch == source.columns * source.word_bytes,
                target.row_pitch == target.columns * target.word_bytes,
            ),
            Window(one.window.kernel, one.window.stride, one.window.dilation),
            one.pool,
            one.lanewise,
            one.weights is not None,
            one.residual is not None,
            len(one.repeats),
        )

    def planes_per_group(self, config: Config) -> int:
        return 1 if self.lanewise else config.out_lanes // config.in_lanes

    def groups(self, config: Config) -> int:
        return ceil_div(self.target_planes, self.planes_per_group(config))

    def block_bytes(self, config: Config) -> int:
        if self.lanewise:
            return max(config.word_bytes, config.weight_port_bits // 8)
        return config.word_bytes * config.out_lanes

    def span(self, axis: int, stored: Size, taps: int) -> Size:
        """How many input positions, padding included, lie under a tile."""
        window = self.window
        pixels = stored * self.pool[axis]
        return (pixels - 1) * window.stride[axis] + (taps - 1) * window.dilation[axis] + 1

    def loaded(self, axis: int, stored: np.ndarray, taps: int) -> np.ndarray:
        return np.minimum(self.span(axis, stored, taps), self.source_size[axis])


def cycles(work: Work, tiling: Tiling[np.ndarray], config: Config) -> np.ndarray:
    """The slowest unit's time, plus the first load and the last store, which nothing hides."""
    word, rate, latency = config.word_bytes, config.dram_bytes_per_cycle, config.dram_latency_cycles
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
    block_beats = work.block_bytes(config) * 8 // config.weight_port_bits
    fill = block_beats * (config.in_lanes if work.lanewise else 1) + 1
    shortest = max(isa.MIN_BLOCK_CYCLES, fill if work.has_weights else 0)
    array = sum(
        work.repeats * blocks * count_down * count_across * np.maximum(h * w * pooled, shortest)
        for count_down, h in ((down - 1, tiling.rows), (1, last_rows))
        for count_across, w in ((across - 1, tiling.columns), (1, last_columns))
    )

    def port(size: np.ndarray | int, box_rows: np.ndarray | int, bits: int) -> np.ndarray:
        """Cycles for this many bytes in this many rows, with the port to itself."""
        beats = size * 8 / bits
        bursts = beats / config.burst_beats + box_rows
        waiting = (bursts * (latency + _ROW_CYCLES) + beats) / OPEN_BURSTS
        return np.maximum(np.maximum(beats, waiting), box_rows * _ROW_CYCLES)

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

    plane_stores = work.repeats * work.target_planes
    store_bytes = plane_stores * rows * columns * word
    merged = (work.contiguous_rows[1] and pooled == 1) & (across == 1)
    store_rows = plane_stores * across * np.where(merged, down, rows)
    channel_bytes = tiles * work.target_planes * config.in_lanes * isa.CHANNEL.size
    operand_bytes = channel_bytes + work.has_residual * store_bytes
    operand_rows = tiles * work.target_planes + work.has_residual * store_rows
    weight_bytes = tiles * (blocks if work.has_weights else slots) * work.block_bytes(config)
    instructions = tiles * (loads + slots * chunks + slots)
    traffic = load_bytes + store_bytes + operand_bytes + weight_bytes

    # Each unit's time: the array, the DRAM, three readers, the drain, and the fetch.
    map_bits = config.map_port_bits
    dispatch = isa.INSTRUCTION_BYTES * 8 // config.axi_bits + DISPATCH_CYCLES
    drain = (store_bytes * pooled + channel_bytes) * 8 / map_bits
    units = np.array(
        np.broadcast_arrays(
            array,
            (traffic + instructions * isa.INSTRUCTION_BYTES) / rate,
            port(load_bytes, load_rows, map_bits),
            port(weight_bytes, tiles * slots * chunks, config.weight_port_bits),
            port(operand_bytes, operand_rows, map_bits),
            np.maximum(drain, port(store_bytes, store_rows, map_bits)),
            instructions * max(dispatch, latency / OPEN_BURSTS),
        )
    )
    slowest = units.max(axis=0)
    port_rate = min(rate, map_bits / 8)
    first_load = in_rows * in_columns * first_planes * word / port_rate
    last_planes = work.target_planes - (slots - 1) * tiling.groups * work.planes_per_group(config)
    last_store = last_rows * last_columns * last_planes * word * (1 + work.has_residual)
    last_store = np.maximum(last_store / port_rate, last_store * pooled * 8 / map_bits)
    ends = first_load + last_store
    # While DRAM is the limit, the ends are part of its time; the first and last sums are not.
    one_chunk = array / (tiles * slots * chunks)
    total = np.maximum(array + ends, slowest + np.minimum(ends, one_chunk))
    return total + _EXPOSED_SHARE * (units.sum(axis=0) - slowest)


def fence_cycles(config: Config) -> int:
    """From a layer's last sum to the next one's first: a write, a read and the pipeline."""
    return 2 * config.dram_latency_cycles + config.in_lanes + 50
