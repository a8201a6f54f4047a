"""A simulator whose registers can be flipped, saved and restored, through sim/faults/."""

from __future__ import annotations

import ctypes
from ctypes import c_char_p, c_int64, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import ClassVar

import numpy as np

from cnna.errors import CheckError
from cnna.faults.sites import Register, sites
from cnna.hardware import rtl
from cnna.hardware.config import Config
from cnna.runtime.devices import verilated
from cnna.runtime.devices.simulator import Signatures, Simulator
from cnna.toolchain.sources import shipped

Checkpoint = list[np.ndarray]  # the registers with the DRAM's queues, and then each buffer


@dataclass(frozen=True)
class Build:
    """A circuit's simulator, in which these registers can be written."""

    library: Path
    registers: tuple[Register, ...]


def build(config: Config) -> Build:
    found = sites(rtl.sources(), options := verilated.parameter_options(config))
    extras = [shipped("sim/faults") / name for name in ("cnna_reads.sv", "injector.cpp")]
    design, label = [found.public, *rtl.sources(), *extras], verilated.array(config)
    library = verilated.library_of(
        design, options, f"soft errors in {label}", pumping=config.pumping
    )
    return Build(library, found.registers)


class Injector(Simulator):
    """A register is known by its place in `registers`."""

    _signatures: ClassVar[Signatures] = Simulator._signatures | {
        "find": (c_uint32, c_void_p, c_char_p, c_char_p, c_void_p),
        "save": (c_uint64, c_void_p, c_void_p, c_uint64, c_void_p),
        "restore": (None, c_void_p, c_void_p, c_uint64, c_void_p),
        "poll": (c_int64, c_void_p, c_uint64),
    }

    def __init__(self, built: Build, config: Config) -> None:
        super().__init__(built.library, config)
        self.registers = built.registers
        self._words = list(map(self._words_of, self.registers))
        self._spans = np.array([(w.ctypes.data, w.nbytes) for w in self._words], np.uint64)
        self._state = np.empty(self._copy_state("save", None), np.uint8)
        self._saved: Checkpoint = []
        self._reads = {
            number: seen.reshape(-1)
            for number, each in enumerate(self.registers)
            if (seen := self._find(f"{each.instance}.reads_of_{each.name}", "seen")) is not None
        }

    def flip(self, register: int, word: int, bit: int) -> None:
        self._words[register][word, bit // 8] ^= 1 << bit % 8

    def poll(self, cycles: int) -> int | None:
        """Run on, for at most this many cycles. If the core ends in them, after how many."""
        left = int(self._call("poll", cycles))
        return None if left < 0 else cycles - left

    def rest(self, cycles: int) -> None:
        self._call("advance", cycles)

    def take_reads(self) -> dict[int, np.ndarray]:
        """For the RAMs that tell, which of their words were read since the last call."""
        found = {number: seen.astype(bool) for number, seen in self._reads.items()}
        for seen in self._reads.values():
            seen.fill(0)
        return found

    @property
    def checkpoint_bytes(self) -> int:
        return sum(part.nbytes for part in (self._state, *self._mapped.values()))

    def save(self) -> Checkpoint:
        """It shares with the last one what has not changed since, such as the weights."""
        self._saved = [
            saved if saved is not None and np.array_equal(saved, part) else part.copy()
            for part, saved in zip_longest(self._now(), self._saved)
        ]
        return self._saved

    def restore(self, checkpoint: Checkpoint) -> None:
        state, *buffers = checkpoint
        self._copy_state("restore", state.ctypes.data)
        for buffer, saved in zip(self._mapped.values(), buffers, strict=True):
            buffer[:] = saved

    def is_at(self, checkpoint: Checkpoint) -> bool:
        return all(map(np.array_equal, self._now(), checkpoint))

    def _now(self) -> Checkpoint:
        self._copy_state("save", self._state.ctypes.data)
        return [self._state, *self._mapped.values()]

    def _copy_state(self, way: str, address: int | None) -> int:
        return self._call(way, self._spans.ctypes.data, len(self._spans), address) or 0

    def _words_of(self, register: Register) -> np.ndarray:
        words = self._find(register.scope, register.name)
        if words is None or len(words) != register.words or 8 * words.shape[1] < register.width:
            raise CheckError(f"this Verilator's simulator hides the register {register.path}.")
        return words

    def _find(self, scope: str, name: str) -> np.ndarray | None:
        """A variable's own bytes, with a row for each word."""
        span = (c_uint64 * 2)()
        word_bytes = self._call("find", f"TOP.{scope}".encode(), name.encode(), span)
        if not word_bytes:
            return None
        memory = (ctypes.c_uint8 * span[1]).from_address(span[0])
        return np.ctypeslib.as_array(memory).reshape(-1, word_bytes)
