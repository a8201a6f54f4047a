"""The units whose contracts have corners that a program seldom reaches.

The job is the unit's parameters. Each bench drives and samples between rising edges.
"""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, ReadOnly

from benches import job
from cnna.graph import Rescale, lookup
from cnna.graph.fixed import MAX_SHIFT
from cnna.hardware import isa


async def _start(dut: Any, **inputs: int) -> None:
    for name, value in inputs.items():
        getattr(dut, name).value = value
    Clock(dut.clk_i, 10, "ns", impl="gpi").start(start_high=False)
    for _ in range(3):
        await FallingEdge(dut.clk_i)
    if "rst_i" in inputs:
        dut.rst_i.value = 0


@cocotb.test
async def fifo(dut: Any) -> None:
    """Order, exact capacity, latency and full rate, from nearly empty to nearly full."""
    depth, latency = job()["Depth"], 2 + job()["BlockRam"]
    await _start(dut, rst_i=1, push_i=0, pop_i=0)
    held: deque[tuple[int, int]] = deque()  # each entry, and the cycle in which it is due
    rates = [rate for rate in product((0.1, 0.5, 1.0), repeat=2) for _ in range(12 * depth)]
    for cycle, (pushes, pops) in enumerate(rates):
        assert bool(dut.room_o.value) == (len(held) < depth), f"room_o with {len(held)} held"
        valid = bool(dut.valid_o.value)
        assert valid == bool(held and held[0][1] <= cycle), f"valid_o in cycle {cycle}"
        assert not valid or dut.data_o.value == held[0][0], f"data_o in cycle {cycle}"
        dut.push_i.value = push = len(held) < depth and random.random() < pushes
        dut.pop_i.value = pop = valid and random.random() < pops
        dut.data_i.value = data = random.getrandbits(len(dut.data_i))
        if push:
            held.append((data, cycle + latency))
        if pop:
            held.popleft()
        await FallingEdge(dut.clk_i)


@cocotb.test
async def bursts(dut: Any) -> None:
    """Boxes that straddle 4 KiB and 4 GiB come out as the fewest bursts that the rule allows."""
    beat, longest = job()["DataBits"] // 8, job()["BurstBeats"]
    await _start(dut, rst_i=1, box_valid_i=0, take_i=0)
    for _ in range(60):
        address = random.choice([3 << 12, 1 << 32, 1 << 39]) - beat * random.randrange(2 * longest)
        beats = random.choice([1, 2, longest, longest + 1, random.randint(1, 5 * longest)])
        rows, planes = random.randint(1, 3), random.randint(1, 3)
        row_stride, plane_stride = (
            beat * random.randrange((1 << random.choice([12, 32])) // beat) for _ in range(2)
        )
        expected = [
            burst
            for plane, row in product(range(planes), range(rows))
            for burst in _cut(
                address + plane * plane_stride + row * row_stride, beats, beat, longest
            )
        ]
        dut.box_i.value = _packed(
            *((address, isa.ADDRESS_BITS), (beats - 1, 32), (rows - 1, 16), (planes - 1, 16)),
            *((row_stride, 32), (plane_stride, 32)),
        )
        dut.box_valid_i.value = 1
        patience = 40 * len(expected)
        while expected:
            offered = int(dut.burst_o.value)
            valid = offered >> isa.ADDRESS_BITS + 8
            dut.take_i.value = take = bool(valid) and random.random() < 0.7
            if take:
                start, length = expected.pop(0)
                assert offered == _packed((1, 1), (start, isa.ADDRESS_BITS), (length - 1, 8)), (
                    f"expected {length} beats at {start:#x}, got the burst {offered:#x}"
                )
            await ReadOnly()
            assert bool(dut.box_done_o.value) == (not expected)
            await FallingEdge(dut.clk_i)
            patience -= 1
            assert patience, "the bursts stopped coming"


@cocotb.test
async def reader(dut: Any) -> None:
    """While nothing is taken from it, a port reads ahead until its FIFO is just full."""
    await _start(dut, rst_i=1, halt_i=0, box_valid_i=0, arready_i=1, rvalid_i=0, pop_i=0)
    dut.box_i.value = _packed((0, isa.ADDRESS_BITS), (10_000, 32), (0, 96))
    dut.box_valid_i.value = 1
    asked = 0
    for _ in range(8 * job()["FifoBeats"]):
        await FallingEdge(dut.clk_i)
        burst = int(dut.ar_o.value)
        if burst >> isa.ADDRESS_BITS + 8:
            asked += (burst & 0xFF) + 1
    assert asked == job()["FifoBeats"]


def _cut(address: int, beats: int, beat_bytes: int, longest: int) -> Iterator[tuple[int, int]]:
    while beats:
        length = min(beats, longest - address // beat_bytes % longest)
        assert address % 4096 + length * beat_bytes <= 4096
        yield address, length
        address, beats = address + length * beat_bytes, beats - length


def _packed(*fields: tuple[int, int]) -> int:
    """A SystemVerilog struct from its fields' values and widths, first field on top."""
    packed = 0
    for value, bits in fields:
        packed = packed << bits | value
    return packed


def _signed(bits: int) -> int:
    """Of any magnitude that fits, and often a power of two or just below one."""
    size = random.randrange(bits)
    magnitude = random.choice([1 << size >> 1, (1 << size) - 1, random.getrandbits(size)])
    return random.choice([-1, 1]) * magnitude


def _limits() -> tuple[int, int]:
    bits = random.choice([8, isa.RESULT_BITS])
    low, high = sorted([_signed(bits), _signed(bits)])
    return random.choice([(-1 << bits - 1, (1 << bits - 1) - 1), (low, high)])


def _zero_point() -> int:
    return random.choice([0, -128, 127, _signed(8)])


_SUM_CYCLE, _LIMITS_CYCLE, _RESULT_CYCLE = 1, 9, 10


@cocotb.test
async def rescale(dut: Any) -> None:
    """Against `Rescale.apply` at every shift: ties, the limits' edges, and the widest totals."""
    cases = [
        _rescale_case(job()["WordBits"], job()["SumBits"], shift)
        for shift in range(MAX_SHIFT + 1)
        for _ in range(50)
    ]
    random.shuffle(cases)
    await _start(dut)
    for cycle in range(len(cases) + _RESULT_CYCLE):
        now, summed, limited, done = (
            cases[(cycle - late) % len(cases)]
            for late in (0, _SUM_CYCLE, _LIMITS_CYCLE, _RESULT_CYCLE)
        )
        channel = isa.CHANNEL.pack(
            **{field.name: now.get(field.name, 0) for field in isa.CHANNEL.fields}
        )
        dut.channel_i.value = int.from_bytes(channel, "little")
        dut.residual_i.value = now["residual"]
        dut.sum_i.value = summed["sum"]
        dut.low_i.value, dut.high_i.value = limited["low"], limited["high"]
        if cycle >= _RESULT_CYCLE:
            found = dut.result_o.value.to_signed()
            assert found == done["result"], f"{found} for {done}"
        await FallingEdge(dut.clk_i)


def _rescale_case(word_bits: int, sum_bits: int, shift: int) -> dict[str, int]:
    most, (low, high), zero_point = (1 << sum_bits - 1) - 1, _limits(), _zero_point()
    gain = _signed(16) or 1
    gains = [gain, random.choice([gain, _signed(16)])]
    # Aim at a tie beside a limit, beside a power of two past the limits, or anywhere.
    aim = random.choice([low, high, _signed(8), _signed(16), _signed(18), _signed(63)]) - zero_point
    total = ((2 * aim + random.choice([-1, 1])) << shift) // (2 * gain) + random.randint(-1, 1)
    total = max(-most, min(most, total))
    residual, residual_multiplier = _signed(word_bits), _signed(min(25, sum_bits - word_bits))
    bias = total // 2 + _signed(sum_bits - 3)
    channel = {
        "bias": bias,
        "residual_multiplier": residual_multiplier,
        "multiplier": gains[0],
        "negative_multiplier": gains[1],
        "shift": shift,
        "zero_point": zero_point,
    }
    sums = np.array([total - bias - residual * residual_multiplier])
    reference = Rescale(**{k: np.array([v]) for k, v in channel.items()}, low=low, high=high)
    result = int(reference.apply(sums, np.array([residual]))[0])
    others = {"sum": int(sums[0]), "residual": residual, "low": low, "high": high}
    return channel | others | {"result": result}


_GATE_ZERO_POINT_CYCLE, _GATE_LIMITS_CYCLE, _GATE_RESULT_CYCLE = 10, 11, 12


@cocotb.test()
async def gate(dut: Any) -> None:
    """Against cnna/graph/lookup.py, with the steepest table, its ends and every exponent."""
    steepest, knots = 1 << lookup.SLOPE_BITS - 1, [random.choice([-32768, 32767])]
    for _ in range(lookup.SEGMENTS):
        slope = random.choice([-steepest, steepest - 1, _signed(lookup.SLOPE_BITS)])
        knots.append(max(-32768, min(32767, knots[-1] + slope)))
    cases = [_gate_case(np.array(knots)) for _ in range(4000)]
    await _start(dut, write_i=1)
    for index, (left, right) in enumerate(pairwise(knots)):
        dut.write_index_i.value = index
        dut.segment_i.value = _packed(((right - left) % (2 * steepest), 13), (left & 0xFFFF, 16))
        await FallingEdge(dut.clk_i)
    dut.write_i.value = 0
    for cycle in range(len(cases) + _GATE_RESULT_CYCLE):
        now, shifted, limited, done = (
            cases[(cycle - late) % len(cases)]
            for late in (0, _GATE_ZERO_POINT_CYCLE, _GATE_LIMITS_CYCLE, _GATE_RESULT_CYCLE)
        )
        for name in ("gate", "wide", "multiplier", "exponent", "residual"):
            getattr(dut, f"{name}_i").value = now[name]
        dut.zero_point_i.value = shifted["zero_point"]
        dut.low_i.value, dut.high_i.value = limited["low"], limited["high"]
        if cycle >= _GATE_RESULT_CYCLE:
            found = dut.result_o.value.to_signed()
            assert found == done["result"], f"{found} for {done}"
        await FallingEdge(dut.clk_i)


def _gate_case(knots: np.ndarray) -> dict[str, int]:
    kind = random.choice(list(isa.Gate))
    gated = kind is isa.Gate.GATED
    most = lookup.MAX_GATED_EXPONENT if gated else lookup.MAX_DIRECT_EXPONENT
    case = {
        "gate": int(kind),
        "wide": random.choice([_signed(lookup.WIDE_BITS), -1 << lookup.WIDE_BITS - 1]),
        "multiplier": _signed(16),
        "exponent": random.randint(0, most),
        "residual": _signed(16),
        "zero_point": _zero_point(),
    }
    if random.random() < 0.4:
        case["wide"] = random.randint(-lookup.CENTRE, lookup.CENTRE)
    result, multiplier, exponent = (np.array([case[k]]) for k in ("wide", "multiplier", "exponent"))
    if kind is isa.Gate.PRODUCT:
        result = lookup.product(result, np.array([case["residual"]]))
    elif kind is not isa.Gate.NONE:
        result = lookup.Lookup(knots, gated, multiplier, exponent).apply(result)
    low, high = _limits()
    clamped = max(low, min(high, int(result[0]) + case["zero_point"]))
    return case | {"low": low, "high": high, "result": clamped}
