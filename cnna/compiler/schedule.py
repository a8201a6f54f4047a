"""Decides how the core takes each layer: with a pool in its drain, and with a folded input."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from itertools import product

from cnna.compiler import tiling
from cnna.compiler.cost import Work
from cnna.compiler.layout import Fold, ceil_div
from cnna.hardware.config import Config
from cnna.network.graph import Graph
from cnna.network.layers import Conv, Host, Layer, MaxPool, Pair, Window

# A folded input is larger, and the host writes it: each byte costs about this many DRAM reads.
_HOST_BYTE_COST = 2
_MOST_FOLDED_PLANES = 16


@dataclass(frozen=True)
class Job:
    """A layer for the core, with the max-pool that follows it if the drain does that too."""

    layer: Layer
    pool: MaxPool | None = None
    fold: Fold | None = None

    @property
    def output(self) -> str:
        return (self.pool or self.layer).output

    @property
    def pool_size(self) -> Pair:
        return self.pool.window.kernel if self.pool else (1, 1)

    @property
    def maps_read(self) -> tuple[str, ...]:
        """The tensors that it reads in their usual layout."""
        return self.layer.inputs[1:] if self.fold else self.layer.inputs


def schedule(graph: Graph, config: Config) -> list[Job | Host]:
    readers = Counter(name for layer in graph.layers for name in layer.inputs)
    readers.update(port.tensor for port in graph.outputs)
    pools = {layer.inputs[0]: layer for layer in graph.layers if isinstance(layer, MaxPool)}
    from_host = {port.tensor for port in graph.inputs}
    fused: set[Layer] = set()
    order: list[Job | Host] = []
    for layer in graph.layers:
        if isinstance(layer, Host):
            from_host.add(layer.output)
            order.append(layer)
        elif isinstance(layer, Conv):
            job = Job(layer)
            pool = pools.get(layer.output)
            if pool and readers[layer.output] == 1 and _drain_can_pool(layer, pool, graph, config):
                job = Job(layer, pool)
                fused.add(pool)
            if layer.inputs[0] in from_host:
                job = replace(job, fold=_best_fold(layer, job.pool_size, graph, config))
            order.append(job)
        elif layer not in fused:
            order.append(Job(layer))
    return order


def _drain_can_pool(conv: Conv, pool: MaxPool, graph: Graph, config: Config) -> bool:
    """The windows must tile the map exactly, so that every sum is made once."""
    _, rows, columns = graph.tensors[conv.output].shape
    kernel = pool.window.kernel
    return (
        len(conv.inputs) == 1
        and pool.window == Window(kernel, kernel)
        and rows % kernel[0] == columns % kernel[1] == 0
        and tiling.pool_fits(conv.window.stride, kernel, config)
    )


def _best_fold(conv: Conv, pool: Pair, graph: Graph, config: Config) -> Fold | None:
    channels, *size = graph.tensors[conv.inputs[0]].shape
    outputs, rows, columns = graph.tensors[conv.output].shape
    if conv.groups > 1 or channels >= config.in_lanes:
        return None

    def cycles(window: Window, source_size: Pair, planes: int) -> float:
        work = Work(
            source_size=source_size,
            source_planes=(planes,),
            size=(rows // pool[0], columns // pool[1]),
            target_planes=ceil_div(outputs, config.in_lanes),
            contiguous_rows=(True, True),
            window=window,
            pool=pool,
            lanewise=False,
            has_weights=True,
            has_residual=len(conv.inputs) > 1,
            repeats=1,
        )
        written = planes * source_size[0] * source_size[1] * config.word_bytes
        host = _HOST_BYTE_COST * written / config.dram_bytes_per_cycle
        return tiling.choose(work, config)[1] + host

    most = _MOST_FOLDED_PLANES * config.in_lanes // channels
    best, least = None, cycles(conv.window, (size[0], size[1]), 1)
    for factors in product(*(_factors(conv.window, axis, most) for axis in (0, 1))):
        if 1 < factors[0] * factors[1] <= most:
            fold = Fold(conv.window, (factors[0], factors[1]), (rows, columns))
            planes = ceil_div(channels * factors[0] * factors[1], config.in_lanes)
            if (cost := cycles(fold.folded_window, fold.folded_size, planes)) < least:
                best, least = fold, cost
    return best


def _factors(window: Window, axis: int, most: int) -> list[int]:
    """Of the factors that leave as many taps, only the smallest is worth trying."""
    factors = reversed([f for f in Fold.possible_factors(window, axis) if f <= most])
    return sorted({ceil_div(window.kernel[axis], f): f for f in factors}.values())
