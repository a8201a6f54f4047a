"""Stage 2: the starts of the core, and the shortcut that each layer takes there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

from cnna.compiler import tiling
from cnna.compiler.aliases import Aliases
from cnna.compiler.folding import best_fold
from cnna.compiler.layout import Fold
from cnna.compiler.lowering import Lowering
from cnna.compiler.partition import InCore, OnHost, Partition
from cnna.graph import Graph, Layer, Pair
from cnna.hardware.capabilities import Capability
from cnna.hardware.config import Config
from cnna.hardware.isa import NARROW_WEIGHT_BITS


class Pool(NamedTuple):
    layer: Layer
    kernel: Pair


@dataclass(frozen=True, eq=False)
class Job:
    """A layer for the core, with the pool that follows it if the drain does that too.

    A `free` one needs no instructions, since the layout does it. Each weight takes `weight_bits` in
    DRAM, except in lane-wise work.
    """

    layer: Layer
    lowering: Lowering[Any] = field(repr=False)
    weight_bits: int
    pool: Pool | None = None
    fold: Fold | None = None
    free: bool = False

    @property
    def output(self) -> str:
        return (self.pool.layer if self.pool else self.layer).output

    @property
    def pool_size(self) -> Pair:
        return self.pool.kernel if self.pool else (1, 1)

    @property
    def maps_read(self) -> tuple[str, ...]:
        """The tensors that it reads in their usual layout."""
        return self.layer.inputs[1:] if self.fold else self.layer.inputs


@dataclass(frozen=True)
class Start:
    """Jobs that the core does with no host between them."""

    jobs: tuple[Job, ...]


@dataclass(frozen=True)
class Schedule:
    """The host writes the tensors in `uploaded`, and needs those in `downloaded`."""

    order: tuple[Start | OnHost, ...]
    aliases: Aliases
    uploaded: frozenset[str]
    downloaded: frozenset[str]

    @property
    def starts(self) -> int:
        """How often the core is started for one batch. Free jobs alone do not start it."""
        starts = (start for start in self.order if isinstance(start, Start))
        return sum(not all(job.free for job in start.jobs) for start in starts)


def schedule(graph: Graph, placed: Partition, config: Config) -> Schedule:
    aliases = Aliases(config.in_lanes)
    items = list(_jobs(graph, placed, config, aliases))
    order: list[Start | OnHost] = []
    for on_core, alike in groupby(items, lambda item: isinstance(item, Job)):
        if on_core:
            order.append(Start(tuple(job for job in alike if isinstance(job, Job))))
        else:
            order += [item for item in alike if isinstance(item, OnHost)]

    jobs = [job for job in items if isinstance(job, Job)]
    made = frozenset(job.output for job in jobs)
    read = frozenset(name for job in jobs for name in job.maps_read)
    wanted = {port.tensor for port in graph.outputs}
    wanted.update(name for layer in placed.on_host for name in layer.inputs)
    return Schedule(tuple(order), aliases, read - made, made & wanted)


def _jobs(
    graph: Graph, placed: Partition, config: Config, aliases: Aliases
) -> Iterator[Job | OnHost]:
    pools = _pools(graph, placed)
    from_host = {port.tensor for port in graph.inputs} | {layer.output for layer in placed.on_host}
    fused: set[Layer] = set()
    widths = [config.word_bits]
    if Capability.NARROW_WEIGHTS in placed.capabilities:
        widths += NARROW_WEIGHT_BITS
    for each in _in_fewest_starts(placed):
        if isinstance(each, OnHost):
            yield each
        elif each.layer not in fused:
            layer, lowering = each.layer, each.lowering
            channels = lowering.copied_channels()
            free = channels is not None and aliases.absorb(layer, channels, graph)
            holding = (bits for bits in widths if bits >= lowering.weight_bits())
            job = Job(layer, lowering, min(holding, default=config.word_bits), free=free)
            pool, window = pools.get(layer.output), lowering.window_before_pool()
            if pool and window and tiling.pool_fits(window.stride, pool.kernel, config):
                job = replace(job, pool=pool)
                fused.add(pool.layer)
            if layer.inputs[0] in from_host and (window := lowering.window_to_fold()):
                fold = best_fold(layer, window, job.pool_size, job.weight_bits, graph, config)
                job = replace(job, fold=fold)
            yield job


def _in_fewest_starts(placed: Partition) -> list[InCore | OnHost]:
    """Host and core take turns, the host first, and each does all that it can in its turn."""
    turns: dict[str, int] = {}
    for each in placed.placements:
        ready = max(turns.get(name, 0) for name in each.layer.inputs)
        turns[each.layer.output] = ready + (ready % 2 != isinstance(each, InCore))
    return sorted(placed.placements, key=lambda each: turns[each.layer.output])


def _pools(graph: Graph, placed: Partition) -> dict[str, Pool]:
    """Those that a drain could do, by their inputs, which nothing else may read."""
    readers = graph.count_readers()
    return {
        each.layer.inputs[0]: Pool(each.layer, kernel)
        for each in placed.placements
        if isinstance(each, InCore)
        and (kernel := each.lowering.pool_for_drain())
        and readers[each.layer.inputs[0]] == 1
    }
