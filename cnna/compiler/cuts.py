"""Cutting one start of the core into several, between which the host can change the weights.

The core keeps nothing from one start to the next. So a cut lies where no sum is open, and an input
that stays on chip across it is freed before and loaded again after.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate

import numpy as np

from cnna.compiler.program import CODE_WORD_BITS, Run, Step
from cnna.hardware import isa
from cnna.hardware.isa import Opcode

_WORDS = isa.INSTRUCTION_BYTES * 8 // CODE_WORD_BITS
_NO_ADDRESS = -1
MOST_BYTES_ADDED = 2 * isa.INSTRUCTION_BYTES  # by a cut: a FENCE before it, and a LOAD after


def _flag(instruction: isa.Record, name: str) -> np.uint64:
    """Its bit in the instruction's first word."""
    return np.uint64(1 << instruction.offsets[name])


class Listing:
    """A copy of a run, with a row of 64-bit words for each instruction.

    `segments` has the shape of `code`, and gives the segment of each word that is an address.
    """

    def __init__(self, run: Run, word_bytes: int) -> None:
        self.run, self._word_bytes = run, word_bytes
        self.code = run.code.reshape(-1, _WORDS).copy()
        self.segments = np.full(self.code.shape, _NO_ADDRESS, np.intp)
        self.segments.flat[run.address_words] = run.address_segments
        self.opcodes = self.code[:, 0].astype(np.uint8)
        self._last_load, self._last_compute = (
            np.maximum.accumulate(np.where(self.opcodes == opcode, np.arange(len(self.code)), 0))
            for opcode in (Opcode.LOAD, Opcode.COMPUTE)
        )
        self._frees = self._computes_with("free")
        self._full_slots = np.cumsum(self.opcodes == Opcode.LOAD) - np.cumsum(self._frees)

    def _computes_with(self, flag: str) -> np.ndarray:
        return (self.opcodes == Opcode.COMPUTE) & (self.code[:, 0] & _flag(isa.COMPUTE, flag) != 0)

    def possible_starts(self) -> list[int]:
        """The instructions that a start can begin with, the first one included."""
        finishes, stores = self._computes_with("finish"), self.opcodes == Opcode.STORE
        no_sum_open = finishes[self._last_compute] & (np.cumsum(finishes) == np.cumsum(stores))
        # Only the input that the last COMPUTE kept may be on chip: `piece` can load that again.
        none_loaded_ahead = self._full_slots == np.where(self._frees[self._last_compute], 0, 1)
        can_end = (stores | (self.opcodes == Opcode.FENCE)) & no_sum_open & none_loaded_ahead
        later = np.flatnonzero(can_end[:-1] & (self.opcodes[1:] != Opcode.FENCE)) + 1
        return [0, *later.tolist()] if len(self.code) else []

    def cycles(self) -> np.ndarray:
        """Each instruction's even share of its layer's estimate."""
        steps = [step for step in self.run.steps if step.instructions]
        shares = [step.estimated_cycles / step.instructions for step in steps]
        return np.repeat(shares, [step.instructions for step in steps])

    def piece(self, first: int, stop: int) -> Run:
        """A run of these instructions. The first has the uploads, and the last the downloads."""
        is_first, is_last = first == 0, stop == len(self.code)
        before = [] if is_first or not self._full_slots[first - 1] else [self._last_load[first - 1]]
        # A run's last instruction is a logging FENCE.
        after = [] if is_last or self.opcodes[stop - 1] == Opcode.FENCE else [len(self.code) - 1]
        rows = np.array([*before, *range(first, stop), *after], np.intp)
        code, segments = self.code[rows], self.segments[rows]
        if not is_last:
            code[len(before) + self._last_compute[stop - 1] - first, 0] |= _flag(
                isa.COMPUTE, "free"
            )
        logs = (self.opcodes[rows] == Opcode.FENCE) & (code[:, 0] & _flag(isa.FENCE, "log") != 0)
        records = self.run.log.offset + np.arange(logs.sum()) * isa.COUNTERS.size
        code[logs, isa.FENCE.offsets["target"] // CODE_WORD_BITS] = records

        steps = self._steps(first, stop)
        if before:
            box = isa.LOAD.unpack(code[0].tobytes())
            words = box["planes"] * box["rows"] * box["columns"]
            steps[0] = _one_longer(steps[0], words * self._word_bytes)
        if after:
            steps[-1] = _one_longer(steps[-1], isa.COUNTERS.size)
        words_with_addresses = np.flatnonzero(segments != _NO_ADDRESS)
        return Run(
            code.reshape(-1),
            words_with_addresses,
            segments.reshape(-1)[words_with_addresses],
            self.run.uploads if is_first else (),
            self.run.downloads if is_last else (),
            tuple(steps),
            self.run.log,
        )

    def _steps(self, first: int, stop: int) -> list[Step]:
        """A layer that is cut has its traffic in its first part."""
        parts = []
        ends = accumulate(step.instructions for step in self.run.steps)
        for step, end in zip(self.run.steps, ends, strict=True):
            start = end - step.instructions
            inside = min(end, stop) - max(start, first)
            if inside > 0:
                part = replace(
                    step,
                    instructions=inside,
                    dram_bytes=step.dram_bytes if start >= first else 0,
                    estimated_cycles=step.estimated_cycles * inside // step.instructions,
                )
                parts.append(part)
            elif not step.instructions and (first < end <= stop or first == end == 0):
                parts.append(step)
        return parts


def _one_longer(step: Step, moved: int) -> Step:
    return replace(
        step,
        instructions=step.instructions + 1,
        dram_bytes=step.dram_bytes + isa.INSTRUCTION_BYTES + moved,
    )
