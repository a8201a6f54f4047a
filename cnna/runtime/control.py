"""Starting, awaiting and stopping the core, through its control registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np

from cnna.errors import CheckError, CnnaError
from cnna.hardware import isa
from cnna.hardware.registers import Control, Register, Status
from cnna.runtime.devices import Buffer, CoreGone, Device

# For what takes a few bus transactions: a query, or stopping.
_SHORT_DEADLINE_CYCLES = 5_000_000
_CAUSES = {
    Status.BAD_INSTRUCTION: "it met an instruction that it does not know",
    Status.READ_ERROR: "a read from memory failed",
    Status.WRITE_ERROR: "a write to memory failed",
    Status.ABORTED: "it was told to stop",
    Status.SOFT_ERROR: "one of its checks found a flipped bit",
}
_IDLE = int(Control.IDLE)  # a flag's own `&` takes longer than reading the register
_NEVER_FREED: list[Buffer] = []  # PYNQ frees a buffer that nothing refers to


class Stuck(CheckError):
    """The core still runs, and may yet write to its buffers."""


class RunFailed(CheckError):
    """A run has ended badly or too late, and the core is ready for another."""


class Code(Protocol):
    """Instructions in the core's memory: a buffer, or a part of one."""

    @property
    def array(self) -> np.ndarray: ...

    @property
    def address(self) -> int: ...


def execute(
    device: Device, code: Code, deadline: int, progress: Callable[[], None] | None = None
) -> None:
    """`start` a program, and `wait` for it."""
    start(device, code, deadline)
    wait(device, deadline, progress)


def start(device: Device, code: Code, deadline: int) -> None:
    device.write(Register.PROGRAM_LOW, code.address & 0xFFFF_FFFF)
    device.write(Register.PROGRAM_HIGH, code.address >> 32)
    device.write(Register.LENGTH, len(code.array) // isa.INSTRUCTION_BYTES)
    device.write(Register.GLOBAL_INTERRUPT, 1)
    device.write(Register.INTERRUPT_ENABLE, 1)
    try:
        device.write(Register.CONTROL, Control.START)
    except BaseException:
        stop(device, deadline)
        raise


def wait(
    device: Device,
    deadline: int,
    progress: Callable[[], None] | None = None,
    meanwhile: Callable[[], None] | None = None,
) -> None:
    """For a program's end, at most `deadline` cycles. The core is idle afterwards, or Stuck.

    `meanwhile` is called first, and `progress` now and then after that.
    """
    try:
        if meanwhile:
            meanwhile()
        in_time = _await_idle(device, deadline, progress)
    except BaseException:
        stop(device, deadline)
        raise
    late = "" if in_time else f"had not finished after {deadline:,} cycles, and "
    if not in_time:
        stop(device, cause=late)
    status = device.read(Register.STATUS)
    if status not in _CAUSES and status != Status.OK:
        raise RunFailed(f"the core {late}ended with the unknown status {status:#x}.")
    if status != Status.OK:
        name, cause = Status(status).name, _CAUSES[Status(status)]
        raise RunFailed(f"the core {late}stopped with status {name}: {cause}.")


def is_idle(device: Device) -> bool:
    return bool(device.read(Register.CONTROL) & _IDLE)


def stop(device: Device, deadline: int = 0, cause: str = "") -> None:
    """A core from Vitis HLS has no ABORT, so it gets `deadline` cycles to end its run."""
    device.write(Register.ABORT, 1)
    if not _await_idle(device, max(deadline, _SHORT_DEADLINE_CYCLES), None):
        raise Stuck(f"the core {cause}does not stop: its bus hangs, or it has no ABORT.")


def _await_idle(device: Device, deadline: int, progress: Callable[[], None] | None) -> bool:
    started = looked = device.now()
    while not is_idle(device):
        # By the time before that look, since the host may be held up at any point.
        if looked - started > deadline:
            return False
        if progress:
            progress()
        device.pause()
        looked = device.now()
    acknowledge(device)
    return True


def acknowledge(device: Device) -> None:
    """Lower the interrupt line. Writing a bit toggles it, so this clears those that are set."""
    device.write(Register.INTERRUPT_STATUS, device.read(Register.INTERRUPT_STATUS))


def filled(device: Device, data: np.ndarray) -> Buffer:
    """A new buffer in which the core sees these bytes."""
    buffer = device.allocate(len(data))
    buffer.array[:] = data
    buffer.flush()
    return buffer


def release(device: Device, buffers: Sequence[Buffer]) -> None:
    """Free buffers, unless the core still runs: it would write into somebody else's memory."""
    with suppress(CoreGone):
        if buffers and not is_idle(device):
            _NEVER_FREED.extend(buffers)
            return
    for buffer in buffers:
        buffer.free()


def identify(device: Device) -> dict[str, int]:
    """Ask the core what it is: the fields of the identity record."""
    answer = filled(device, np.zeros(isa.IDENTITY.size, np.uint8))
    query = isa.QUERY.pack(opcode=isa.Opcode.QUERY, target=answer.address)
    code = filled(device, np.frombuffer(query, np.uint8))
    try:
        execute(device, code, _SHORT_DEADLINE_CYCLES)
        answer.invalidate()
        identity = isa.IDENTITY.unpack(answer.array.tobytes())
    finally:
        release(device, [code, answer])
    if identity["magic"] != isa.MAGIC:
        raise CnnaError("the device is not a cnna core. Load a bitstream that holds one.")
    if identity["version"] > isa.VERSION:
        raise CnnaError(
            f"the core speaks version {identity['version']} of the instruction set, and this cnna "
            f"only {isa.VERSION}. Update cnna."
        )
    return identity
