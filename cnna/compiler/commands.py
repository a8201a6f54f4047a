"""Stage 5: the typed commands of each start, with symbols for addresses.

For each tile, for each slot's worth of output groups, the sums run over chunks of planes and
taps. A tile whose input is a single chunk is loaded once, for all its groups.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

from cnna.compiler.constants import Constant
from cnna.compiler.layout import View
from cnna.compiler.program import Step, Transfer
from cnna.compiler.tile import Chunk, TiledJob, TiledPass, TiledStart, cut
from cnna.costs.units import UnitCosts
from cnna.graph import Pair, Rescale
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.hardware.instructions import Command, Compute, Fence, Load, Store
from cnna.hardware.symbols import Address, Symbol

# Gives a loop its items, from stretches of items whose commands differ only in addresses.
Loop = Callable[[Sequence[Sequence[Any]]], Iterable[Any]]


@dataclass(frozen=True)
class Routine:
    """One start of the core, before it is packed into a Run. `steps` divide up the commands."""

    commands: tuple[Command, ...]
    uploads: tuple[Transfer, ...]
    downloads: tuple[Transfer, ...]
    steps: tuple[Step, ...]
    log: Symbol

    def by_step(self) -> Iterator[tuple[Step, tuple[Command, ...]]]:
        rest = iter(self.commands)
        return ((step, tuple(islice(rest, step.instructions))) for step in self.steps)


def commands(start: TiledStart, config: Config) -> Routine:
    costs, records = UnitCosts(config), 0
    everything: list[Command] = []
    steps = []
    for tiled in start.jobs:
        name, pool = tiled.job.layer.name, tiled.job.pool
        if tiled.passes:
            made = list(job_commands(tiled, start.log, records, config))
            cycles = sum(one.cycles for one in tiled.passes) + costs.fence_cycles
            steps.append(Step(name, len(made), sum(map(costs.dram_bytes, made)), cycles))
            everything += made
            records += 1
        else:
            steps.append(Step(name))
        if pool:
            steps.append(Step(pool.layer.name, fused_into=name))
    return Routine(tuple(everything), start.uploads, start.downloads, tuple(steps), start.log)


def job_commands(
    job: TiledJob, log: Symbol, record: int, config: Config, loop: Loop = chain.from_iterable
) -> Iterator[Command]:
    for one in job.passes:
        yield from _Writer(one, config).commands(loop)
    yield logging_fence(log, record)


def logging_fence(log: Symbol, record: int) -> Fence:
    return Fence(log=True, target=Address(log, record * isa.COUNTERS.size))


def _stretches(items: Sequence[Any], shape: Callable[[Any], object]) -> list[list[Any]]:
    """The first and the last item stand alone, since they carry the flags."""
    middle = [list(alike) for _, alike in groupby(items[1:-1], shape)]
    return [[items[0]], *middle, [items[-1]]] if len(items) > 1 else [list(items)]


class _Reach(NamedTuple):
    """What a tile and some taps read along one axis."""

    first: int  # of the positions loaded
    loaded: int
    start: int  # the first tap's position, from `first`
    valid: int  # `loaded`, or 0 where all is padding
    pads: bool


class _Writer:
    def __init__(self, tiled: TiledPass, config: Config) -> None:
        self.tiled, self.one, self.work = tiled, tiled.whole, tiled.work
        self.config, self.costs = config, UnitCosts(config)

    def commands(self, loop: Loop) -> Iterator[Command]:
        one, slots, chunks = self.one, self.tiled.slots, self.tiled.chunks
        reach = cache(self._reach)
        stays = len(chunks) == 1 and not one.lanewise
        slot_stretches = _stretches(range(len(slots)), lambda _: None)
        chunk_stretches = _stretches(range(len(chunks)), lambda n: chunks[n].shape)
        down, across = self._tiles(0), self._tiles(1)
        tiles = (
            (offsets, rows, columns)
            for offsets in loop([one.repeats])
            for rows in loop(down)
            for columns in loop(across)
        )
        loads_table = self.tiled.loads_table
        for (source_offset, target_offset), rows, columns in tiles:
            for slot in loop(slot_stretches):
                groups = slots[slot]
                for n in loop(chunk_stretches):
                    chunk = chunks[n]
                    y = reach(0, rows, chunk.kernel_rows)
                    x = reach(1, columns, chunk.kernel_columns)
                    if not stays or groups is slots[0]:
                        planes = groups if one.lanewise else chunk.planes
                        yield self._load(chunk, source_offset, planes, y, x)
                    yield self._compute(
                        (len(rows), len(columns)),
                        len(groups),
                        chunk,
                        y,
                        x,
                        self.tiled.weights[slot][n],
                        free=not stays or groups is slots[-1],
                    )
                store = self._store(target_offset, rows, columns, groups, loads_table)
                if store.target and (offset := one.target.upper_offset):
                    yield store._replace(target=store.target.plus(offset), upper=True)
                    store = store._replace(load_table=False)
                yield store
                loads_table = False

    def _tiles(self, axis: int) -> list[list[range]]:
        """The stored rows or columns of each tile. Near an edge, padding makes them load less."""
        tiling = self.tiled.tiling
        kernel = cut(self.one.window.kernel[axis], tiling.kernel[axis])

        def shape(stored: range) -> object:
            reaches = (self._reach(axis, stored, taps) for taps in kernel)
            return [(each.loaded, each.pads) for each in reaches]

        return _stretches(cut(self.work.size[axis], (tiling.rows, tiling.columns)[axis]), shape)

    def _reach(self, axis: int, stored: range, taps: range) -> _Reach:
        window = self.one.window
        start = (
            stored.start * self.one.pool[axis] * window.stride[axis]
            + taps.start * window.dilation[axis]
            - window.pads[axis]
        )
        span = self.work.span(axis, len(stored), len(taps))
        first, stop = max(start, 0), min(start + span, self.work.source_size[axis])
        if stop <= first:
            return _Reach(0, 1, 0, 0, True)
        return _Reach(first, stop - first, start - first, stop - first, stop - first < span)

    def _pad_words(self, y: _Reach, x: _Reach) -> Constant | None:
        return self.tiled.padding if y.pads or x.pads else None

    def _load(self, chunk: Chunk, offset: int, planes: range, y: _Reach, x: _Reach) -> Load:
        source, words = chunk.source, self._pad_words(y, x)
        rows, columns = _longest_rows(source, y.loaded, x.loaded)
        first_word = (chunk.planes_before + planes.start) * source.word_bytes
        return Load(
            source=source.at(planes.start, y.first, x.first).plus(offset),
            columns=columns,
            rows=rows,
            planes=len(planes),
            row_stride=source.row_pitch,
            plane_stride=source.plane_pitch,
            pad_words=words is not None,
            padding=Address(words, first_word) if words else None,
        )

    def _compute(
        self,
        size: Pair,
        groups: int,
        chunk: Chunk,
        y: _Reach,
        x: _Reach,
        weights: Constant,
        free: bool,
    ) -> Compute:
        one, window = self.one, self.one.window
        plane_words, pad_words = y.loaded * x.loaded, self._pad_words(y, x) is not None
        box = pad_words * (groups if one.lanewise else len(chunk.planes))
        return Compute(
            weights=Address(weights),
            clear=chunk is self.tiled.chunks[0],
            finish=chunk is self.tiled.chunks[-1],
            free=free,
            diagonal=one.lanewise,
            hold=one.weights is None,
            maximum=one.maximum,
            rows=size[0] * one.pool[0],
            columns=size[1] * one.pool[1],
            kernel_rows=len(chunk.kernel_rows),
            kernel_columns=len(chunk.kernel_columns),
            planes=len(chunk.planes),
            groups=groups,
            weight_beats=weights.size // self.costs.weights.beat_bytes,
            start=box + y.start * x.loaded + x.start,
            row_step=window.stride[0] * x.loaded,
            kernel_row_step=window.dilation[0] * x.loaded,
            plane_step=plane_words,
            group_step=plane_words if one.lanewise else 0,
            y=y.start,
            x=x.start,
            stride_y=window.stride[0],
            stride_x=window.stride[1],
            dilation_y=window.dilation[0],
            dilation_x=window.dilation[1],
            height=y.valid,
            width=x.valid,
            pad_value=0 if self.work.pad_words else int(one.padding),
            pad_words=pad_words,
            weight_bits=self.work.weight_bits % self.config.word_bits,
        )

    def _store(
        self, offset: int, rows: range, columns: range, groups: range, loads_table: bool
    ) -> Store:
        one, target = self.one, self.one.target
        per_group = self.work.planes_per_group(self.config)
        first = groups.start * per_group
        planes = min(len(groups) * per_group, target.planes - first)
        corner = (first, rows.start, columns.start)
        height, width = len(rows), len(columns)
        if one.pool == (1, 1):
            height, width = _longest_rows(target, height, width)
        sums_in_row = width * one.pool[1]
        return Store(
            target=target.at(*corner).plus(offset),
            channels=Address(self.tiled.channels, self.costs.record_bytes(first)),
            residual=one.residual.at(*corner).plus(offset) if one.residual else None,
            narrow=one.lanewise,
            add_residual=one.residual is not None,
            rows=height,
            columns=width,
            planes=planes,
            row_stride=target.row_pitch,
            plane_stride=target.plane_pitch,
            pool_rows=one.pool[0],
            pool_columns=one.pool[1],
            pool_row_step=sums_in_row,
            row_step=sums_in_row * one.pool[0],
            group_step=self.config.accumulators_for(sums_in_row * one.pool[0] * height),
            low=one.rescale.low,
            high=one.rescale.high,
            gate=_gate(one.rescale),
            load_table=loads_table,
            segments=Address(self.tiled.table) if self.tiled.table else None,
        )


def _gate(rescale: Rescale) -> isa.Gate:
    if rescale.lookup:
        return isa.Gate.GATED if rescale.lookup.gated else isa.Gate.DIRECT
    return isa.Gate.PRODUCT if rescale.multiplies else isa.Gate.NONE


def _longest_rows(view: View, rows: int, columns: int) -> Pair:
    """Rows that adjoin in memory go as one, in fewer bursts."""
    return (1, rows * columns) if columns * view.word_bytes == view.row_pitch else (rows, columns)
