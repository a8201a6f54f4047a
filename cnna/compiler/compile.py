"""Puts a program together: plan, then lower, tile and emit each layer."""

from __future__ import annotations

from collections.abc import Sequence

from cnna.compiler import cost, tiling
from cnna.compiler.assembler import Assembler
from cnna.compiler.emit import emit
from cnna.compiler.passes import Pass
from cnna.compiler.plan import Plan
from cnna.compiler.program import Program, Run, Step, Transfer
from cnna.compiler.schedule import Job
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.network.graph import Graph
from cnna.network.layers import Host


def compile_graph(
    graph: Graph,
    config: Config,
    *,
    batch: int = 1,
    keep_all: bool = False,
    page_bytes: int | None = None,
) -> Program:
    """With `keep_all`, every tensor that reaches DRAM stays there and is read back.

    With `page_bytes`, the sums of one STORE take at most that many bytes of weights, or those of a
    single group. The core cannot stop in the middle of a sum, so paging needs that.
    """
    plan = Plan(graph, config, batch, keep_all=keep_all)
    builder = _Builder(plan, page_bytes)
    stages = [stage if isinstance(stage, Host) else builder.run(stage) for stage in plan.stages]
    return Program(graph, config, batch, tuple(plan.memory.segments), tuple(stages))


class _Builder:
    def __init__(self, plan: Plan, page_bytes: int | None) -> None:
        self._plan, self._page_bytes = plan, page_bytes
        self._to_upload = set(plan.uploaded)  # each goes with the first run that reads it

    def run(self, jobs: Sequence[Job]) -> Run:
        plan, code = self._plan, Assembler()
        log = record = plan.memory.buffer(len(jobs) * isa.COUNTERS.size)
        uploads: list[Transfer] = []
        steps = []
        for job in jobs:
            for name in job.maps_read:
                if name in self._to_upload:
                    self._to_upload.remove(name)
                    uploads.append(Transfer(name, plan.views[name]))
            instructions, dram_bytes, cycles = len(code), code.dram_bytes, 0
            if not plan.is_free(job):
                passes, folded = plan.lower(job)
                if folded:
                    uploads.append(folded)
                cycles = self._emit(passes, code) + cost.fence_cycles(plan.config)
                code.add(isa.Opcode.FENCE, isa.COUNTERS.size, {"target": record}, log=True)
                record = record.plus(isa.COUNTERS.size)
            name = job.layer.name
            steps.append(Step(name, len(code) - instructions, code.dram_bytes - dram_bytes, cycles))
            if job.pool:
                steps.append(Step(job.pool.name, fused_into=name))
        downloads = [
            Transfer(job.output, plan.views[job.output])
            for job in jobs
            if job.output in plan.downloaded
        ]
        return Run(*code.arrays(), tuple(uploads), tuple(downloads), tuple(steps), log)

    def _emit(self, passes: Sequence[Pass], code: Assembler) -> int:
        """Returns the estimated cycles."""
        config, total = self._plan.config, 0
        for one in passes:
            work = cost.Work.of(one)
            tiles, cycles = tiling.choose(work, config)
            if self._page_bytes:
                tiles = tiling.within_page(tiles, work, config, self._page_bytes)
            emit(one, tiles, config, self._plan.memory, code)
            total += cycles
        return total
