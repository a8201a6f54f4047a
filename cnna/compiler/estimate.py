"""Each layer's cycles and DRAM traffic, from the timeline of the compiler's own commands."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, repeat

from cnna.compiler.commands import StartWriter
from cnna.compiler.compilation import Compilation
from cnna.costs.timeline import Timeline, Usage


@dataclass(frozen=True)
class LayerEstimate:
    """For a whole batch. `bound` is the busiest of `timeline.UNITS`."""

    cycles: int = 0
    dram_bytes: int = 0
    bound: str | None = None
    fused_into: str | None = None


def estimate_layers(compilation: Compilation) -> dict[str, LayerEstimate]:
    """By name, for the layers that have instructions or are done in another's.

    Commands need no places to be timed, and those of a loop that has settled are never made.
    Where the core can read a picture, it does.
    """
    config, reader, found = compilation.config, compilation.frame_reader, {}
    for start in compilation.tiled_starts:
        turns = [turn for turn in start.turns if turn.tiled.passes]
        timeline, writer = Timeline(config), StartWriter(start, config)
        commands = chain.from_iterable(map(writer.commands, turns, repeat(timeline.loop)))
        for command in reader.commands(commands) if reader else commands:
            timeline.add(command)
        by_job = defaultdict(list)
        for turn, timed in zip(turns, timeline.finish(), strict=True):
            by_job[turn.tiled.job].append(timed)
        for job, bands in by_job.items():
            cycles, usages = zip(*bands, strict=True)
            usage = Usage.total(usages)
            found[job.layer.name] = LayerEstimate(sum(cycles), usage.dram_bytes, usage.bound)
            if job.pool:
                found[job.pool.layer.name] = LayerEstimate(fused_into=job.layer.name)
    return found
