"""Stage 3: each job as passes, cut into tiles that fit the core's buffers.

Every map and constant gets its symbol here, and no symbol has a place yet.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from cnna.compiler import constants, tiling
from cnna.compiler.constants import Constant
from cnna.compiler.layout import View, new_map, value_type
from cnna.compiler.lowering import Site
from cnna.compiler.partition import OnHost
from cnna.compiler.passes import Pass
from cnna.compiler.program import Transfer
from cnna.compiler.schedule import Job, Schedule, Start
from cnna.costs.formula import Tiling, Work
from cnna.costs.units import UnitCosts
from cnna.errors import CnnaError
from cnna.graph import Graph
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


@dataclass(frozen=True)
class TiledPass:
    """For each tile, the groups of each of `slots` are summed over `chunks`, and then stored.

    `cycles` are the formula's, and `weights[slot][chunk]` are the blocks of one COMPUTE. If the
    core does not hold the pass's `table` yet, it `loads_table`. `padding` has the pad words, if the
    channels' differ.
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
    loads_table: bool
    padding: Constant | None

    @property
    def tiles(self) -> int:
        target, tiling = self.whole.target, self.tiling
        down, across = ceil_div(target.rows, tiling.rows), ceil_div(target.columns, tiling.columns)
        return down * across * len(self.whole.repeats)

    @property
    def constants(self) -> list[Constant]:
        """Each once, in the order of their first use."""
        weights = dict.fromkeys(blocks for slot in self.weights for blocks in slot)
        return [*weights, self.channels, *filter(None, (self.table, self.padding))]


@dataclass(frozen=True)
class TiledJob:
    """`maps` are all that it reads and writes, but for its `folded` input."""

    job: Job
    maps: tuple[View, ...]
    folded: View | None
    passes: tuple[TiledPass, ...]


@dataclass(frozen=True)
class TiledStart:
    """`log` has room for a record of the counters after each job."""

    jobs: tuple[TiledJob, ...]
    uploads: tuple[Transfer, ...]
    downloads: tuple[Transfer, ...]
    log: Symbol


def tile(
    graph: Graph, plan: Schedule, config: Config, batch: int, page_bytes: int | None = None
) -> tuple[TiledStart | OnHost, ...]:
    if graph.format.bits > config.word_bits:
        raise CnnaError(
            f"the network is in {graph.format}, but the core's words have {config.word_bits} "
            "bits. Export it in a narrower format, or use a 16-bit core."
        )
    tiler = _Tiler(graph, plan, config, batch, page_bytes)
    return tuple(tiler.start(item) if isinstance(item, Start) else item for item in plan.order)


def cut(total: int, size: int) -> list[range]:
    return [range(first, min(first + size, total)) for first in range(0, total, size)]


class _Tiler:
    def __init__(
        self, graph: Graph, plan: Schedule, config: Config, batch: int, page_bytes: int | None
    ) -> None:
        self._graph, self._plan, self._config = graph, plan, config
        self._batch, self._page_bytes = batch, page_bytes
        self._to_upload = set(plan.uploaded)  # each goes with the first start that reads it
        self._home = cache(self._new_home)
        self._tables: dict[bytes, Constant] = {}  # layers with one function share one
        self._held_table: Constant | None = None

    def start(self, start: Start) -> TiledStart:
        self._held_table = None
        jobs = tuple(map(self._job, start.jobs))
        downloads = tuple(
            Transfer(job.output, self._view(job.output))
            for job in start.jobs
            if job.output in self._plan.downloaded
        )
        log = Symbol("log", len(jobs) * isa.COUNTERS.size)
        return TiledStart(jobs, tuple(self._uploads(jobs)), downloads, log)

    def _uploads(self, jobs: tuple[TiledJob, ...]) -> Iterator[Transfer]:
        for tiled in jobs:
            for name in tiled.job.maps_read:
                if name in self._to_upload:
                    self._to_upload.remove(name)
                    yield Transfer(name, self._view(name))
            if tiled.folded:
                yield Transfer(tiled.job.layer.inputs[0], tiled.folded, tiled.job.fold)

    def _new_home(self, name: str) -> View:
        tensor = self._graph.tensors[name]
        return new_map(name, tensor.shape, self._config, self._batch, tensor.format.bits)

    def _view(self, name: str) -> View:
        tensor, lanes = self._graph.tensors[name], self._config.in_lanes
        home, plane = self._plan.aliases.home(name)
        view = self._home(home).some_planes(plane, ceil_div(tensor.shape[0], lanes))
        return view.padded_with(tensor.channel_zero_points, lanes)

    def _job(self, job: Job) -> TiledJob:
        inputs, target = [self._view(name) for name in job.maps_read], self._view(job.output)
        maps, folded = (*inputs, target), None
        if job.free:
            return TiledJob(job, maps, None, ())
        if job.fold:
            name = job.layer.inputs[0]
            shape = job.fold.folded_shape(self._graph.tensors[name].shape[0])
            bits = self._graph.format.bits
            folded = new_map(f"{name}.folded", shape, self._config, self._batch, bits)
            inputs.insert(0, folded)
        site = Site(self._config, self._batch, inputs, target, job.pool_size, job.fold)
        passes = job.lowering.passes(site)
        names = (f"{job.layer.name}.pass{n}" for n in range(len(passes)))
        tile_pass = partial(self._pass, job.weight_bits)
        tiled = map(tile_pass, passes, names if len(passes) > 1 else [job.layer.name])
        return TiledJob(job, maps, folded, tuple(tiled))

    def _pass(self, weight_bits: int, one: Pass, name: str) -> TiledPass:
        config = self._config
        work = one.work(config.word_bits if one.lanewise else weight_bits)
        tiles, cycles = tiling.choose(work, config)
        if self._page_bytes:
            tiles = tiling.within_page(tiles, work, config, self._page_bytes)
        slots, chunks = cut(work.groups(config), tiles.groups), _chunks(one, tiles)
        channels = Constant(
            f"{name}.channels",
            UnitCosts(config).record_bytes(one.target.planes),
            partial(_channel_records, one, config),
        )
        weights = _weights(one, work, f"{name}.weights", slots, chunks, config)
        table = self._table(one.rescale.lookup.table, name) if one.rescale.lookup else None
        loads_table = table not in (None, self._held_table)
        self._held_table = table or self._held_table
        padding = None
        if work.pad_words:
            words = one.padding.astype(value_type(config))
            padding = Constant(f"{name}.padding", words.nbytes, words.copy)
        return TiledPass(
            one, work, tiles, cycles, slots, chunks, weights, channels, table, loads_table, padding
        )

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
        make = partial(_weight_blocks, weights, work.weight_bits, groups, chunk, config)
        return Constant(f"{name}[{slot},{number}]", size, make)

    return [[blocks(slot, n) for n in range(len(chunks))] for slot in range(len(slots))]


def _weight_blocks(
    weights: np.ndarray, bits: int, groups: range, chunk: Chunk, config: Config
) -> np.ndarray:
    taps = (_scaled(chunk.kernel_rows, 1), _scaled(chunk.kernel_columns, 1))
    if weights.ndim == 3:
        return constants.diagonal_blocks(weights[(_scaled(groups, config.in_lanes), *taps)], config)
    inputs = _scaled(chunk.planes, config.in_lanes, chunk.planes_before)
    part = weights[(_scaled(groups, config.out_lanes), inputs, *taps)]
    return constants.weight_blocks(part, bits, config)


def _scaled(part: range, factor: int, offset: int = 0) -> slice:
    return slice((offset + part.start) * factor, (offset + part.stop) * factor)
