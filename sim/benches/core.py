"""The whole core, under stalls: random programs against the C core, and every way to stop.

The job is a configuration and the C core's library. All runs of a bench follow each other on
one core, so each also shows that the last left nothing behind.
"""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import cache

import numpy as np

from benches import job
from benches.device import CocotbDevice, core_bench
from benches.programs import (
    REPORT_BYTES,
    Program,
    random_program,
    stores_then_marks,
    taps_after_other_work,
)
from cnna.errors import CheckError
from cnna.hardware import depths, isa
from cnna.hardware.registers import Control, Register, Status
from cnna.runtime.devices.simulator import Simulator

_RANDOM_PROGRAMS = 8
_FREEZE_CYCLES = 1500
_LONGEST_RUN_CYCLES = 40_000


@cache
def _c_core() -> Simulator:
    config, library = job()
    return Simulator(library, config)


def _program(tiles: int, *, flood: bool = False) -> Program:
    return random_program(job()[0], random.getrandbits(32), tiles, flood=flood)


def _run(device: CocotbDevice, program: Program, meddle: Callable[[], None] | None) -> np.ndarray:
    device.last_cycle = device.now() + _LONGEST_RUN_CYCLES
    return program.run(device, meddle)


def _check(device: CocotbDevice, program: Program) -> None:
    """The whole image is compared, so a stray write shows as well as a wrong one."""
    expected = program.run(_c_core())
    assert (expected != program.image)[REPORT_BYTES:].any(), "the program stores nothing"
    wrong = np.flatnonzero(_run(device, program, None) != expected)
    wrong = wrong[wrong >= REPORT_BYTES]
    assert not len(wrong), f"{len(wrong)} bytes differ from the C core's, first at {wrong[0]}"


def _expect_stop(
    device: CocotbDevice, program: Program, status: Status, meddle: Callable[[], None] | None = None
) -> None:
    """The driver raises, and the next run works. The monitor sees that no burst was left open."""
    said = "no error"
    try:
        _run(device, program, meddle)
    except CheckError as error:
        said = str(error)
    assert status.name in said, f"expected {status.name}, got: {said}"
    _check(device, _program(1))


def _once_after(device: CocotbDevice, cycles: int, act: Callable[[], None]) -> Callable[[], None]:
    """A progress callback that meddles with a run, this long after its first write."""
    writes, acted = device.ports["writes"].beats, False
    device.pause_cycles = 30

    def meddle() -> None:
        nonlocal acted
        if not acted and device.ports["writes"].beats > writes:
            acted = True
            device.idle(cycles)
            act()

    return meddle


@core_bench
def random_programs(device: CocotbDevice) -> None:
    for _ in range(_RANDOM_PROGRAMS):
        _check(device, _program(8))


@core_bench
def close_taps(device: CocotbDevice) -> None:
    """Taps run ahead of their rows, and must not spoil the last sums of the block before."""
    for _ in range(_RANDOM_PROGRAMS):
        device.freeze("weights_r", _FREEZE_CYCLES // 2)  # until both slots are full
        _check(device, taps_after_other_work(job()[0], random.getrandbits(32)))


@core_bench
def pixels(device: CocotbDevice) -> None:
    """Every LOAD reads pixels, and the picture's edges fall anywhere in a word or a pair."""
    for _ in range(_RANDOM_PROGRAMS):
        program = random_program(job()[0], random.getrandbits(32), 6, flood=True, pixel_share=1)
        for load in (one for one in program.instructions if one["opcode"] == isa.Opcode.LOAD):
            load |= {"x": -random.randint(0, 5), "width": random.randint(0, load["width"])}
        _check(device, program)


@core_bench
def slow_pixels(device: CocotbDevice) -> None:
    """The pixel reader runs out of beats in the midst of its windows."""
    device.trickle("maps_r")
    for _ in range(2):
        program = random_program(job()[0], random.getrandbits(32), 6, flood=True, pixel_share=1)
        _check(device, program)


def _reading_poison(tiles: int, words: int) -> Program:
    """Its LOADs read some of the scratchpad's last `words`, which no STORE has written."""
    program = _program(tiles, flood=True)
    ring = isa.PLACE.pack(ring=job()[0].scratchpad_words - words, words=words)
    unwritten = {"on_chip": True, "pixels": False, "source": int.from_bytes(ring, "little")}
    program.instructions = [
        one | unwritten | {"row_stride": 0, "planes": 1}
        if one["opcode"] == isa.Opcode.LOAD
        else one
        for one in program.instructions
        if not (one["opcode"] == isa.Opcode.STORE and one["on_chip"])
    ]
    return program


@core_bench
def soft_errors(device: CocotbDevice) -> None:
    """Noise has the wrong parity in half of its words, and to read one ends the run."""
    for _ in range(3):
        _expect_stop(device, _reading_poison(12, words=32), Status.SOFT_ERROR)


@core_bench
def poison(device: CocotbDevice) -> None:
    """The simulator keeps nothing in the scratchpad from one run to the next."""

    def differs(program: Program) -> bool:
        first, second = (_run(device, program, None)[REPORT_BYTES:] for _ in range(2))
        return bool((first != second).any())

    # Padding or a clamp can hide the word from one program's results.
    programs = (_reading_poison(1, words=1) for _ in range(8))
    assert any(map(differs, programs)), "a word that no STORE wrote was the same in both runs"


@core_bench
def frozen_channels(device: CocotbDevice) -> None:
    """One channel stands still until the queues and credits behind it have run out."""
    for channel in ("results_w", "results_b", "results_aw", "results_r", "maps_r", "weights_ar"):
        device.freeze(channel, _FREEZE_CYCLES)
        _check(device, _program(20 if channel in ("results_w", "weights_ar") else 8, flood=True))


@core_bench
def full_write_queue(device: CocotbDevice) -> None:
    """The writer stands still, and its queue fills in the midst of a STORE, or of a MARK."""
    config = job()[0]
    mark_beats = 8 * isa.COUNTERS.size // config.map_port_bits
    for room in (-2 * mark_beats, 3 * mark_beats // 2):  # that the STOREs leave
        beats = depths.map_fifo_beats(config.burst_beats) - room
        device.freeze("results_w", 2 * _FREEZE_CYCLES)
        _check(device, stores_then_marks(config, random.getrandbits(32), beats, marks=4))


@core_bench
def bus_errors(device: CocotbDevice) -> None:
    """On each port: at the first beat, in the thick of the run, and at the very last beat."""
    program = _program(2, flood=True)
    _check(device, program)
    for name, beats in {name: port.beats for name, port in device.ports.items()}.items():
        if name == "weights2" and job()[0].weight_ports == 1:
            continue
        port = device.ports[name]
        status = Status.WRITE_ERROR if name == "writes" else Status.READ_ERROR
        # A LOAD that no STORE depends on may be cut short by the end of the run.
        for beat in (1, beats // 3 if name == "maps" else beats):
            port.failing_beat = port.beats + beat
            _expect_stop(device, program, status)


@core_bench
def bad_instructions(device: CocotbDevice) -> None:
    """With the work of earlier instructions still under way."""
    unknown = [(0, 0.0), (max(isa.Opcode) + 1, 0.5), (0x80 | isa.Opcode.LOAD, 1.0)]
    if not job()[0].fusion:
        unknown.append((isa.Opcode.MARK, 1.0))
    for opcode, share in unknown:
        program = _program(8, flood=True)
        program.instructions.insert(int(share * len(program.instructions)), {"opcode": opcode})
        _expect_stop(device, program, Status.BAD_INSTRUCTION)


@core_bench
def aborts(device: CocotbDevice) -> None:
    for _ in range(5):
        abort = _once_after(device, random.randint(1, 99), lambda: device.write(Register.ABORT, 1))
        _expect_stop(device, _program(12, flood=True), Status.ABORTED, abort)
    device.write(Register.ABORT, 1)  # too late, and not held against the next run
    _check(device, _program(1))


class _WasReset(Exception):
    pass


@core_bench
def resets(device: CocotbDevice) -> None:
    """In mid-run, with bursts open and the pipelines full."""
    registers = {}

    def reset() -> None:
        device.reset()
        registers.update({register: device.read(register) for register in Register})
        raise _WasReset

    for round_ in range(5):
        try:
            meddle = _once_after(device, random.randint(1, 99), reset)
            _run(device, _program(12, flood=round_ % 2 == 0), meddle)
        except _WasReset:
            assert registers == dict.fromkeys(Register, 0) | {Register.CONTROL: Control.IDLE}
        else:
            raise AssertionError("the run ended before the reset")
        _check(device, _program(2))
