"""The control port: 32-bit registers in Vitis HLS's `ap_ctrl_hs` layout."""

from __future__ import annotations

from enum import IntEnum, IntFlag


class Register(IntEnum):
    CONTROL = 0x00
    GLOBAL_INTERRUPT = 0x04
    INTERRUPT_ENABLE = 0x08
    INTERRUPT_STATUS = 0x0C
    PROGRAM_LOW = 0x10
    PROGRAM_HIGH = 0x14
    LENGTH = 0x1C
    STATUS = 0x24
    # Below 0x40: a core from Vitis HLS decodes six address bits, and would take 0x40 for CONTROL.
    ABORT = 0x30
    CYCLES = 0x34


MEANINGS = {
    Register.CONTROL: "bit 0 start, bit 1 done (cleared by reading), bit 2 idle, bit 3 ready",
    Register.GLOBAL_INTERRUPT: "bit 0 lets the interrupt line rise",
    Register.INTERRUPT_ENABLE: "bit 0 done, bit 1 ready",
    Register.INTERRUPT_STATUS: "the same bits; writing 1 toggles one",
    Register.PROGRAM_LOW: "the program's address, a multiple of 64: low word",
    Register.PROGRAM_HIGH: "its high word",
    Register.LENGTH: "the number of instructions",
    Register.STATUS: "how the last run ended",
    Register.ABORT: "writing 1 stops the run as soon as the bus is quiet",
    Register.CYCLES: "clock cycles from the last start to its done; wraps (needs COUNTERS)",
}


class Control(IntFlag):
    START = 1
    DONE = 2
    IDLE = 4
    READY = 8


class Status(IntEnum):
    OK = 0
    BAD_INSTRUCTION = 1
    READ_ERROR = 2
    WRITE_ERROR = 3
    ABORTED = 4
    SOFT_ERROR = 5
