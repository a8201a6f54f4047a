"""The check that keeps the core inside a network's own buffers."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

from cnna.compiler import allocate, encode
from cnna.compiler.frames import FrameReader
from cnna.compiler.program import Location, Segment
from cnna.errors import CnnaError
from cnna.hardware import isa
from cnna.hardware.isa import Opcode
from cnna.runtime import bounds, control
from cnna.runtime.bounds import Extent
from sim.benches.programs import random_program
from tests.builder import Builder, same
from tests.cores import CONFIGS, driver_for, format_for
from tests.rtl.test_frames import stem

BASE, SEEDS = 1 << 36, range(12)
SMALL = ["4x8", "4x8-second", "8x24-8bit"]


def rows(code, config):
    """The first byte and the end of each row that the core should move."""
    for boxes in bounds.transfers(code, config):
        for n, address in enumerate(boxes.address):
            for plane, row in np.ndindex(boxes.planes[n], boxes.rows[n]):
                first = address + plane * boxes.plane_stride[n] + row * boxes.row_stride[n]
                yield int(first), int(first + boxes.row_bytes[n])


@pytest.mark.parametrize("name", SMALL)
def test_the_rtl_moves_the_foreseen_bytes_and_needs_no_others(name):
    with driver_for(CONFIGS[name]) as driver:
        device = driver.device
        for seed in SEEDS:
            program = random_program(driver.config, seed)
            code, memory = program.linked(BASE), program.image.copy()
            foreseen = np.zeros(len(memory), bool)
            for first, end in (moved := list(rows(code, driver.config))):
                foreseen[first - BASE : end - BASE] = True
            edges = np.flatnonzero(np.diff(foreseen, prepend=False, append=False)).tolist()
            pieces = zip(edges[::2], edges[1::2], strict=True)
            buffers = [device.map(BASE + first, memory[first:end]) for first, end in pieces]
            buffers.append(control.filled(device, code))
            before = device.bytes_moved()
            control.execute(device, buffers[-1], 100_000)  # any other byte is a bus error
            assert device.bytes_moved() - before == len(code) + sum(b - a for a, b in moved)
            control.release(device, buffers)


@pytest.mark.parametrize("name", SMALL)
def test_each_instruction_is_held_to_its_first_and_last_byte(name):
    config = CONFIGS[name]
    programs = (random_program(config, seed).linked(BASE) for seed in SEEDS[:3])
    for code in np.concatenate(list(programs)).reshape(-1, isa.INSTRUCTION_BYTES):
        if moved := list(rows(code, config)):
            first, end = min(a for a, _ in moved), max(b for _, b in moved)
            bounds.check(code, config, [Extent(first, end - first, True)])
            for start in (first, first + 1):
                with pytest.raises(CnnaError, match="outside the network's own memory"):
                    bounds.check(code, config, [Extent(start, end - first - 1, True)])


def refused(record, config=CONFIGS["4x8"], **fields):
    code = np.frombuffer(isa.FENCE.pack(opcode=Opcode.FENCE) + record.pack(**fields), np.uint8)
    adjoining = [Extent(BASE + at, 4096, writable=at < 8192) for at in (0, 4096, 8192)]
    with pytest.raises(CnnaError, match="instruction 1 of its program") as caught:
        bounds.check(code, config, [*adjoining, Extent((1 << 40) - 64, 4096, True)])
    return str(caught.value)


def test_what_the_core_would_misread_is_refused():
    load, query = {"opcode": Opcode.LOAD, "source": BASE}, {"opcode": Opcode.QUERY}
    assert "outside" in refused(isa.QUERY, **query, target=BASE + 4096 - 32)  # in two buffers
    assert "over weights" in refused(isa.QUERY, **query, target=BASE + 8192)
    for address in (0, 1 << 40, BASE + (1 << 40), (1 << 64) - 64):
        assert "outside" in refused(isa.QUERY, **query, target=address)
    assert "not aligned" in refused(isa.QUERY, **query, target=BASE + 1)
    assert "not aligned" in refused(isa.LOAD, **load, rows=2, row_stride=9)
    assert "not aligned" in refused(isa.LOAD, **load, planes=2, plane_stride=9)
    assert "outside" in refused(isa.LOAD, **load, rows=2, row_stride=(1 << 32) - 8)
    assert "outside" in refused(isa.LOAD, opcode=Opcode.LOAD, on_chip=1)  # with no scratchpad
    assert "unknown opcode" in refused(isa.QUERY, opcode=0)


def short_segments(monkeypatch):
    add = allocate._Memory.add_scratch

    def add_scratch(memory, symbol, life):
        add(memory, replace(symbol, size=symbol.size // 2), life)
        memory.locations[symbol] = [*memory.locations.values()][-1]

    monkeypatch.setattr(allocate._Memory, "add_scratch", add_scratch)


def maps_among_constants(monkeypatch):
    def add_scratch(memory, symbol, life):
        memory.add_constant(allocate.Constant("", symbol.size, lambda: np.zeros(1, np.uint8)))
        memory.locations[symbol] = [*memory.locations.values()][-1]

    monkeypatch.setattr(allocate._Memory, "add_scratch", add_scratch)


def constants_by_their_ends(monkeypatch):
    append = Segment.append
    monkeypatch.setattr(Segment, "append", lambda it, new: (append(it, new), it.size)[1])


def tiny_inputs_and_outputs(monkeypatch):
    def add_buffer(memory, symbol):
        memory.locations[symbol] = Location(memory._new_segment(64), 0)

    monkeypatch.setattr(allocate._Memory, "add_buffer", add_buffer)


def unaligned_maps(monkeypatch):
    def add_scratch(memory, symbol, life):
        memory.locations[symbol] = Location(memory._new_segment(symbol.size + 2), 2)

    monkeypatch.setattr(allocate._Memory, "add_scratch", add_scratch)


def forgotten_relocation(monkeypatch):
    run = encode.Run
    monkeypatch.setattr(encode, "Run", lambda code, at, of, *more: run(code, at[1:], of[1:], *more))


@pytest.mark.parametrize(
    ("plant", "cause"),
    [
        (short_segments, "outside"),
        (maps_among_constants, "write its target over weights"),
        (constants_by_their_ends, "read its .* outside"),
        (tiny_inputs_and_outputs, "outside"),
        (unaligned_maps, "not aligned"),
        (forgotten_relocation, "instruction 0 .* outside"),
    ],
)
def test_a_fault_of_the_planner_keeps_the_network_from_loading(plant, cause, monkeypatch):
    with driver_for(CONFIGS["4x8"]) as driver:
        b = Builder(0, (4, 12, 12), format_for(driver.config))
        net, _ = b.finish(reduce(lambda x, _: b.conv(x, 8, same(3)), range(3), b.input))
        driver.load(net.graph)
        plant(monkeypatch)
        with pytest.raises(CnnaError, match=cause):
            driver.load(net.graph)
        assert not driver.device._mapped


def test_the_program_for_frames_is_checked_too(monkeypatch):
    frames = FrameReader.frames.func

    def a_row_short(reader):
        made = frames(reader)
        symbol = replace(made.address.symbol, size=made.address.offset + 39 * made.row_pitch)
        return replace(made, address=made.address._replace(symbol=symbol))

    monkeypatch.setattr(FrameReader.frames, "func", a_row_short)
    with driver_for(CONFIGS["8x24-8bit"]) as driver, pytest.raises(CnnaError, match="outside"):
        driver.load(stem(driver.config, (40, 44)).graph)
