"""Times commands as the core overlaps them, from one event to the next.

Loads, weights and stores are flows that share the DRAM's bandwidth in turn, beat by beat. Once a
loop has settled, its remaining turns are added without being looked at. Nothing here is fitted:
the constants are the depths of the core's queues, and roughly the lengths of its pipelines.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import takewhile
from math import inf
from operator import add
from typing import Any, NamedTuple

from cnna.costs import demands
from cnna.costs.demands import Drain, Stream
from cnna.costs.units import LOAD_CYCLES, SUMS_CYCLES, UnitCosts
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.hardware.depths import QUEUE_DEPTH
from cnna.hardware.instructions import Command, Compute, Fence, Load, Store

# What can bound a layer. docs/exploration.md explains them.
UNITS = ("array", "dram", "weights", "activations", "drain", "instructions", "latency")

_MOST_FETCHED = 2 * QUEUE_DEPTH  # a COMPUTE mostly comes with a LOAD or a STORE
_AS_BUSY = 0.97
_TINY = 1e-6
_SETTLED_BYTES = 16  # buffers that differ by less count as equally full


class _Compute(NamedTuple):
    """`weights` includes the bytes of the instructions, which are fetched ahead as weights are."""

    cycles: float
    weights: Stream
    instructions: int  # it, and those since the last one
    frees: bool
    store: Drain | None = None
    fenced: bool = False


class Usage(NamedTuple):
    """From one FENCE to the next. `busy` has the cycles that each of UNITS would need alone."""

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


class Timeline:
    """One start of the core, which takes its commands one by one."""

    def __init__(self, config: Config) -> None:
        self._costs = costs = UnitCosts(config)
        self._bandwidth, self._latency = costs.bandwidth, costs.latency
        # Every size here is in the bytes that the DRAM charges for.
        self._map_beat = costs.maps.charge(costs.maps.beat_bytes)
        self._weight_beat = costs.weights.charge(costs.weights.beat_bytes)
        self._map_fifo = costs.maps.fifo_beats * self._map_beat
        self._weight_fifo = costs.weights.fifo_beats * self._weight_beat
        self._instruction = costs.program.charge(isa.INSTRUCTION_BYTES)
        self._fetch = costs.fetch_cycles

        # What has been issued and is not done. None stands for a FENCE.
        self._computes: deque[_Compute] = deque()
        self._loads: deque[Stream | None] = deque()
        self._stores: deque[Drain] = deque()
        self._queued_weights = 0.0  # the bytes of all `_computes`
        self._instructions = 0  # since the last COMPUTE
        self._summing = 0.0  # the array's cycles since the last STORE
        self._fetched = 2.0  # how many the fetch is ahead of the array
        # Bytes read ahead of their use, and what is left of the oldest store.
        self._loaded = self._weights = self._operands = 0.0
        self._store_size = self._store_left = self._store_ports = self._drain_delay = 0.0
        # The first instructions must arrive. `_hold` is how long maps cannot be read yet.
        self._now = self._latency + 2 * self._fetch + LOAD_CYCLES
        self._hold = float(self._latency + LOAD_CYCLES)
        self._fences = [0.0]
        self._usages: list[Usage] = []
        self._bytes = 0
        self._busy = dict.fromkeys(UNITS, 0.0)

    def add(self, command: Command) -> None:
        costs, busy = self._costs, self._busy
        if isinstance(command, Load | Compute):
            while self._sees_far_enough():
                self._run_oldest()
        self._bytes += costs.dram_bytes(command)
        self._instructions += 1
        busy["instructions"] += self._fetch
        busy["dram"] += costs.dram_cycles(self._instruction)
        match command:
            case Load():
                load = demands.load(command, costs)
                busy["activations"] += load.cycles
                busy["dram"] += costs.dram_cycles(load.size)
                self._loads.append(load)
            case Compute():
                self._add_compute(command)
            case Store():
                if command.load_table:
                    self._add_table()
                    command = command._replace(load_table=False)
                self._summing = 0.0
                store = demands.store(command, costs)
                busy["drain"] += store.cycles
                busy["dram"] += costs.dram_cycles(store.results + store.operands)
                if upper := self._computes[-1].store:  # a wide result's two STOREs count as one
                    store = Drain._make(map(add, upper, store))
                self._computes[-1] = self._computes[-1]._replace(store=store)
            case Fence():
                self._computes[-1] = self._computes[-1]._replace(fenced=True)
                self._loads.append(None)
                busy["latency"] = costs.turnaround_cycles
                self._usages.append(Usage(self._bytes, busy))
                self._bytes, self._busy = 0, dict.fromkeys(UNITS, 0.0)
            case _:
                raise TypeError(f"the timeline cannot time {command}")

    def _add_compute(self, command: Compute) -> None:
        pixels, filling = demands.array(command, self._costs)
        weights = demands.weights(command, self._costs)
        self._busy["array"] += pixels
        self._busy["weights"] += max(filling, weights.cycles)
        self._busy["dram"] += self._costs.dram_cycles(weights.size)
        ahead = Stream(weights.size + self._instructions * self._instruction, weights.cycles)
        cycles = max(pixels, filling)
        self._computes.append(_Compute(cycles, ahead, self._instructions, command.free))
        self._queued_weights += ahead.size
        self._instructions = 0
        self._summing += cycles

    def _add_table(self) -> None:
        """The drain loads it while the array makes the first sums, so it counts with those."""
        table, last = demands.table(self._costs), self._computes[-1]
        self._busy["drain"] += table.cycles
        self._busy["dram"] += self._costs.dram_cycles(table.size)
        weights = last.weights._replace(size=last.weights.size + table.size)
        cycles = last.cycles + max(table.cycles - self._summing, 0)
        self._computes[-1] = last._replace(cycles=cycles, weights=weights)
        self._queued_weights += table.size

    def loop(self, stretches: Sequence[Sequence[Any]]) -> Iterator[Any]:
        """The items of a loop, less those that would repeat what earlier ones did."""
        for alike in stretches:
            seen: dict[object, tuple[int, float, int, dict[str, float]]] = {}
            turn = 0
            while turn < len(alike):
                state = self._state() if len(alike) > 1 else None
                if state in seen:
                    earlier, now, moved, busy = seen[state]
                    periods = (len(alike) - turn) // (turn - earlier)
                    turn += periods * (turn - earlier)
                    self._now += periods * (self._now - now)
                    self._bytes += periods * (self._bytes - moved)
                    for unit in UNITS:
                        self._busy[unit] += periods * (self._busy[unit] - busy[unit])
                    yield from alike[turn:]
                    break
                seen[state] = (turn, self._now, self._bytes, dict(self._busy))
                yield alike[turn]
                turn += 1

    def finish(self) -> list[tuple[int, Usage]]:
        """The cycles and the usage from each FENCE to the next."""
        while self._computes:
            self._run_oldest()
        self._fences[-1] += self._latency + self._costs.drain_latency  # the last counters
        ends = [round(time) for time in self._fences]
        return [(ends[n + 1] - ends[n], usage) for n, usage in enumerate(self._usages)]

    def _state(self) -> object:
        levels = (self._loaded, self._weights, self._operands, self._store_left)
        return (
            *(round(level / _SETTLED_BYTES) for level in levels),
            round(self._fetched, 1),
            (*self._computes,),
            (*self._loads,),
            (*self._stores,),
        )

    def _sees_far_enough(self) -> bool:
        """Whether no later instruction could start while the oldest COMPUTE runs."""
        computes = self._computes
        if len(computes) > QUEUE_DEPTH:
            return True
        if len(self._loads) < 2 or len(computes) < 2:
            return False
        weights = self._queued_weights - computes[0].weights.size
        return weights >= self._weight_fifo and (None in self._loads or len(self._loads) > 2)

    def _run_oldest(self) -> None:
        compute, started = self._computes[0], self._now
        self._fetched -= compute.instructions
        late = -self._fetched * self._fetch
        self._advance(compute._replace(cycles=late) if late > compute.cycles else compute)
        self._queued_weights -= self._computes.popleft().weights.size
        if compute.frees:
            load = self._loads.popleft()
            assert load
            self._loaded -= load.size
        if compute.store:
            self._stores.append(compute.store)
            if len(self._stores) == 1:
                self._drain_delay = self._costs.cascade_cycles + SUMS_CYCLES
                self._start_store()
        if compute.fenced:
            self._advance(None)
            written = self._costs.drain_latency + self._costs.maps.beats(isa.COUNTERS.size)
            self._hold = self._latency + written
            self._advance(None)
            self._fences.append(self._now)
            self._loads.popleft()
            self._hold, self._loaded = self._latency + LOAD_CYCLES, 0.0
        self._fetched = min(self._fetched + (self._now - started) / self._fetch, _MOST_FETCHED)

    def _start_store(self) -> None:
        store = self._stores[0]
        ready = min(self._operands, store.operands)
        self._operands -= ready
        self._store_left = self._store_size = store.results + store.operands - ready
        # Results and operands each get a turn at the DRAM.
        self._store_ports = self._store_size / max(store.results, store.operands - ready)

    def _advance(self, compute: _Compute | None) -> None:
        """To the end of `compute`, the oldest; or with None, until all stores are written."""
        stores, bandwidth = self._stores, self._bandwidth
        # How far each reader may run ahead: into both slots or a FIFO, but not past a FENCE.
        loads: list[Any] = list(takewhile(bool, self._loads))
        sizes = [load.size for load in loads]
        load_room = min(sum(sizes[:2]) + self._map_fifo, sum(sizes))
        weights_left = self._queued_weights
        operands = next((each.store.operands for each in self._computes if each.store), 0)
        operand_room = min(operands, self._map_fifo) if compute else 0
        next_weights = self._computes[0].weights if self._computes else Stream(0, 1)
        weight_peak = next_weights.size / next_weights.cycles
        # The array eats its weights evenly, so they measure its progress.
        appetite = compute.weights.size / compute.cycles if compute else 0.0
        left = compute.weights.size if compute else 0.0

        while left > 10 * _TINY if compute else stores or self._hold > _TINY:
            held, delayed = self._hold > _TINY, self._drain_delay > _TINY
            runs = bool(compute) and self._loaded > sizes[0] - _TINY and len(stores) < 2
            eats = appetite if runs else 0.0
            weight_room = min(self._weight_fifo, weights_left)

            # What each flow would take, and what it gets.
            load_rate = weight_rate = store_rate = operand_rate = 0.0
            load_end = 0.0
            if not held and self._loaded < load_room - _TINY:
                first = self._loaded < sizes[0] - _TINY
                load = loads[0] if first else loads[1]
                load_rate, load_end = load.size / load.cycles, load.size if first else load_room
            if self._weights < weight_room - _TINY:
                weight_rate = weight_peak
            elif weights_left > self._weight_fifo + _TINY:
                weight_rate = min(eats, weight_peak)
            if stores and not delayed:
                store_rate = self._store_size / stores[0].cycles
            elif not held and not stores and self._operands < operand_room - _TINY:
                operand_rate = self._map_beat
            if load_rate + weight_rate + store_rate + operand_rate > bandwidth:
                load_rate, weight_rate, store_rate, operand_rate = _shared(
                    bandwidth,
                    (load_rate, self._map_beat),
                    (weight_rate, self._weight_beat),
                    (store_rate, self._map_beat * self._store_ports if stores else 1),
                    (operand_rate, self._map_beat),
                )
            if self._weights < _TINY:
                eats = min(eats, weight_rate)

            # The time to the next event.
            filling = weight_rate - eats
            step = min(
                self._hold if held else inf,
                self._drain_delay if delayed else inf,
                left / eats if eats else inf,
                (load_end - self._loaded) / load_rate if load_rate else inf,
                self._store_left / store_rate if store_rate else inf,
                (operand_room - self._operands) / operand_rate if operand_rate else inf,
                (weights_left - self._weights) / weight_rate if weight_rate else inf,
                (self._weight_fifo - self._weights) / filling if filling > _TINY else inf,
                self._weights / -filling if filling < -_TINY else inf,
            )
            assert step < inf, "the core waits for nothing that can happen"
            self._now += step
            self._hold = max(self._hold - step, 0.0)
            self._drain_delay = max(self._drain_delay - step, 0.0)
            self._loaded += load_rate * step
            self._operands += operand_rate * step
            self._weights += filling * step
            weights_left -= eats * step
            left -= eats * step
            if store_rate:
                self._store_left -= store_rate * step
                if self._store_left < _TINY:
                    stores.popleft()
                    if stores:
                        self._start_store()


def _shared(bandwidth: float, *flows: tuple[float, float]) -> list[float]:
    """Each flow's rate, from what it would take and the bytes that it moves in one turn."""
    rates = [wanted for wanted, _ in flows]
    turn_bytes = sum(beat for _, beat in flows)
    for n in sorted(range(len(flows)), key=lambda n: flows[n][0] / flows[n][1]):
        wanted, beat = flows[n]
        rates[n] = min(wanted, bandwidth * beat / turn_bytes)
        bandwidth -= rates[n]
        turn_bytes -= beat
    return rates
