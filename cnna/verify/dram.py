"""Measures the DRAM behind a core, by the core's own count of cycles for hand-made programs.

Nothing is taken from the DRAM model or the estimate, since those are what the figures correct.
"""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.hardware.isa import Opcode
from cnna.hardware.registers import Register
from cnna.integers import power_of_two_within
from cnna.report.measurement import DramFigures
from cnna.runtime import control
from cnna.runtime.devices import Buffer, Device

_LINE_BYTES = 64  # what a DRAM moves at the least, however short the burst
_PAGE_BYTES = 4096
_PATIENCE_S = 5
_ROUND_BEATS = 512  # on each port, if the core's buffers hold that many
_SHORT_BEATS, _LONG_BEATS = 2048, 12288  # on each port, in a whole run
_RATE_TRIALS, _LATENCY_TRIALS = 3, 64
# Ports that are this much slower together than the slowest is alone wait for the DRAM.
_CONTENTION = 1.25
# What the core's pipeline adds to a run of one FENCE, over an empty run and the read itself.
_FETCH_CYCLES = 13


def measure(device: Device, config: Config) -> DramFigures:
    """The core must have counters, and be idle."""
    flood = _Flood(device, config)
    everything = flood.full
    cycles = statistics.median(flood.cycles_a_round(everything) for _ in range(_RATE_TRIALS))
    alone = max(
        flood.cycles_a_round(_LEAST._replace(**{unit: amount}))
        for unit, amount in everything._asdict().items()
    )
    bytes_per_cycle = flood.bytes_a_round(everything) / cycles
    return DramFigures(
        gbps=round(bytes_per_cycle * config.clock_mhz / 1000, 3),
        latency_ns=round(_latency(device, config, bytes_per_cycle) * 1000 / config.clock_mhz, 1),
        saturated=cycles > _CONTENTION * alone and flood.shortest_burst >= _LINE_BYTES,
    )


class _Round(NamedTuple):
    """What a LOAD, a COMPUTE and a STORE move. The STORE reads as much residual as it writes."""

    loaded_words: int
    weight_blocks: int
    stored_words: int


_LEAST = _Round(1, 1, 1)


class _Flood:
    """Rounds that keep all the ports busy with long aligned bursts, and compute next to nothing."""

    def __init__(self, device: Device, config: Config) -> None:
        self._device, self._config = device, config
        self._block_bytes = config.out_lanes * config.word_bytes
        self._block_beats = self._block_bytes * 8 // config.strip_bits  # on each port
        word_beats = config.word_bytes * 8 // config.map_port_bits
        words = power_of_two_within(min(config.slot_words, _ROUND_BEATS // word_beats))
        self._beats = words * word_beats
        self._row_words = power_of_two_within(config.accumulator_pixels)
        block_cycles = max(self._block_beats + 1, isa.MIN_BLOCK_CYCLES)
        self.full = _Round(words, max(self._beats // block_cycles, 1), words)
        self.shortest_burst = min(
            config.burst_beats * min(config.map_port_bits, config.weight_port_bits) // 8,
            self._row_words * config.word_bytes,
        )

    def bytes_a_round(self, one: _Round) -> int:
        config = self._config
        maps = (one.loaded_words + 2 * one.stored_words) * config.word_bytes
        records = config.in_lanes * isa.CHANNEL.size
        return maps + one.weight_blocks * self._block_bytes + records + 3 * isa.INSTRUCTION_BYTES

    def cycles_a_round(self, one: _Round) -> float:
        """From a long run less a short one, which takes out the filling of the pipelines."""
        few, many = _SHORT_BEATS // self._beats, _LONG_BEATS // self._beats
        return (self._cycles(one, many) - self._cycles(one, few)) / (many - few)

    def _cycles(self, one: _Round, rounds: int) -> int:
        config = self._config
        largest = max(
            self.full.loaded_words * config.word_bytes,
            self.full.weight_blocks * self._block_bytes,
            config.in_lanes * isa.CHANNEL.size,
        )
        step = power_of_two_within(2 * largest - 1)
        region = rounds * step  # each port walks through one of its own
        with _buffer(self._device, bytes(4 * region)) as data:
            starts = range(data.address, data.address + region, step)
            code = b"".join(self._round(one, *range(at, at + 4 * region, region)) for at in starts)
            with _buffer(self._device, code) as program:
                return _run(self._device, config, program)

    def _round(self, one: _Round, maps: int, weights: int, residual: int, results: int) -> bytes:
        columns = min(one.stored_words, self._row_words)
        load = isa.LOAD.pack(opcode=Opcode.LOAD, source=maps, columns=one.loaded_words)
        compute = isa.COMPUTE.pack(
            opcode=Opcode.COMPUTE,
            **dict.fromkeys(("clear", "finish", "free"), True),
            weights=weights,
            weight_beats=one.weight_blocks * self._block_beats,
            planes=one.weight_blocks,
        )
        store = isa.STORE.pack(  # every row drains the same accumulators
            opcode=Opcode.STORE,
            add_residual=True,
            columns=columns,
            rows=one.stored_words // columns,
            row_stride=columns * self._config.word_bytes,
            target=results,
            channels=maps,
            residual=residual,
        )
        return load + compute + store


class _Part(NamedTuple):
    array: np.ndarray
    address: int


def _latency(device: Device, config: Config, bytes_per_cycle: float) -> float:
    """In cycles, from the wait for a program of one instruction: a lone read of an idle DRAM."""
    page = isa.FENCE.pack(opcode=Opcode.FENCE).ljust(_PAGE_BYTES, b"\0")
    with _buffer(device, page * _LATENCY_TRIALS) as code:
        empty = _run(device, config, _Part(code.array[:0], code.address))
        one = statistics.mean(
            _run(device, config, _Part(code.array[: isa.INSTRUCTION_BYTES], code.address + at))
            for at in range(0, len(code.array), _PAGE_BYTES)
        )
    beat = config.axi_bits // 8
    later_beats = (isa.INSTRUCTION_BYTES - beat) / min(beat, bytes_per_cycle)
    return max(one - empty - later_beats - _FETCH_CYCLES, 1)


def _run(device: Device, config: Config, code: control.Code) -> int:
    control.execute(device, code, int(_PATIENCE_S * config.clock_mhz * 1e6))
    return device.read(Register.CYCLES)


@contextmanager
def _buffer(device: Device, data: bytes) -> Iterator[Buffer]:
    buffer = control.filled(device, np.frombuffer(data, np.uint8))
    try:
        yield buffer
    finally:
        control.release(device, [buffer])
