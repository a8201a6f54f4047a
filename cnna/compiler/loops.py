"""The LOADs, COMPUTEs and STOREs of one pass.

For each tile, for each slot's worth of output groups, the sums run over chunks of planes and
taps. A tile whose input is a single chunk is loaded once, for all its groups.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from cnna.compiler.constants import Constant
from cnna.compiler.layout import View
from cnna.compiler.tile import Chunk, TiledPass, cut
from cnna.costs.units import UnitCosts
from cnna.graph import Pair, Rescale
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.hardware.instructions import Command, Compute, Load, Store
from cnna.hardware.symbols import Address, Symbol

# Gives a loop its items, from stretches of items whose commands differ only in addresses.
Loop = Callable[[Sequence[Sequence[Any]]], Iterable[Any]]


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


class PassWriter:
    def __init__(self, tiled: TiledPass, on_chip: Container[Symbol], config: Config) -> None:
        self.tiled, self.one, self.work = tiled, tiled.whole, tiled.work
        self.on_chip, self.config, self.costs = on_chip, config, UnitCosts(config)
        self._reach = cache(self._reach_of)

    def commands(self, band: range, repeats: Sequence[Pair], loop: Loop) -> Iterator[Command]:
        """For these rows of results."""
        one, slots, chunks, reach = self.one, self.tiled.slots, self.tiled.chunks, self._reach
        stays = len(chunks) == 1 and not one.lanewise
        slot_stretches = _stretches(range(len(slots)), lambda _: None)
        chunk_stretches = _stretches(range(len(chunks)), lambda n: chunks[n].shape)
        down, across = self._tiles(0, band), self._tiles(1, range(one.target.columns))
        tiles = (
            (offsets, rows, columns)
            for offsets in loop([repeats])
            for rows in loop(down)
            for columns in loop(across)
        )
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
                store = self._store(target_offset, rows, columns, groups)
                if store.target and (offset := one.target.upper_offset):
                    yield store._replace(target=store.target.plus(offset), upper=True)
                yield store

    def _tiles(self, axis: int, part: range) -> list[list[range]]:
        """The stored rows or columns of each tile. Near an edge, padding makes them load less."""
        tiling = self.tiled.tiling
        kernel = cut(self.one.window.kernel[axis], tiling.kernel[axis])

        def shape(stored: range) -> object:
            reaches = (self._reach(axis, stored, taps) for taps in kernel)
            return [(each.loaded, each.pads) for each in reaches]

        return _stretches(cut(part.stop, (tiling.rows, tiling.columns)[axis], part.start), shape)

    def _reach_of(self, axis: int, stored: range, taps: range) -> _Reach:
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
            on_chip=source.symbol in self.on_chip,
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
        compute = Compute(
            weights=Address(weights),
            clear=chunk is self.tiled.chunks[0],
            finish=chunk is self.tiled.chunks[-1],
            free=free,
            diagonal=one.lanewise,
            hold=one.weights is None,
            maximum=one.maximum,
            rows=self.work.summed(0, size[0]),
            columns=self.work.summed(1, size[1]),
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
            taps=one.taps,
        )
        return _stacked(compute) if self.work.stacked else compute

    def _store(self, offset: int, rows: range, columns: range, groups: range) -> Store:
        one, target = self.one, self.one.target
        per_group = self.work.planes_per_group(self.config)
        first = groups.start * per_group
        planes = min(len(groups) * per_group, target.planes - first)
        corner = (first, rows.start, columns.start)
        height, width = len(rows), len(columns)
        if one.pool == (1, 1) and one.taps == 1:
            height, width = _longest_rows(target, height, width)
        sums_in_row = self.work.summed(1, width)
        sums = sums_in_row * self.work.summed(0, height)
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
            group_step=sums if self.work.stacked else self.config.accumulators_for(sums),
            low=one.rescale.low,
            high=one.rescale.high,
            gate=_gate(one.rescale),
            on_chip=self.work.on_chip.target,
            residual_on_chip=self.work.on_chip.residual,
            segments=Address(self.tiled.table) if self.tiled.table else None,
        )


def _stacked(compute: Compute) -> Compute:
    """The same sums as one group: each plane is a row of pixels, and each row becomes a column."""
    return compute._replace(
        groups=1,
        rows=compute.groups,
        row_step=compute.group_step,
        stride_y=0,
        columns=compute.rows,
        stride_x=compute.row_step,
        width=compute.rows * compute.row_step,
    )


def _gate(rescale: Rescale) -> isa.Gate:
    if rescale.lookup:
        return isa.Gate.GATED if rescale.lookup.gated else isa.Gate.DIRECT
    return isa.Gate.PRODUCT if rescale.multiplies else isa.Gate.NONE


def _longest_rows(view: View, rows: int, columns: int) -> Pair:
    """Rows that adjoin in memory go as one, in fewer bursts."""
    return (1, rows * columns) if columns * view.word_bytes == view.row_pitch else (rows, columns)
