"""Stage 4: each job's passes, cut into tiles that fit the core's buffers, and the jobs' turns.

Every constant gets its symbol here, and no symbol has a place in DRAM yet.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from cnna.compiler import constants, tiling
from cnna.compiler.constants import Constant
from cnna.compiler.fuse import Fusion
from cnna.compiler.layout import View, value_type
from cnna.compiler.maps import Maps
from cnna.compiler.partition import OnHost
from cnna.compiler.passes import Pass
from cnna.compiler.program import Transfer
from cnna.compiler.schedule import Job, Schedule, Start
from cnna.costs.formula import Tiling, Work
from cnna.costs.units import UnitCosts
from cnna.graph import Pair
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.hardware.symbols import Symbol
from cnna.integers import ceil_div


class Chunk(NamedTuple):
    """The part of a sum that one COMPUTE adds."""

    source: View
    planes_before: int  # in earlier sources
    planes: range
    kernel_rows: range
    kernel_columns: range

    @property
    def shape(self) -> tuple[int, range, range]:
        return len(self.planes), self.kernel_rows, self.kernel_columns


@dataclass(frozen=True, eq=False)
class TiledPass:
    """For each tile, the groups of each of `slots` are summed over `chunks`, and then stored.

    `cycles` are the formula's, and `weights[slot][chunk]` are the blocks of one COMPUTE.
    `padding` has the pad words, if the channels' differ.
    """

    whole: Pass
    work: Work = field(repr=False)
    tiling: Tiling[int]
    cycles: int
    slots: list[range] = field(repr=False)
    chunks: list[Chunk] = field(repr=False)
    weights: list[list[Constant]] = field(repr=False)
    channels: Constant
    table: Constant | None
    padding: Constant | None

    @property
    def constants(self) -> list[Constant]:
        """Each once, in the order of their first use."""
        weights = dict.fromkeys(blocks for slot in self.weights for blocks in slot)
        return [*weights, self.channels, *filter(None, (self.table, self.padding))]


@dataclass(frozen=True, eq=False)
class TiledJob:
    """`maps` are all that it reads, but for its `folded` input, and last the one that it writes."""

    job: Job
    maps: tuple[View, ...]
    folded: View | None
    passes: tuple[TiledPass, ...]


class Part(NamedTuple):
    """Some of a pass's `rows` of results, in some of its `repeats`."""

    tiled: TiledPass
    rows: range
    repeats: Sequence[Pair]

    @property
    def tiles(self) -> int:
        target, size = self.tiled.whole.target, self.tiled.tiling
        down, across = ceil_div(len(self.rows), size.rows), ceil_div(target.columns, size.columns)
        return down * across * len(self.repeats)

    @property
    def cycles(self) -> int:
        whole = self.tiled.whole
        share = len(self.rows) * len(self.repeats) / (whole.target.rows * len(whole.repeats))
        return round(self.tiled.cycles * share)


class Turn(NamedTuple):
    """A job, or in a chain one band of it: these `rows` of its output, for one `sample`."""

    tiled: TiledJob
    rows: range | None = None
    sample: int = 0

    def parts(self) -> Iterator[Part]:
        output = self.tiled.maps[-1]
        for one in self.tiled.passes:
            target, repeats = one.whole.target, one.whole.repeats
            if self.rows is None:
                yield Part(one, range(target.rows), repeats)
                continue
            above = target.address.offset % output.plane_pitch // output.row_pitch
            first, stop = self.rows.start - above, self.rows.stop - above
            if rows := range(max(first, 0), min(stop, target.rows)):
                yield Part(one, rows, repeats[self.sample : self.sample + 1])


@dataclass(frozen=True)
class TiledStart:
    """The core does its `turns` in order, and `log` has room for a record after each.

    The maps in `on_chip` stay there. Those that the host reads even so are stored twice.
    """

    jobs: tuple[TiledJob, ...]
    turns: tuple[Turn, ...] = field(repr=False)
    on_chip: frozenset[Symbol] = field(repr=False)
    uploads: tuple[Transfer, ...]
    downloads: tuple[Transfer, ...]
    log: Symbol


def tile(
    plan: Schedule, maps: Maps, fusion: Fusion, keep_all: bool, page_bytes: int | None
) -> tuple[TiledStart | OnHost, ...]:
    tiler = _Tiler(plan, maps, fusion, keep_all, page_bytes)
    return tuple(tiler.start(item) if isinstance(item, Start) else item for item in plan.order)


def cut(total: int, size: int, first: int = 0) -> list[range]:
    return [range(start, min(start + size, total)) for start in range(first, total, size)]


class _Tiler:
    def __init__(
        self, plan: Schedule, maps: Maps, fusion: Fusion, keep_all: bool, page_bytes: int | None
    ) -> None:
        self._plan, self._maps, self._config = plan, maps, maps.config
        self._keep_all, self._page_bytes = keep_all, page_bytes
        self._on_chip = frozenset(fusion.rings)
        self._chains = {bands.chain.links[-1].job: bands for bands in fusion.chains}
        self._band_rows = {
            link.job: link.pace.scale * rows
            for chain, rows in fusion.chains
            for link in chain.links
        }
        self._to_upload = set(plan.uploaded)  # each goes with the first start that reads it
        self._tables: dict[bytes, Constant] = {}  # layers with one function share one

    def start(self, start: Start) -> TiledStart:
        jobs = {job: self._job(job) for job in start.jobs}
        turns = tuple(self._turns(jobs))
        downloads = tuple(
            Transfer(job.output, self._maps.view(job.output))
            for job in jobs
            if self._keep_all or job.output in self._plan.downloaded
        )
        log = Symbol("log", len(turns) * isa.COUNTERS.size)
        tiled = tuple(jobs.values())
        return TiledStart(tiled, turns, self._on_chip, tuple(self._uploads(tiled)), downloads, log)

    def _turns(self, jobs: dict[Job, TiledJob]) -> Iterator[Turn]:
        for job, tiled in jobs.items():
            if job in self._chains:
                chain, rows = self._chains[job]
                for sample, (each, made) in product(range(self._maps.batch), chain.turns(rows)):
                    yield Turn(jobs[each], made, sample)
            elif job not in self._band_rows:
                yield Turn(tiled)

    def _uploads(self, jobs: tuple[TiledJob, ...]) -> Iterator[Transfer]:
        for tiled in jobs:
            for name in tiled.job.maps_read:
                if name in self._to_upload:
                    self._to_upload.remove(name)
                    yield Transfer(name, self._maps.view(name))
            if tiled.folded:
                yield Transfer(tiled.job.layer.inputs[0], tiled.folded, tiled.job.fold)

    def _job(self, job: Job) -> TiledJob:
        inputs, folded, target = self._maps.of_job(job)
        passes = [] if job.free else self._maps.passes(job, job in self._band_rows)
        names = (f"{job.layer.name}.pass{n}" for n in range(len(passes)))
        tiled = map(partial(self._pass, job), passes, names if passes[1:] else [job.layer.name])
        return TiledJob(job, (*inputs, target), folded, tuple(tiled))

    def _pass(self, job: Job, one: Pass, name: str) -> TiledPass:
        config = self._config
        work = one.work(job.weight_bits, self._on_chip)
        tiles, cycles = self._tiling(work, self._band_rows.get(job))
        slots, chunks = cut(work.groups(config), tiles.groups), _chunks(one, tiles)
        channels = Constant(
            f"{name}.channels",
            UnitCosts(config).record_bytes(one.target.planes),
            partial(_channel_records, one, config),
        )
        weights = _weights(one, work, f"{name}.weights", slots, chunks, config)
        table = self._table(one.rescale.lookup.table, name) if one.rescale.lookup else None
        padding = None
        if work.pad_words:
            words = one.padding.astype(value_type(config))
            padding = Constant(f"{name}.padding", words.nbytes, words.copy)
        return TiledPass(one, work, tiles, cycles, slots, chunks, weights, channels, table, padding)

    def _tiling(self, work: Work, band_rows: int | None) -> tuple[Tiling[int], int]:
        """With the cycles of the whole pass. All its bands are cut as a full one is."""
        rows, columns = work.size
        band = replace(work, size=(min(band_rows, rows), columns), repeats=1) if band_rows else work
        tiles, cycles = tiling.choose(band, self._config)
        if self._page_bytes:
            tiles = tiling.within_page(tiles, work, self._config, self._page_bytes)
        return tiles, cycles * rows * work.repeats // (band.size[0] * band.repeats)

    def _table(self, knots: np.ndarray, name: str) -> Constant:
        new = Constant(f"{name}.table", isa.TABLE_BYTES, partial(constants.segment_records, knots))
        return self._tables.setdefault(knots.tobytes(), new)


def _channel_records(one: Pass, config: Config) -> np.ndarray:
    rescale = one.rescale
    if config.pairing and not one.lanewise:  # a diagonal has no two weights in a column
        assert one.weights is not None
        rescale = constants.for_pairing(rescale, one.weights)
    return constants.channel_records(rescale, config)


def _chunks(one: Pass, tiles: Tiling[int]) -> list[Chunk]:
    rows, columns = map(cut, one.window.kernel, tiles.kernel)
    chunks, before = [], 0
    for source in one.sources:
        planes = [range(1)] if one.lanewise else cut(source.planes, tiles.planes)
        chunks += [Chunk(source, before, *parts) for parts in product(planes, rows, columns)]
        before += source.planes
    return chunks


def _weights(
    one: Pass, work: Work, name: str, slots: list[range], chunks: list[Chunk], config: Config
) -> list[list[Constant]]:
    weights, block_bytes = one.weights, work.block_bytes(config)
    if weights is None:
        ones = np.ones((config.in_lanes, 1, 1), np.int16)
        held = Constant(name, block_bytes, partial(constants.diagonal_blocks, ones, config))
        return [[held] * len(chunks)] * len(slots)

    def blocks(slot: int, number: int) -> Constant:
        groups, chunk = slots[slot], chunks[number]
        taps = len(chunk.kernel_rows) * len(chunk.kernel_columns)
        size = len(groups) * len(chunk.planes) * taps * block_bytes
        make = partial(_weight_blocks, weights, work, groups, chunk, config)
        return Constant(f"{name}[{slot},{number}]", size, make)

    return [[blocks(slot, n) for n in range(len(chunks))] for slot in range(len(slots))]


def _weight_blocks(
    weights: np.ndarray, work: Work, groups: range, chunk: Chunk, config: Config
) -> np.ndarray:
    taps = (_scaled(chunk.kernel_rows, 1), _scaled(chunk.kernel_columns, work.taps))
    if work.lanewise:
        part = weights[(_scaled(groups, config.in_lanes), *taps)]
        return constants.diagonal_blocks(part, config, work.taps)
    inputs = _scaled(chunk.planes, config.in_lanes, chunk.planes_before)
    part = weights[(_scaled(groups, config.out_lanes), inputs, *taps)]
    return constants.weight_blocks(part, work.weight_bits, config)


def _scaled(part: range, factor: int, offset: int = 0) -> slice:
    return slice((offset + part.start) * factor, (offset + part.stop) * factor)
