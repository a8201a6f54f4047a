"""Programs that go wrong, and what the driver's error must say of each, if it can tell."""

from functools import partial

import numpy as np

from cnna.hardware import isa
from cnna.hardware.isa import Opcode
from cnna.runtime import control
from tests.hls import fused

NOWHERE = 0x1000
SPARE_BYTES = 1 << 14


def execute(device, instructions, progress=None):
    code = control.filled(device, np.frombuffer(b"".join(instructions), np.uint8))
    control.execute(device, code, 100_000, progress)


def leaves(driver, case, **arguments):
    """Whether a program of tests/hls/fused.py leaves the words that it should."""
    tiles = fused.Tiles(driver.device, driver.config)
    program, expected = case(tiles, **arguments)
    execute(driver.device, program)
    expected = expected.reshape(-1, driver.config.in_lanes)
    return np.array_equal(tiles.found(len(expected)), expected)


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
    "an unknown opcode with both slots full": lambda i: [i.load(), i.load(), b"\x07" + BLANK[1:]],
    "an unknown opcode amid open slots": lambda i: [
        *(i.load(), i.compute(), i.load(), i.load(), i.compute(finish=0, free=0)),
        *(BLANK, i.store()),
    ],
    "a third load": lambda i: [i.load()] * 3,
    "a compute without a load": lambda i: [i.compute()],
    "a third finished slot": lambda i: [i.load(), *[i.compute(free=0)] * 3],
    "a store without sums": lambda i: [i.store()],
    "a mark without a store": lambda i: [isa.MARK.pack(opcode=Opcode.MARK, target=i.spare)],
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

# For cores with fusion. These take a fused.Tiles.
FUSED_REFUSED = {
    "a mark after a kept slot": lambda t: [*t.tile(store={"keep": 1}), t.mark(t.between.address)],
    "a third slot behind a kept one": lambda t: [
        *t.tile(store={"keep": 1, "on_chip": 1, "target": fused.place()}),
        *[t.load(source=fused.place(), on_chip=1, after=1), t.compute()] * 2,
    ],
    "an unknown opcode after a wait": lambda t: [*fused.residual_after_store(t, 0)[0], BLANK],
}

FUSED_FAULTS = {
    **{name: ("BAD_INSTRUCTION", program) for name, program in FUSED_REFUSED.items()},
    "a mark to nowhere": ("WRITE_ERROR", lambda t: [*t.tile(), t.mark(NOWHERE)]),
    "a wait for results to nowhere": (
        "WRITE_ERROR",
        lambda t: t.tile(load={"after": 1}, store={"target": NOWHERE}) * 9,
    ),
}

# A right program, and a change that no status tells of: only the answer is wrong.
MISTAKES = {
    **{
        f"{name} in {memory}": (partial(case, on_chip=on_chip), {"after": after})
        for on_chip, memory in enumerate(("DRAM", "the scratchpad"))
        for name, case, after in (
            ("no wait for a load", fused.load_after_store, 0),
            ("no wait for a residual", fused.residual_after_store, 0),
            ("a wait for the store before", fused.load_after_store, 2),
            ("no wait past later stores", fused.load_past_later_stores, 0),
        )
    },
    "a ring that wraps a word late": (fused.around_the_rings, {"words": 31}),
    "a tap too few": (partial(fused.filtered, taps=3), {"dropped": 1}),
}

# Faults to plant in hls/: a file, its text, what replaces that, and the MISTAKES whose right
# programs must then fail.
PLANTED = {
    "loads never wait": (
        "fetch.hpp",
        "const Load load = Load::decode(instruction);",
        "Load load = Load::decode(instruction); load.after = 0;",
        "load|before|later|ring",
    ),
    "residuals never wait": (
        "fetch.hpp",
        "const Store store = Store::decode(instruction);",
        "Store store = Store::decode(instruction); store.after = 0;",
        "residual",
    ),
    "waits are a store short": ("waits.hpp", "access.after - 1", "access.after", "wait|ring"),
    "rings never wrap": ("rings.hpp", "word : word - place_.words", "word : word", "ring"),
    "all taps have the first's weights": ("array.hpp", "weights[2 * t]", "weights[0]", "tap"),
}
