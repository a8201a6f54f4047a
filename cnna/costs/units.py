"""What each unit of the core takes for its work, if it has the DRAM to itself.

The formula and the timeline both add up these costs, so a change to a unit is made here, once.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from cnna.hardware import depths, isa
from cnna.hardware.config import Config
from cnna.hardware.instructions import Command, Compute, Fence, Load, Mark, Query, Store
from cnna.integers import ceil_div, round_up

# A number, or a NumPy array of them where the formula weighs many tilings at once.
Amount = Any

OPEN_BURSTS = 8  # that the DRAM takes on each port, in each direction
LINE_BYTES = 64  # a burst costs the DRAM all of each such line that it touches
ROW_CYCLES = 4  # a port's address generator, for each row of a box
BURST_CYCLES = 3  # to start one
COPY_CYCLES = 8  # for a LOAD from the scratchpad, beside one for each word
# The pipelines, with the handshakes around them.
SUMS_CYCLES = depths.ARRAY_LATENCY + 5  # from a pixel to its stored sum, beside the cascade
_DRAIN_CYCLES = depths.DRAIN_LATENCY + 7
LOAD_CYCLES = depths.READ_LATENCY + 10  # from a LOAD to its address, and its last beat to the array
_READER_CYCLES = depths.READ_LATENCY + 4  # from room in a FIFO to an address, and data to the FIFO
_DISPATCH_CYCLES = depths.QUEUE_LATENCY + 1  # from a fetched instruction to its units' queues


@dataclass(frozen=True)
class Port:
    """An AXI master with the FIFO behind it, or `count` of them that move in step as one."""

    beat_bytes: int
    burst_beats: int
    fifo_beats: int
    latency: int
    count: int = 1

    @cached_property
    def _whole_bytes(self) -> int:
        """The most of one line that a burst can use."""
        return min(self.burst_beats * self.beat_bytes // self.count, LINE_BYTES)

    def charge(self, size: Amount, rows: Amount = 0, *distances: Amount) -> Amount:
        """The bytes of the lines that the DRAM moves for `size` bytes in `rows`, on average.

        `distances` are the length of a row and the steps between rows, in bytes.
        """
        whole = self._whole_bytes
        gcd: Any = np.gcd if isinstance(rows, np.ndarray) else math.gcd
        return (size + rows * (whole - reduce(gcd, distances, whole))) * (LINE_BYTES // whole)

    def beats(self, size: Amount) -> Amount:
        return size / self.beat_bytes

    def waiting_cycles(self, bursts: Amount, moving: Amount, start_cycles: int = 0) -> Amount:
        """For bursts whose beats take `moving` cycles, since only so many can be open at once."""
        return (bursts * (self.latency + start_cycles) + moving) / OPEN_BURSTS


class UnitCosts:
    """In cycles of the bus clock, and in bytes."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.bandwidth = config.dram_bytes_per_cycle
        self.latency = latency = config.dram_latency_cycles
        burst = config.burst_beats
        self.maps = Port(config.map_port_bits // 8, burst, depths.map_fifo_beats(burst), latency)
        self.weights = Port(
            config.strip_bits // 8, burst, depths.WEIGHT_FIFO_BEATS, latency, config.weight_ports
        )
        fetch_burst = min(burst, depths.FETCH_BURST_BEATS)
        self.program = Port(config.axi_bits // 8, fetch_burst, depths.FETCH_FIFO_BEATS, latency)

    def dram_cycles(self, size: Amount) -> Amount:
        return size / self.bandwidth

    def block_cycles(self, rows: Amount, columns: Amount) -> Amount:
        """The array's, to stream a tile's pixels past one block of weights."""
        longer: Any = np.maximum if isinstance(rows, np.ndarray) else max
        return longer(-(-rows * columns // self.config.pixels_per_cycle), isa.MIN_BLOCK_CYCLES)

    def block_bytes(self, lanewise: bool, weight_bits: int, taps: int = 1) -> int:
        """Of one block of weights, in whole beats. A diagonal's weights are words."""
        config, beat = self.config, self.weights.beat_bytes
        size = config.in_lanes * config.out_lanes * weight_bits // 8
        return round_up(config.word_bytes if lanewise else size, beat) * taps

    def fill_cycles(self, lanewise: bool, weight_bits: int) -> int:
        """The array's, to take one block. It is written row by row, in one sweep after another."""
        config, diagonal = self.config, ceil_div(self.config.word_bytes, self.weights.beat_bytes)
        return config.in_lanes * (diagonal if lanewise else len(config.sweeps(weight_bits)))

    def record_bytes(self, planes: Amount) -> Amount:
        """Of these planes' channel records."""
        return planes * self.config.in_lanes * isa.CHANNEL.size

    def drain_cycles(self, sums: Amount, records: Amount) -> Amount:
        """For the bytes of results before they are pooled, and of their channel records."""
        return self.maps.beats(sums + records)

    @property
    def drain_latency(self) -> int:
        """From a stored sum to the write of its burst."""
        return _DRAIN_CYCLES + depths.GATING_LATENCY * self.config.gating

    @property
    def dispatch_cycles(self) -> float:
        """For an instruction that has arrived."""
        return self.program.beats(isa.INSTRUCTION_BYTES) + _DISPATCH_CYCLES

    @property
    def fetch_cycles(self) -> float:
        """For an instruction in DRAM. The FIFO is short, so a long latency shows."""
        port = self.program
        in_flight = min(port.fifo_beats, OPEN_BURSTS * port.burst_beats)
        round_trip = port.latency + port.burst_beats + _READER_CYCLES
        return max(self.dispatch_cycles, port.beats(isa.INSTRUCTION_BYTES) * round_trip / in_flight)

    @property
    def turnaround_cycles(self) -> int:
        """For a sum to reach DRAM and come back as an input, beside the cascade."""
        return 2 * self.latency + SUMS_CYCLES + self.drain_latency + LOAD_CYCLES

    @property
    def cascade_cycles(self) -> int:
        """For a sum to pass down a column of the array."""
        config = self.config
        slices = config.in_lanes >> config.pairing
        return (
            slices // config.pixels_per_cycle
            + depths.PAIRING_LATENCY * config.pairing
            + depths.PUMPING_LATENCY * config.pumping
        )

    @property
    def fence_cycles(self) -> int:
        """From a layer's last sum to the next one's first."""
        return self.turnaround_cycles + self.cascade_cycles + depths.QUEUE_LATENCY

    @property
    def turn_cycles(self) -> float:
        """In a chain: from a job's last sum, through the scratchpad, to the next job's first."""
        pipeline = SUMS_CYCLES + self.cascade_cycles + self.drain_latency + COPY_CYCLES
        return pipeline + self.fetch_cycles

    def box_bytes(self, box: Load | Store) -> int:
        return box.planes * box.rows * self.row_bytes(box)

    def pad_bytes(self, load: Load) -> int:
        """Of what it reads before its box: pad words, or the table of levels."""
        if load.pixels:
            return self.level_entries(load) * isa.PIXEL_BYTES
        return load.pad_words * load.planes * self.config.word_bytes

    def level_entries(self, load: Load) -> int:
        return load.load_levels * isa.LEVELS * self.config.word_bits // 8

    def row_bytes(self, box: Load | Store) -> int:
        if isinstance(box, Load) and box.pixels:
            return box.row_beats * self.maps.beat_bytes
        return box.columns * self.config.word_bytes

    def pixel_cycles(self, load: Load) -> int:
        """To make its words. Taking pixels stands still while a word leaves in several beats."""
        config = self.config
        pace = 1 if load.step % 2 else config.pixel_pace
        takes = (config.lead_pixels + (load.columns - 1) * load.step) // pace
        waits = load.columns * (config.word_bytes // self.maps.beat_bytes - 1)
        return self.level_entries(load) + load.rows * (takes + max(waits, 1))

    def constant_bytes(self, store: Store) -> int:
        """Of its channel records, and of the table if it loads one."""
        return self.record_bytes(store.planes) + store.load_table * isa.TABLE_BYTES

    def data_bytes(self, command: Command) -> int:
        """What a command reads from DRAM and writes there."""
        match command:
            case Load():
                return self.pad_bytes(command) + (not command.on_chip) * self.box_bytes(command)
            case Compute():
                return command.weight_beats * self.weights.beat_bytes
            case Store():
                residual = command.add_residual and not command.residual_on_chip
                boxes = (not command.on_chip) + residual
                return self.constant_bytes(command) + boxes * self.box_bytes(command)
            case Fence():
                return isa.COUNTERS.size if command.log else 0
            case Mark():
                return isa.COUNTERS.size
            case Query():
                return isa.IDENTITY.size

    def dram_bytes(self, command: Command) -> int:
        """With the command itself."""
        return isa.INSTRUCTION_BYTES + self.data_bytes(command)
