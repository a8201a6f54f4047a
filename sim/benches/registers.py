"""The control port against docs/internals/instructions.md. The job is the core's configuration."""

from __future__ import annotations

import math
import random
from itertools import product

import numpy as np
from cocotb.triggers import gather

from benches import job
from benches.device import CocotbDevice, core_bench
from benches.programs import Program, random_program, unstored_tiles
from cnna.hardware import isa
from cnna.hardware.registers import Control, Register, Status
from cnna.integers import ceil_div
from cnna.runtime import control

_WRITABLE_BITS = {
    Register.GLOBAL_INTERRUPT: 0x1,
    Register.INTERRUPT_ENABLE: 0x3,
    Register.PROGRAM_LOW: 0xFFFF_FFFF,
    Register.PROGRAM_HIGH: 0xFFFF_FFFF,
    Register.LENGTH: 0xFFFF_FFFF,
    Register.STATUS: 0,
    Register.CYCLES: 0,
    0x80 | Register.LENGTH: 0,  # nothing is there, and nothing aliases
}
_EMPTY_RUN_CYCLES = 200
_FREEZE_CYCLES = 2000
_SETTLING_FENCES = 80
_STARVES = {
    "maps_r": "wait_activations",
    "weights_r": "wait_weights",
    "results_r": "wait_accumulators",
}


@core_bench
def access(device: CocotbDevice) -> None:
    """Words, half-words and bytes, several requests at once."""
    port, values = device.control, dict.fromkeys(_WRITABLE_BITS, 0)
    for _ in range(25):
        writes = []
        for offset in random.sample(list(values), 4):
            size = random.choice([1, 2, 4])
            first, data = random.randrange(0, 4, size), random.randbytes(size)
            writes.append(port.write(offset + first, data))
            word = bytearray(values[offset].to_bytes(4, "little"))
            word[first : first + size] = data
            values[offset] = int.from_bytes(word, "little") & _WRITABLE_BITS[offset]
        device.transfer(gather(*writes))
        assert list(device.transfer(gather(*map(port.read_dword, values)))) == [*values.values()]
        byte = random.randrange(4)
        found = device.transfer(port.read_byte(Register.LENGTH + byte))
        assert found == values[Register.LENGTH] >> 8 * byte & 0xFF


@core_bench
def handshake(device: CocotbDevice) -> None:
    """`ap_ctrl_hs` and the interrupt line, on programs of no instructions."""

    def run() -> None:
        device.write(Register.CONTROL, Control.START)
        device.idle(_EMPTY_RUN_CYCLES)

    def line() -> bool:
        device.idle(3)
        return bool(device.dut.irq.value)

    device.write(Register.CONTROL, 0xFF & ~int(Control.START))
    assert device.read(Register.CONTROL) == Control.IDLE
    run()
    assert device.read(Register.CONTROL) == Control.DONE | Control.IDLE | Control.READY
    assert device.read(Register.CONTROL) == Control.IDLE
    assert (device.read(Register.STATUS), device.read(Register.INTERRUPT_STATUS)) == (Status.OK, 0)
    for enabled in (1, 2, 3):
        device.write(Register.GLOBAL_INTERRUPT, 0)
        device.write(Register.INTERRUPT_ENABLE, enabled)
        run()
        assert (device.read(Register.INTERRUPT_STATUS), line()) == (enabled, False)
        device.write(Register.GLOBAL_INTERRUPT, 1)
        device.transfer(device.control.write_byte(Register.INTERRUPT_STATUS + 1, 0xFF))
        assert line()
        device.write(Register.INTERRUPT_STATUS, enabled)
        assert (device.read(Register.INTERRUPT_STATUS), line()) == (0, False)
    assert not any(port.beats for port in device.ports.values())

    # A run that cannot fetch stays busy, and the last run's done is gone.
    code = control.filled(device, np.frombuffer(isa.FENCE.pack(opcode=isa.Opcode.FENCE), np.uint8))
    device.write(Register.PROGRAM_LOW, code.address & 0xFFFF_FFFF)
    device.write(Register.PROGRAM_HIGH, code.address >> 32)
    device.write(Register.LENGTH, 1)
    device.freeze("program_r", 1000)
    run()
    assert (device.read(Register.CONTROL), line()) == (0, False)
    device.write(Register.ABORT, 0)
    device.idle(2000)
    assert (device.read(Register.STATUS), line()) == (Status.OK, True)


@core_bench
def early_aborts(device: CocotbDevice) -> None:
    """A start waits until the core has settled from the last run. An abort meanwhile counts too."""
    code = control.filled(device, np.frombuffer(isa.FENCE.pack(opcode=isa.Opcode.FENCE), np.uint8))
    port = device.control
    for _ in range(4):
        device.reset()
        device.freeze("program_r", _FREEZE_CYCLES // 2)
        writes = {
            Register.PROGRAM_LOW: code.address & 0xFFFF_FFFF,
            Register.PROGRAM_HIGH: code.address >> 32,
            Register.LENGTH: 1,
            Register.CONTROL: Control.START,
            Register.ABORT: 1,
        }
        device.transfer(gather(*(port.write_dword(at, int(word)) for at, word in writes.items())))
        device.idle(_FREEZE_CYCLES)
        assert device.read(Register.CONTROL) & Control.DONE
        assert device.read(Register.STATUS) == Status.ABORTED


def _busy_cycles(instruction: dict[str, int]) -> int:
    if instruction["opcode"] != isa.Opcode.COMPUTE:
        return 0
    loops = ("groups", "planes", "kernel_rows", "kernel_columns")
    pixels = instruction["rows"] * instruction["columns"]
    return math.prod(instruction[loop] for loop in loops) * ceil_div(pixels, job().pixels_per_cycle)


@core_bench
def reports(device: CocotbDevice) -> None:
    """QUERY names the configuration, and the counters agree with the program and the clock."""
    config = job()
    identity = control.identify(device)
    assert all(identity[key] == getattr(config, key) for key in isa.CIRCUIT_KEYS)

    program = random_program(config, random.getrandbits(32), 4, flood=True)
    for one in program.instructions:
        one.pop("after", None)  # a LOAD that waited for a frozen STORE would take the blame
    program.instructions.append({"opcode": isa.Opcode.FENCE, "log": True, "target": 0})
    busy = sum(map(_busy_cycles, program.instructions))
    for channel, counter in _STARVES.items():
        device.freeze(channel, _FREEZE_CYCLES)
        started = device.now()
        counters = isa.COUNTERS.unpack(program.run(device).tobytes())
        elapsed, logged = device.now() - started, counters.pop("cycles")
        assert counters["busy"] == busy
        assert counters[counter] > _FREEZE_CYCLES // 3, (channel, counters)
        assert sum(counters.values()) < logged < device.read(Register.CYCLES) < elapsed


@core_bench
def idle_waits(device: CocotbDevice) -> None:
    """With no COMPUTE to run, the array waits for nothing, whichever of its slots are full."""
    for tiles, loads in product((0, 2), (0, 1)):
        program = unstored_tiles(job(), random.getrandbits(32), tiles, loads)
        fence = {"opcode": isa.Opcode.FENCE, "target": 0}
        size, start = isa.COUNTERS.size, len(program.image) // isa.COUNTERS.size - 2
        for record in range(2):  # the fences give the array time to finish
            program.instructions += [fence] * _SETTLING_FENCES
            program.instructions.append(fence | {"log": True, "target": (start + record) * size})
        image = program.run(device)[start * size : (start + 2) * size]
        first, second = (isa.COUNTERS.unpack(one.tobytes()) for one in image.reshape(2, size))
        assert second.pop("cycles") > first.pop("cycles")
        assert first["busy"] == sum(map(_busy_cycles, program.instructions))
        assert second == first


@core_bench
def marks(device: CocotbDevice) -> None:
    """Each has the counts of its own slot, however far the array has run ahead of the writer."""
    for flood in (False, True):
        plain = random_program(job(), random.getrandbits(32), 30, flood=flood)
        size = isa.COUNTERS.size
        start = ceil_div(len(plain.image), size) * size
        instructions, records, busy = [], [], 0
        for one in plain.instructions:
            instructions.append(one)
            busy += _busy_cycles(one)
            if one["opcode"] == isa.Opcode.STORE and not one["upper"] and not one["keep"]:
                opcodes = [isa.Opcode.QUERY] * (not flood and random.random() < 0.3)
                for opcode in opcodes + [isa.Opcode.MARK] * (4 if flood else 1):
                    instructions.append({"opcode": opcode, "target": start + size * len(records)})
                    records.append((opcode, busy))
        device.freeze("results_w", _FREEZE_CYCLES * flood)
        image = np.resize(plain.image, start + size * len(records))
        written = Program(instructions, image).run(device)[start:].reshape(-1, size)
        earlier = isa.COUNTERS.unpack(bytes(size))
        for (opcode, busy), record in zip(records, written, strict=True):
            if opcode == isa.Opcode.QUERY:
                assert isa.IDENTITY.unpack(record.tobytes())["magic"] == isa.MAGIC
                continue
            counters = isa.COUNTERS.unpack(record.tobytes())
            assert counters["busy"] == busy
            assert all(counters[name] >= earlier[name] for name in counters)
            assert sum(counters.values()) < 2 * counters["cycles"]
            earlier = counters
