"""The ports' traffic as even flows, which share the DRAM's bandwidth in turn, beat by beat.

Every size here is in the bytes that the DRAM charges for.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from cnna.costs.units import Port

TINY = 1e-6


class Flow:
    """A port and its FIFO, between the DRAM and a unit.

    `level` is what the unit could use at once: the data of a port that reads, and the free places
    of one that writes. The port has `pending` bytes yet to move, at no more than its `peak` rate.
    """

    def __init__(self, port: Port, bandwidth: float, latency: float) -> None:
        self.beat = port.charge(port.beat_bytes)
        self.capacity = self._full = port.fifo_beats * self.beat
        self._burst = port.burst_beats * self.beat
        self._bandwidth, self._latency = bandwidth, latency
        self.level = self.pending = self.rate = 0.0
        self.peak = float(self.beat)
        self.resumes = -inf  # or the time at which its first beat will come, after a pause

    def ask(self, use: float) -> float:
        """Sets `rate` to what the port would move while its unit takes `use` bytes a cycle."""
        if self.pending < TINY or self.resumes > -inf:
            self.rate = 0.0
            return 0.0
        full = self.capacity
        if use:  # bursts on their way have their places already
            full = max(full - min(use, self.peak, self._bandwidth) * self._latency, self._burst)
        self._full = full
        if self.level < full - TINY:
            self.rate = self.peak
        else:
            self.rate = min(use, self.peak) if self.level < full + TINY else 0.0
        return self.rate

    def speed(self, use: float) -> float:
        """The share of its full speed at which the unit can go on."""
        return self.rate / use if self.level < TINY and self.rate < use else 1.0

    def keep_pace(self, use: float) -> None:
        """With a unit that something else holds back, since a full FIFO takes no more."""
        if self.level > self._full - TINY:
            self.rate = min(self.rate, use)

    def steady_for(self, use: float) -> float:
        """The cycles until the FIFO is full or empty, or the port has moved all."""
        rate, level = self.rate, self.level
        if rate > use + TINY:
            return min(self.pending / rate, (self._full - level) / (rate - use))
        cycles = self.pending / rate if rate else inf
        if use > rate + TINY:
            resumes = self.pending > TINY and level > self._full + TINY
            return min(cycles, (level - resumes * self._full) / (use - rate))
        return cycles

    def advance(self, cycles: float, use: float) -> None:
        self.pending -= self.rate * cycles
        self.level += (self.rate - use) * cycles


def share(bandwidth: float, flows: Sequence[Flow]) -> None:
    """Cuts the rates down to the bandwidth. Turns that one flow leaves go to the others."""
    moving = [flow for flow in flows if flow.rate]
    moving.sort(key=lambda flow: flow.rate / flow.beat)
    turn_bytes = sum([flow.beat for flow in moving])
    for flow in moving:
        flow.rate = min(flow.rate, bandwidth * flow.beat / turn_bytes)
        bandwidth -= flow.rate
        turn_bytes -= flow.beat
