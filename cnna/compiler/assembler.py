"""Collects the instructions of one run, their addresses, and the DRAM traffic that they cause."""

from __future__ import annotations

import numpy as np

from cnna.compiler.layout import Address
from cnna.compiler.program import CODE_WORD_BITS
from cnna.hardware import isa


class Assembler:
    def __init__(self) -> None:
        self.dram_bytes = 0
        self._code = bytearray()
        self._address_words: list[int] = []
        self._address_segments: list[int] = []

    def __len__(self) -> int:
        return len(self._code) // isa.INSTRUCTION_BYTES

    def add(
        self, opcode: isa.Opcode, moves: int, addresses: dict[str, Address], **fields: int
    ) -> None:
        """`moves` is how many bytes the instruction reads and writes."""
        instruction = isa.INSTRUCTIONS[opcode]
        for name, (segment, offset) in addresses.items():
            fields[name] = offset
            bit = len(self._code) * 8 + instruction.offsets[name]
            self._address_words.append(bit // CODE_WORD_BITS)
            self._address_segments.append(segment)
        self._code += instruction.pack(opcode=opcode, **fields)
        self.dram_bytes += isa.INSTRUCTION_BYTES + moves

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first three fields of a Run."""
        return (
            np.frombuffer(self._code, "<u8"),
            np.array(self._address_words, np.intp),
            np.array(self._address_segments, np.intp),
        )
