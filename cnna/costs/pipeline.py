"""The core's units as they work through their queues, from one event to the next.

Between two events, every unit and every port goes at an even pace. A time that is not known yet is
infinite. Nothing here is fitted: the constants are the depths of the core's queues, and roughly the
lengths of its pipelines.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from math import inf

from cnna.costs.demands import Drain, Fill, Stream, Sums
from cnna.costs.flows import TINY, Flow, share
from cnna.costs.units import COPY_CYCLES, LOAD_CYCLES, SUMS_CYCLES, UnitCosts
from cnna.hardware.depths import QUEUE_DEPTH, QUEUE_LATENCY, READ_LATENCY

_SLOTS = 2
_DONE = 0.01  # in cycles or bytes: the least work that is worth an event
_SETTLED_BYTES = 16  # FIFOs that differ by less count as equally full


@dataclass(slots=True)
class Event:
    time: float = inf


NOTHING = Event(-inf)  # to wait for


@dataclass(slots=True)
class _Load:
    demand: Fill
    fetched: float
    awaited: Event
    read: float = inf  # when its last beat came from DRAM


@dataclass(slots=True)
class _Compute:
    demand: Sums
    fetched: float
    cycles: float
    weights: float
    done: Event


@dataclass(slots=True)
class _Store:
    demand: Drain
    fetched: float
    awaited: Event  # by what it reads from DRAM, or else by its residual in the scratchpad
    complete: Event
    drained: float = inf


class Pipeline:
    def __init__(self, costs: UnitCosts) -> None:
        self._bandwidth, self._latency = bandwidth, latency = costs.bandwidth, costs.latency
        self._to_drain = costs.cascade_cycles + SUMS_CYCLES
        self._to_memory = costs.drain_latency
        self._longest_fill = costs.fill_cycles(False, costs.config.word_bits)
        self.now = 0.0

        self._maps, self._operands = (Flow(costs.maps, bandwidth, latency) for _ in range(2))
        self._weights = Flow(costs.weights, bandwidth, latency)
        self._results = Flow(costs.maps, bandwidth, 0)
        self._results.level = self._results.capacity
        self._flows = (self._maps, self._weights, self._operands, self._results)

        # What each port and each unit has yet to do. A queue's first item may be under way.
        self._to_read: deque[_Load] = deque()
        self._to_place: deque[_Load] = deque()  # these have no slot yet
        self._to_fill: deque[tuple[_Load, float]] = deque()  # and since when these have one
        self._to_sum: deque[_Compute] = deque()
        self._to_request: deque[_Store] = deque()
        self._to_store: deque[_Store] = deque()
        self._to_write: deque[_Store] = deque()
        self._weight_bytes = self._weight_cycles = 0.0  # of all in `_to_sum`
        self._reading = self._writing = False
        # The cycles that each unit still needs at full speed, or None while it waits.
        self._copying: float | None = None
        self._summing: float | None = None
        self._draining: float | None = None
        # Since when slots have been in each state, and units and ports free.
        self._empty_slots = deque([0.0] * _SLOTS)
        self._full_slots: deque[float] = deque()
        self._open_sums = deque([0.0] * _SLOTS)
        self._finished_sums: deque[float] = deque()
        self._filler_free = self._drain_free = 0.0
        self._last_block = 0.0  # when the latest COMPUTE began it

    @property
    def computes(self) -> int:
        return len(self._to_sum)

    def load(self, demand: Fill, fetched: float, awaited: Event) -> None:
        load = _Load(demand, fetched, awaited, inf if demand.read.size else -inf)
        if demand.read.size:
            self._to_read.append(load)
        self._to_place.append(load)
        self._place()

    def compute(self, demand: Sums, fetched: float, program_bytes: float) -> Event:
        """Gives the time of its last pixel. Instructions are read ahead as its weights are."""
        size = demand.weights.size + program_bytes
        compute = _Compute(demand, fetched, demand.cycles, size, Event())
        if not self.now and not self._to_sum:
            self._weights.resumes = fetched + self._latency
        self._to_sum.append(compute)
        self._weight_bytes += size
        self._weight_cycles += demand.weights.cycles
        self._weights.pending += size
        self._weights.peak = self._weight_bytes / self._weight_cycles
        return compute.done

    def store(self, demand: Drain, fetched: float, awaited: Event) -> Event:
        """Gives the time at which it is complete."""
        store = _Store(demand, fetched, awaited, Event())
        self._to_request.append(store)
        self._to_store.append(store)
        if demand.results.size:
            self._to_write.append(store)
        return store.complete

    def catch_up(self) -> None:
        """Runs for as long as no later instruction could make a difference."""
        while self._sees_far_enough():
            computes = len(self._to_sum)
            while len(self._to_sum) == computes:
                self._step()

    def finish(self) -> None:
        while self._to_store or self._to_write:
            self._step()

    def state(self) -> object:
        """Equal states have about the same future, if the same instructions follow."""
        now, latency = self.now, self._latency

        def since(time: float) -> float:
            return time if time == inf else round(max(time - now, -latency))

        slots = (self._full_slots, self._open_sums, self._finished_sums)
        return (
            *(round(flow.level / _SETTLED_BYTES) for flow in self._flows),
            *(round(flow.pending / _SETTLED_BYTES) for flow in self._flows),
            *(left and round(left) for left in (self._copying, self._summing, self._draining)),
            round(max(self._last_block - now, -self._longest_fill)),
            *(tuple(map(since, times)) for times in slots),
            tuple((load.demand, since(load.awaited.time)) for load, _ in self._to_fill),
            tuple((load.demand, since(load.awaited.time)) for load in self._to_place),
            tuple(compute.demand for compute in self._to_sum),
            tuple((store.demand, since(store.awaited.time)) for store in self._to_store),
            tuple(store.demand for store in self._to_write),
        )

    def _sees_far_enough(self) -> bool:
        computes = self._to_sum
        if len(computes) > QUEUE_DEPTH:
            return True
        if len(computes) < 2 or not self._to_place:
            return False
        return self._weight_bytes - computes[0].weights >= self._weights.capacity

    def _place(self) -> None:
        """Gives the oldest LOAD without a slot an empty one."""
        if self._to_place and self._empty_slots:
            load, maps = self._to_place.popleft(), self._maps
            self._to_fill.append((load, self._empty_slots.popleft()))
            if maps.level > maps.capacity - TINY and load.demand.read.size:
                maps.resumes = self.now + self._latency
            maps.level -= load.demand.read.size

    # Each of these begins what can begin, and gives the time that it waits for otherwise.

    def _begin_read(self) -> float:
        load = self._to_read[0]
        time = load.fetched if load.demand.words else max(load.fetched, load.awaited.time)
        time += self._latency + LOAD_CYCLES
        if time > self.now + TINY:
            return time
        self._reading = True
        _begin(self._maps, load.demand.read)
        return inf

    def _begin_fill(self) -> float:
        while self._to_fill:
            load, placed = self._to_fill[0]
            time = max(load.read, max(placed, self._filler_free) + load.demand.beats)
            if load.demand.words:
                time = max(time, load.fetched, load.awaited.time)
                if time > self.now + TINY:
                    return time
                self._copying = load.demand.words + COPY_CYCLES
                break
            if time == inf:
                break
            self._end_fill(time)
        return inf

    def _begin_sums(self) -> float:
        compute = self._to_sum[0]
        arrived = compute.fetched + self._latency + READ_LATENCY
        filled = max(arrived, self._last_block + 1) + compute.demand.filling
        time = max(filled, self._full_slots[0], self._open_sums[0])
        if time > self.now + TINY:
            return time
        self._summing = compute.cycles
        return inf

    def _begin_requests(self) -> float:
        operands = self._operands
        while self._to_request:
            store = self._to_request[0]
            time = store.fetched if store.demand.words else max(store.fetched, store.awaited.time)
            time += self._latency
            if time > self.now + TINY:
                return time
            size, cycles = self._to_request.popleft().demand.operands
            cycles += operands.pending / operands.peak
            operands.pending += size
            operands.peak = operands.pending / cycles
        return inf

    def _begin_drain(self) -> float:
        store = self._to_store[0]
        time = max(self._drain_free + store.demand.lead, store.awaited.time + QUEUE_LATENCY)
        if store.demand.takes_sums:
            time = max(time, self._finished_sums[0]) if self._finished_sums else inf
        if time > self.now + TINY:
            return time
        self._draining = store.demand.cycles
        return inf

    def _begin(self) -> float:
        wake = inf
        for flow in (self._maps, self._weights):
            if flow.resumes > self.now + TINY:
                wake = min(wake, flow.resumes)
            else:
                flow.resumes = -inf
        if self._to_read and not self._reading:
            wake = self._begin_read()
        if self._to_fill and self._copying is None:
            wake = min(wake, self._begin_fill())
        if self._summing is None and self._to_sum and self._full_slots and self._open_sums:
            wake = min(wake, self._begin_sums())
        if self._to_request:
            wake = min(wake, self._begin_requests())
        if self._to_store and self._draining is None:
            wake = min(wake, self._begin_drain())
        if self._to_write and not self._writing:
            self._writing = True
            _begin(self._results, self._to_write[0].demand.results)
        return wake

    def _set_rates(self, eats: float, reads: float, writes: float) -> None:
        """Of the ports, if the array and the drain take so many bytes in a cycle."""
        asked = self._maps.ask(0) + self._weights.ask(eats)
        asked += self._operands.ask(reads) + self._results.ask(writes)
        if asked > self._bandwidth:
            share(self._bandwidth, self._flows)

    def _step(self) -> None:
        """To the next event."""
        maps, weights, operands, results = self._flows
        wake, now = self._begin(), self.now

        # In a cycle at full speed: the array `eats` bytes of weights, the drain `reads` and
        # `writes` bytes, and its residual takes these `shares` of the scratchpad's port.
        eats = reads = writes = shares = 0.0
        if self._summing is not None:
            eats = self._to_sum[0].weights / self._to_sum[0].cycles
        if self._draining is not None:
            drain = self._to_store[0].demand
            reads, writes = drain.operands.size / drain.cycles, drain.results.size / drain.cycles
            shares = drain.words / drain.cycles
        self._set_rates(eats, reads, writes)
        draining = min(operands.speed(reads), results.speed(writes))
        if draining < 1 and reads and writes:  # one port holds the drain back, so the other rests
            self._set_rates(eats, reads * draining, writes * draining)
            draining = min(operands.speed(reads), results.speed(writes))
        summing = weights.speed(eats)
        eats, reads, writes = eats * summing, reads * draining, writes * draining
        if draining < 1:
            operands.keep_pace(reads)
            results.keep_pace(writes)
        copying = 1 - shares * draining  # the residual goes first at the scratchpad's port

        uses = ((maps, 0.0), (weights, eats), (operands, reads), (results, writes))
        cycles = wake - now
        for flow, use in uses:
            if (use or flow.rate) and (steady := flow.steady_for(use)) < cycles:
                cycles = steady
        if self._copying is not None and copying > TINY:
            cycles = min(cycles, self._copying / copying)
        if self._summing is not None and summing:
            cycles = min(cycles, self._summing / summing)
        if self._draining is not None and draining:
            cycles = min(cycles, self._draining / draining)
        assert cycles < inf, "the core waits for nothing that can happen"

        self.now += cycles
        for flow, use in uses:
            if use or flow.rate:
                flow.advance(cycles, use)
        if self._reading and maps.pending < TINY:
            self._reading, self._to_read.popleft().read = False, self.now
        if self._copying is not None:
            self._copying -= cycles * copying
            if self._copying < _DONE:
                self._end_fill(self.now)
        if self._summing is not None:
            self._summing -= cycles * summing
            if self._summing < _DONE:
                self._end_sums()
        if self._draining is not None:
            self._draining -= cycles * draining
            if self._draining < _DONE:
                self._end_drain(self._draining)
        if self._writing and results.pending < _DONE:
            self._end_write()

    def _end_fill(self, time: float) -> None:
        self._to_fill.popleft()
        self._copying, self._filler_free = None, time
        self._full_slots.append(time)

    def _end_sums(self) -> None:
        compute = self._to_sum.popleft()
        self._summing, compute.done.time = None, self.now
        self._last_block = self.now - compute.demand.pixels
        self._weight_bytes -= compute.weights
        self._weight_cycles -= compute.demand.weights.cycles
        if compute.demand.frees:
            self._full_slots.popleft()
            self._empty_slots.append(self.now)
            self._place()
        if compute.demand.finishes:
            self._open_sums.popleft()
            self._finished_sums.append(self.now + self._to_drain)

    def _end_drain(self, left: float) -> None:
        store = self._to_store.popleft()
        self._results.level -= store.demand.results.size * left / store.demand.cycles
        self._draining = None
        self._drain_free = store.drained = self.now
        if not store.demand.results.size:
            store.complete.time = self.now + self._to_memory
        if store.demand.frees:
            self._finished_sums.popleft()
            self._open_sums.append(self.now + QUEUE_LATENCY)

    def _end_write(self) -> None:
        store, self._writing = self._to_write.popleft(), False
        sent = min(store.drained, self.now) + self._to_memory
        store.complete.time = max(self.now, sent) + self._latency


def _begin(flow: Flow, stream: Stream) -> None:
    flow.pending += stream.size
    flow.peak = stream.size / stream.cycles
