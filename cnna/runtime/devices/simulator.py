"""A simulated core and its DRAM as a device. sim/harness.cpp is the other half."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from cnna.errors import CheckError, CnnaError
from cnna.hardware.config import Config

_PAGE = 4096
_FIRST_ADDRESS = (1 << 32) - 16 * _PAGE  # so that every run has addresses on both sides of 4 GiB
_POISON = 0xA5
_PAUSE_CYCLES = 50_000
Signatures = dict[str, tuple[Any, ...]]  # of C functions: the result, and then the arguments
_SIGNATURES: Signatures = {
    "open": (c_void_p, c_double, c_uint64, c_uint32),
    "close": (None, c_void_p),
    "map": (None, c_void_p, c_uint64, c_void_p, c_uint64),
    "unmap": (None, c_void_p, c_uint64),
    "read": (c_uint32, c_void_p, c_uint32),
    "write": (None, c_void_p, c_uint32, c_uint32),
    "advance": (None, c_void_p, c_uint64),
    "cycles": (c_uint64, c_void_p),
    "bytes_read": (c_uint64, c_void_p),
    "bytes_written": (c_uint64, c_void_p),
    "fault": (c_char_p, c_void_p),
}


@dataclass(frozen=True)
class SimulatedBuffer:
    """Host and core share the very bytes, so there is nothing to sync."""

    array: np.ndarray
    address: int
    _release: Callable[[int], None]

    def flush(self) -> None:
        pass

    def invalidate(self) -> None:
        pass

    def free(self) -> None:
        self._release(self.address)


class Simulator:
    """New buffers are poisoned, and the gaps between them answer with bus errors."""

    _signatures: ClassVar[Signatures] = _SIGNATURES

    def __init__(self, library: Path, config: Config) -> None:
        try:
            self._library = ctypes.CDLL(str(library))
        except OSError as error:
            raise CnnaError(
                f"cannot load the simulator ({error}). Delete {library.parent} to have it rebuilt."
            ) from None
        self._functions = {}
        for name, (result, *arguments) in self._signatures.items():
            function = self._functions[name] = getattr(self._library, f"cnna_{name}")
            function.restype, function.argtypes = result, arguments
        self._handle = self._library.cnna_open(
            config.dram_bytes_per_cycle, config.dram_latency_cycles, config.burst_beats
        )
        self._next_address = _FIRST_ADDRESS
        self._mapped: dict[int, np.ndarray] = {}

    def _call(self, name: str, *arguments: object) -> Any:
        if self._handle is None:
            raise CnnaError("the simulator has been closed. Make a new Accelerator.")
        return self._functions[name](self._handle, *arguments)

    def read(self, offset: int) -> int:
        return int(self._call("read", offset))

    def write(self, offset: int, value: int) -> None:
        self._call("write", offset, value)

    def allocate(self, size: int) -> SimulatedBuffer:
        address = self._next_address
        self._next_address += (size // _PAGE + 2) * _PAGE
        return self.map(address, np.full(size, _POISON, np.uint8))

    def map(self, address: int, array: np.ndarray) -> SimulatedBuffer:
        """Make these bytes the DRAM's at `address`."""
        self._mapped[address] = array
        self._call("map", address, array.ctypes.data, len(array))
        return SimulatedBuffer(array, address, self._unmap)

    def _unmap(self, address: int) -> None:
        self._call("unmap", address)
        del self._mapped[address]

    def pause(self) -> None:
        self._call("advance", _PAUSE_CYCLES)
        if fault := self._call("fault"):
            raise CheckError(f"the simulated core broke a rule: {fault.decode()}.")

    def now(self) -> int:
        return int(self._call("cycles"))

    def bytes_moved(self) -> int:
        """As the DRAM counted them, in both directions."""
        return int(self._call("bytes_read") + self._call("bytes_written"))

    def close(self) -> None:
        if self._handle is not None:
            self._call("close")
            self._handle = None
