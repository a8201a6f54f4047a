"""Each layer's cycles and DRAM traffic, from the compiler's own tilings and instructions."""

from __future__ import annotations

from dataclasses import dataclass

from cnna.compiler import tiling
from cnna.compiler.cost import Work
from cnna.compiler.emit import emit
from cnna.compiler.plan import Plan
from cnna.compiler.timeline import Timeline
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.network.graph import Graph
from cnna.network.layers import Host


@dataclass(frozen=True)
class LayerEstimate:
    """For a whole batch. `bound` is the busiest of `timeline.UNITS`."""

    cycles: int = 0
    dram_bytes: int = 0
    bound: str | None = None
    fused_into: str | None = None


def estimate_layers(graph: Graph, config: Config, batch: int = 1) -> dict[str, LayerEstimate]:
    """By name, for the layers that have instructions or are done in another's."""
    plan = Plan(graph, config, batch)
    found = {}
    for stage in plan.stages:
        if isinstance(stage, Host):
            continue
        jobs = [job for job in stage if not plan.is_free(job)]
        timeline = Timeline(config)
        for job in jobs:
            passes, _ = plan.lower(job)
            for one in passes:
                tiles, _ = tiling.choose(Work.of(one), config)
                emit(one, tiles, config, plan.memory, timeline, timeline.loop)
            timeline.add(isa.Opcode.FENCE, isa.COUNTERS.size, {})
        for job, (cycles, usage) in zip(jobs, timeline.finish(), strict=True):
            found[job.layer.name] = LayerEstimate(cycles, usage.dram_bytes, usage.bound)
            if job.pool:
                found[job.pool.name] = LayerEstimate(fused_into=job.layer.name)
    return found
