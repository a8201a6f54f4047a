"""The core in the FPGA as a device: PYNQ's overlay, registers and buffers."""

from __future__ import annotations

import time
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from cnna.errors import CnnaError
from cnna.hardware.registers import Register
from cnna.runtime import self_test
from cnna.runtime.devices import CoreGone, PoolExhausted
from cnna.runtime.devices.board import clock, system
from cnna.runtime.devices.board.overlay import Overlay
from cnna.runtime.driver import Driver

_LOCK = "run/lock/cnna.lock"
_REGISTER_BYTES = 4096
_SPARE_S = 5  # added to each run's deadline
# Between looks at the core the host sleeps for this share of the run so far, within a limit.
_NAP_SHARE, _LONGEST_NAP_S = 0.01, 0.0005


def open_core(overlay: Overlay) -> tuple[Board, Driver]:
    """Load the overlay, and check that its core is the one described and that it computes."""
    board = Board(overlay)
    try:
        described = replace(overlay.config, clock_mhz=board.clock_mhz)
        spare_cycles = int(_SPARE_S * board.clock_mhz * 1e6)
        driver = Driver(board, described, spare_cycles=spare_cycles, reset=board.reset)
        for key, value in asdict(driver.config).items():
            # Whatever capabilities a core reports, the compiler keeps to them.
            if key != "gating" and value != getattr(described, key):
                raise CnnaError(
                    f"the core in the FPGA has {key}={value}, but the manifest of "
                    f"{overlay.bitstream} says {getattr(described, key)}. Copy the three files of "
                    "one `cnna build` again, and reboot."
                )
        self_test.check(driver)
    except BaseException:
        board.close()
        raise
    return board, driver


class BoardBuffer:
    """Cacheable, since NumPy can crash on memory that is not."""

    def __init__(self, buffer: Any) -> None:
        self._buffer = buffer
        self.array = buffer.view(np.ndarray)
        self.address = int(buffer.device_address)

    def flush(self) -> None:
        self._buffer.flush()

    def invalidate(self) -> None:
        self._buffer.invalidate()

    def free(self) -> None:
        self.array = np.empty(0, np.uint8)
        self._buffer.freebuffer()


class Board:
    """Loads the overlay, and keeps other cnna processes off the FPGA until it is closed.

    `clock_mhz`, the bus clock, is read back from the processor, and is never above the timed one.
    """

    def __init__(self, overlay: Overlay) -> None:
        self.overlay = overlay
        self.pynq = system.import_pynq()
        self.pool_bytes = system.contiguous_bytes() or int(overlay.dram.contiguous_mib) << 20
        self._started = 0.0
        self._lock = _taken_lock()
        try:
            self.reset()
        except BaseException:
            self.close()
            raise

    def reset(self) -> None:
        """Load the bitstream, which stops whatever the core was doing."""
        overlay = self.overlay
        try:
            self.pynq.PL.reset()  # or PYNQ may keep the addresses of an earlier overlay
            self._loaded = self.pynq.Overlay(str(overlay.bitstream))
            self.clock_mhz = clock.set_bus_clock(self.pynq.Clocks, overlay)
        except CnnaError:
            raise
        except Exception as error:  # PYNQ has no errors of its own
            raise CnnaError(
                f"PYNQ cannot load {overlay.bitstream} ({type(error).__name__}: {error}). It was "
                f"built for the board {overlay.board}, with a {overlay.chip.part}. If this is "
                "another, build it again with --board; else see `cnna doctor`."
            ) from None
        self._registers = self._registers_of(overlay.instance, "core")
        self._mmcm = None
        if overlay.mmcm:
            self._mmcm = clock.MmcmControl(
                self._registers_of(overlay.mmcm.control, "clock control")
            )
            self._mmcm.restart(self.clock_mhz)

    def _registers_of(self, instance: str, what: str) -> Any:
        if instance not in self._loaded.ip_dict:
            raise CnnaError(
                f"{self.overlay.bitstream} holds no {what} named {instance}. "
                "Build it with `cnna build`."
            )
        return self.pynq.MMIO(self._loaded.ip_dict[instance]["phys_addr"], _REGISTER_BYTES)

    def _require_core(self) -> None:
        # Touching an address that nothing answers freezes the whole chip.
        if not self._loaded.is_loaded():
            raise CoreGone("another overlay has been loaded since. Make a new Accelerator.")
        if self._mmcm and not self._mmcm.locked:
            raise CoreGone(
                "the core's clocks have stopped, as they do when pynq.Clocks is changed. Make a "
                'new Accelerator; for a lower clock, give it overrides={"clock_mhz": ...}.'
            )

    def read(self, offset: int) -> int:
        self._require_core()
        return int(self._registers.read(int(offset)))

    def write(self, offset: int, value: int) -> None:
        self._require_core()
        if offset == Register.CONTROL:
            self._started = time.perf_counter()
        self._registers.write(int(offset), int(value))  # MMIO takes no other kind of integer

    def allocate(self, size: int) -> BoardBuffer:
        try:
            return BoardBuffer(self.pynq.allocate((int(size),), np.uint8, cacheable=True))
        except RuntimeError as error:
            raise PoolExhausted(
                f"the contiguous pool has no {size:,} bytes free ({error}). Close the programs "
                "that use it, such as other notebooks, or reboot."
            ) from None

    def pause(self) -> None:
        time.sleep(min((time.perf_counter() - self._started) * _NAP_SHARE, _LONGEST_NAP_S))

    def now(self) -> int:
        return int(time.perf_counter() * self.clock_mhz * 1e6)

    def close(self) -> None:
        self._lock.release()


def _taken_lock() -> FileLock:
    lock = FileLock(system.ROOT / _LOCK, thread_local=False)  # any thread may close the board
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise CnnaError(
            "another process has an Accelerator open on this board, perhaps a notebook that is "
            "still running. Call close() on it there, or shut down its kernel."
        ) from None
    except OSError as error:
        raise CnnaError(f"cannot lock {lock.lock_file}: {error.strerror}. Run as root.") from None
    return lock
