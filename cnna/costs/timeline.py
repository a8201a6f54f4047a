"""Times the steps of one start of the core, from its commands.

It fetches the commands into the queues of pipeline.py, which overlaps them as the core does. Once a
loop has settled, its remaining turns are added without being looked at.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from cnna.costs import demands
from cnna.costs.demands import Drain
from cnna.costs.pipeline import NOTHING, Event, Pipeline
from cnna.costs.units import COPY_CYCLES, LOAD_CYCLES, UnitCosts
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.hardware.depths import QUEUE_DEPTH
from cnna.hardware.instructions import Command, Compute, Fence, Load, Mark, Store

# What can bound a layer. docs/guides/simulate.md explains them.
UNITS = ("array", "dram", "weights", "activations", "drain", "instructions", "latency")

_AS_BUSY = 0.97

_Work = TypeVar("_Work", Load, Compute, Store)
_Demand = TypeVar("_Demand")


class Usage(NamedTuple):
    """Of one step. `busy` has the cycles that each of UNITS would need alone."""

    dram_bytes: int
    busy: dict[str, float]

    @classmethod
    def total(cls, usages: Sequence[Usage]) -> Usage:
        busy = {unit: sum(each.busy[unit] for each in usages) for unit in UNITS}
        return cls(sum(each.dram_bytes for each in usages), busy)

    @property
    def bound(self) -> str:
        """The busiest unit. Of several that are about as busy, the first is the one to mend."""
        most = max(self.busy.values())
        return next(unit for unit in UNITS if self.busy[unit] >= _AS_BUSY * most)


class _Tally(NamedTuple):
    """What some turns of a loop add up to."""

    turns: int
    cycles: float
    dram_bytes: int
    busy: dict[str, float]

    def since(self, earlier: _Tally) -> _Tally:
        return _Tally(
            self.turns - earlier.turns,
            self.cycles - earlier.cycles,
            self.dram_bytes - earlier.dram_bytes,
            {unit: self.busy[unit] - earlier.busy[unit] for unit in UNITS},
        )


class _Step(NamedTuple):
    """It ends `skipped` cycles later than the pipeline, which never saw those, has it."""

    end: Event
    skipped: float
    usage: Usage


class Timeline:
    """One start of the core, which takes its commands one by one."""

    def __init__(self, config: Config) -> None:
        self._costs = costs = UnitCosts(config)
        self._pipeline = Pipeline(costs)
        self._instruction = costs.program.charge(isa.INSTRUCTION_BYTES)
        self._fetch = costs.fetch_cycles
        self._fetched = float(costs.latency + LOAD_CYCLES)  # when the latest instruction came
        self._instructions = 0  # since the last COMPUTE
        self._summed = NOTHING  # the latest COMPUTE's end
        # When the latest STOREs to DRAM and to the scratchpad are complete, the latest first.
        self._stored = [deque[Event](maxlen=isa.FURTHEST_WAIT) for _ in range(2)]
        self._fence = NOTHING
        self._skipped = 0.0
        self._periods: dict[object, _Tally] = {}  # by the state that each comes back to
        self._demands: dict[object, tuple[Any, int]] = {}
        self._steps: list[_Step] = []
        self._bytes = 0
        self._busy = dict.fromkeys(UNITS, 0.0)
        self._busy["latency"] = costs.turnaround_cycles

    def add(self, command: Command) -> None:
        costs, busy, pipeline = self._costs, self._busy, self._pipeline
        if isinstance(command, (Load, Compute)):
            pipeline.catch_up()
        # The fetch is as far ahead as the queues let it be. A COMPUTE mostly comes with one more.
        lead = 2 * (QUEUE_DEPTH - pipeline.computes) * self._fetch
        self._fetched = max(self._fetched + self._fetch, pipeline.now - lead)
        self._instructions += 1
        busy["instructions"] += self._fetch
        busy["dram"] += costs.dram_cycles(self._instruction)
        match command:
            case Load():
                self._add_load(command)
            case Compute():
                self._add_compute(command)
            case Store():
                self._add_store(command)
            case Fence():
                self._bytes += costs.dram_bytes(command)
                self._fence = self._stored[False][0]
                busy["latency"] = costs.turnaround_cycles
                self._end_step(self._fence)
            case Mark():
                self._bytes += costs.dram_bytes(command)
                self._end_step(self._summed)
            case _:
                raise TypeError(f"the timeline cannot time {command}")

    def _demand(self, command: _Work, find: Callable[[_Work, UnitCosts], _Demand]) -> _Demand:
        """It counts the command's bytes too."""
        key = find, demands.SHAPES[type(command)](command)
        if key not in self._demands:
            self._demands[key] = find(command, self._costs), self._costs.dram_bytes(command)
        demand: _Demand
        demand, size = self._demands[key]
        self._bytes += size
        return demand

    def _add_load(self, command: Load) -> None:
        load = self._demand(command, demands.load)
        copying = load.words and load.words + COPY_CYCLES
        self._busy["activations"] += max(load.read.cycles, load.beats) + copying
        self._busy["dram"] += self._costs.dram_cycles(load.read.size)
        self._pipeline.load(load, self._fetched, self._awaited(command.after, command.on_chip))

    def _add_compute(self, command: Compute) -> None:
        sums = self._demand(command, demands.compute)
        self._busy["array"] += sums.blocks * sums.pixels
        filling = sums.filling * (1 if sums.holds else sums.blocks)
        self._busy["weights"] += max(filling, sums.weights.cycles)
        self._busy["dram"] += self._costs.dram_cycles(sums.weights.size)
        program_bytes, self._instructions = self._instructions * self._instruction, 0
        self._summed = self._pipeline.compute(sums, self._fetched, program_bytes)

    def _add_store(self, command: Store) -> None:
        if command.load_table:
            self._add_drain(demands.table(self._costs), self._fence)
        awaited = self._awaited(command.after, command.residual_on_chip)
        complete = self._add_drain(self._demand(command, demands.store), awaited)
        self._stored[command.on_chip].appendleft(complete)

    def _add_drain(self, drain: Drain, awaited: Event) -> Event:
        stages = (drain.lead + drain.cycles, drain.operands.cycles, drain.results.cycles)
        self._busy["drain"] += max(stages)
        self._busy["activations"] += drain.words
        self._busy["dram"] += self._costs.dram_cycles(drain.operands.size + drain.results.size)
        return self._pipeline.store(drain, self._fetched, awaited)

    def _awaited(self, after: int, on_chip: bool) -> Event:
        """The compiler gives a core either waits or FENCEs."""
        stored = self._stored[on_chip]
        if not 0 < after <= len(stored):
            return self._fence
        if after == 1 and not on_chip:
            self._busy["latency"] = self._costs.turnaround_cycles
        return stored[after - 1]

    def _end_step(self, end: Event) -> None:
        self._steps.append(_Step(end, self._skipped, Usage(self._bytes, self._busy)))
        self._bytes, self._busy = 0, dict.fromkeys(UNITS, 0.0)

    def loop(self, stretches: Sequence[Sequence[Any]]) -> Iterator[Any]:
        """The items of a loop, less those that would repeat what earlier ones did."""
        for alike in stretches:
            yield from self._until_settled(alike) if len(alike) > 1 else alike

    def _until_settled(self, alike: Sequence[Any]) -> Iterator[Any]:
        """A period is remembered, since an inner loop comes to the same one again and again."""
        seen: dict[object, _Tally] = {}
        for turns, item in enumerate(alike, 1):
            moved = self._bytes
            yield item
            pipeline = self._pipeline
            state = self._bytes - moved, round(self._fetched - pipeline.now), pipeline.state()
            period = self._periods.get(state)
            if period is None:
                now = _Tally(turns, pipeline.now + self._skipped, self._bytes, dict(self._busy))
                if (earlier := seen.setdefault(state, now)) is now:
                    continue
                period = self._periods[state] = now.since(earlier)
            count = (len(alike) - turns) // period.turns
            self._skipped += count * period.cycles
            self._bytes += count * period.dram_bytes
            for unit in UNITS:
                self._busy[unit] += count * period.busy[unit]
            yield from alike[turns + count * period.turns :]
            return

    def finish(self) -> list[tuple[int, Usage]]:
        """The cycles and the usage of each step, which a FENCE or a MARK ends."""
        if not self._steps:
            return []
        self._pipeline.finish()
        costs = self._costs
        done = max(stored[0].time for stored in self._stored if stored)
        if self._fence is not NOTHING:  # its record is written only now
            done += costs.latency + costs.drain_latency
        ends = [0, *(round(step.end.time + step.skipped) for step in self._steps)]
        ends[-1] = round(done + self._skipped)
        return [(ends[n + 1] - ends[n], step.usage) for n, step in enumerate(self._steps)]
