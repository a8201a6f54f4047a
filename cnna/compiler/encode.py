"""Stage 7: commands packed into bits, with each symbol in its segment or in its ring."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from cnna.compiler.commands import Routine
from cnna.compiler.program import CODE_WORD_BITS, Location, Run
from cnna.compiler.scratchpad import Ring
from cnna.hardware import isa
from cnna.hardware.instructions import OPCODES
from cnna.hardware.symbols import Symbol

_ADDRESS_FIELDS = {
    opcode: [field.name for field in record.fields if field.kind is isa.Kind.ADDRESS]
    for opcode, record in isa.INSTRUCTIONS.items()
}
_ON_CHIP_FLAGS = {"source": "on_chip", "target": "on_chip", "residual": "residual_on_chip"}


def encode(
    routine: Routine, locate: Callable[[Symbol], Location], rings: Mapping[Symbol, Ring]
) -> Run:
    code, address_words, address_segments = bytearray(), [], []
    for command in routine.commands:
        opcode, fields = OPCODES[type(command)], command._asdict()
        record = isa.INSTRUCTIONS[opcode]
        for name in _ADDRESS_FIELDS[opcode]:
            address = fields.pop(name)
            if address and fields.get(_ON_CHIP_FLAGS.get(name, "")):
                fields[name] = rings[address.symbol].place(address.offset)
            elif address:
                segment, offset = locate(address.symbol)
                fields[name] = offset + address.offset
                address_words.append((len(code) * 8 + record.offsets[name]) // CODE_WORD_BITS)
                address_segments.append(segment)
        code += record.pack(opcode=opcode, **fields)
    return Run(
        np.frombuffer(code, "<u8"),
        np.array(address_words, np.intp),
        np.array(address_segments, np.intp),
        routine.uploads,
        routine.downloads,
        routine.steps,
        routine.log,
    )
