"""Programs that go wrong, and what the driver's error must say of each."""

import numpy as np

from cnna.hardware import isa
from cnna.hardware.isa import Opcode
from cnna.runtime import control

NOWHERE = 0x1000
SPARE_BYTES = 1 << 14


def execute(device, instructions, progress=None):
    code = control.filled(device, np.frombuffer(b"".join(instructions), np.uint8))
    control.execute(device, code, 100_000, progress)


class Instructions:
    """The smallest of each kind. Unless told otherwise, they use one spare buffer."""

    def __init__(self, device, config):
        self.spare = control.filled(device, np.zeros(SPARE_BYTES, np.uint8)).address
        self.block_beats = config.word_bytes * 8 * config.out_lanes // config.strip_bits

    def load(self, **fields):
        return isa.LOAD.pack(opcode=Opcode.LOAD, **{"source": self.spare} | fields)

    def compute(self, **fields):
        usual = {"weights": self.spare, "weight_beats": self.block_beats}
        usual |= {"clear": 1, "finish": 1, "free": 1}
        return isa.COMPUTE.pack(opcode=Opcode.COMPUTE, **usual | fields)

    def store(self, **fields):
        usual = {"target": self.spare, "channels": self.spare}
        return isa.STORE.pack(opcode=Opcode.STORE, **usual | fields)

    def tile(self, load=None, compute=None, store=None):
        return [self.load(**load or {}), self.compute(**compute or {}), self.store(**store or {})]


BLANK = bytes(isa.INSTRUCTION_BYTES)
ENDLESS = {"hold": 1, **dict.fromkeys(("rows", "columns", "planes", "groups"), 1 << 16)}

REFUSED = {
    "blank memory": lambda i: [BLANK] * 40,
    "an unknown opcode with both slots full": lambda i: [i.load(), i.load(), b"\x06" + BLANK[1:]],
    "an unknown opcode amid open slots": lambda i: [
        *(i.load(), i.compute(), i.load(), i.load(), i.compute(finish=0, free=0)),
        *(BLANK, i.store()),
    ],
    "a third load": lambda i: [i.load()] * 3,
    "a compute without a load": lambda i: [i.compute()],
    "a third finished slot": lambda i: [i.load(), *[i.compute(free=0)] * 3],
    "a store without sums": lambda i: [i.store()],
}

FAULTS = {
    **{name: ("BAD_INSTRUCTION", program) for name, program in REFUSED.items()},
    "maps from nowhere": ("READ_ERROR", lambda i: i.tile(load={"source": NOWHERE})),
    "maps past a buffer": ("READ_ERROR", lambda i: i.tile(load={"columns": SPARE_BYTES})),
    "weights from nowhere": ("READ_ERROR", lambda i: i.tile(compute={"weights": NOWHERE})),
    "channels from nowhere": ("READ_ERROR", lambda i: i.tile(store={"channels": NOWHERE})),
    "results to nowhere": ("WRITE_ERROR", lambda i: i.tile(store={"target": NOWHERE}) * 9),
    "a query to nowhere": (
        "WRITE_ERROR",
        lambda i: [isa.QUERY.pack(opcode=Opcode.QUERY, target=NOWHERE)],
    ),
    "too few weights": (
        "deadlock.*ABORTED.*run_array waits to read `shadow`",
        lambda i: i.tile(compute={"planes": 2}),
    ),
    "a loop of 2**64 pixels": (
        "not finished after 100,000 cycles.*ABORTED",
        lambda i: i.tile(compute=ENDLESS),
    ),
}
