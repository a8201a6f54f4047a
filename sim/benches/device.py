"""The core under cocotb as a `Device`, so that the project's own driver runs it."""

from __future__ import annotations

import random
import warnings
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.task import bridge, resume
from cocotb.triggers import First, RisingEdge, SimTimeoutError, Timer, with_timeout
from cocotbext import axi
from cocotbext.axi.axi_channels import AxiAWMonitor, AxiBMonitor

from benches.memory import Memory, Port
from cnna.errors import CheckError
from cnna.runtime.devices.simulator import SimulatedBuffer

PERIOD_NS = 20
READERS = ("program", "weights", "weights2", "maps", "results")
_RESET_CYCLES = 16
_CONTROL_PATIENCE_CYCLES = 2000
_QUEUED = 64  # more than the core keeps open, so that its own limits are what stops it
# Mean cycles that a channel flows, and stalls, before it changes. Each takes one mood for a while.
_MOODS = ((2, 2), (8, 3), (8, 3), (40, 2), (40, 30), (200, 1))
_TRICKLE = (0.5, 6)
_MOOD_CYCLES = 300


class CocotbDevice:
    """Every channel stalls at random. The blocking methods are for a thread made by `bridge`.

    `channels` has each by its name, such as "maps_ar", and `ports` the readers and "writes".
    A core that is still running at `last_cycle` is given up.
    """

    def __init__(self, dut: Any) -> None:
        self.dut = dut
        self.pause_cycles = 500
        self.last_cycle: int | None = None
        self._frozen_until: dict[str, int] = {}
        self._trickling: set[str] = set()
        self.channels: dict[str, Any] = {}
        self._memory = Memory(random.getrandbits(32))
        self.ports = {name: Port(self._memory) for name in (*READERS, "writes")}
        dut.aresetn.value = 0
        self._attach()
        Clock(dut.aclk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        if dut.Pumping.value:  # it rises at every edge of the bus clock
            Clock(dut.aclk2x, PERIOD_NS // 2, "ns", impl="gpi").start(start_high=True)
        for name in self.channels:
            cocotb.start_soon(self._stall(name, random.Random(random.getrandbits(32))))

    def _attach(self) -> None:
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="cocotbext")
        dut = self.dut
        timing = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        for name in READERS:
            bus = axi.AxiReadBus.from_prefix(dut, f"m_axi_{name}")
            reader = axi.AxiSlaveRead(bus, target=self.ports[name], **timing)
            self._add(name, reader, "ar", "r")
        bus = axi.AxiWriteBus.from_prefix(dut, "m_axi_results")
        writer = axi.AxiSlaveWrite(bus, target=self.ports["writes"], **timing)
        self._add("results", writer, "aw", "w", "b")
        self._bursts = AxiAWMonitor(bus.aw, **timing)
        cocotb.start_soon(self._commit(AxiBMonitor(bus.b, **timing)))
        self.control = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi_control"), **timing)
        self._add("control", self.control.write_if, "aw", "w", "b")
        self._add("control", self.control.read_if, "ar", "r")

    def _add(self, port: str, model: Any, *channels: str) -> None:
        for name in channels:
            channel = self.channels[f"{port}_{name}"] = getattr(model, f"{name}_channel")
            channel.queue_occupancy_limit = _QUEUED

    async def _commit(self, responses: Any) -> None:
        while True:
            await responses.recv()
            self.ports["writes"].commit(int(self._bursts.recv_nowait().awlen) + 1)

    async def _stall(self, name: str, rng: random.Random) -> None:
        """Sleeps between changes: a pause generator would wake in every cycle, for each channel."""
        while True:
            mood, left = _TRICKLE if name in self._trickling else rng.choice(_MOODS), _MOOD_CYCLES
            while left > 0:
                for stalled, mean in enumerate(mood):
                    frozen = name in self._frozen_until and self.now() < self._frozen_until[name]
                    self.channels[name].pause = bool(stalled) or frozen
                    cycles = 1 + int(rng.expovariate(1 / mean))
                    left -= cycles
                    await Timer(cycles * PERIOD_NS, "ns")

    def freeze(self, channel: str, cycles: int) -> None:
        """Hold one channel still, for at least this long."""
        self._frozen_until[channel] = self.now() + cycles
        self.channels[channel].pause = True

    def trickle(self, channel: str) -> None:
        """From now on, one channel is slower than whatever it feeds."""
        self._trickling.add(channel)

    @resume
    async def reset(self) -> None:
        """The interconnect shares the reset, so open bursts vanish."""
        await RisingEdge(self.dut.aclk)
        for level in (1, 0):  # the models act on edges alone
            self.dut.aresetn.value = level
            await Timer(1, "ns")
        for _ in range(_RESET_CYCLES):
            await RisingEdge(self.dut.aclk)
        self._bursts.clear()
        self.ports["writes"].drop_posted()
        self.dut.aresetn.value = 1

    @resume
    async def idle(self, cycles: int) -> None:
        await Timer(cycles * PERIOD_NS, "ns")

    @resume
    async def transfer(self, operation: Coroutine[Any, Any, Any]) -> Any:
        """Carry out an operation of `control`."""
        try:
            return await with_timeout(operation, _CONTROL_PATIENCE_CYCLES * PERIOD_NS, "ns")
        except SimTimeoutError:
            raise CheckError("the core's control port does not answer.") from None

    def read(self, offset: int) -> int:
        return self.transfer(self.control.read_dword(offset))

    def write(self, offset: int, value: int) -> None:
        self.transfer(self.control.write_dword(offset, int(value)))

    def allocate(self, size: int) -> SimulatedBuffer:
        return self._memory.allocate(size)

    @resume
    async def pause(self) -> None:
        if self.last_cycle is not None and self.now() > self.last_cycle:
            raise CheckError("the core neither ends nor stops.")
        if not self.dut.irq.value:
            await First(RisingEdge(self.dut.irq), Timer(self.pause_cycles * PERIOD_NS, "ns"))

    def now(self) -> int:
        return int(get_sim_time("ns")) // PERIOD_NS

    def close(self) -> None:
        pass


def core_bench(body: Callable[[CocotbDevice], None]) -> Any:
    """Makes a cocotb test of a blocking function, which gets the core fresh from reset."""

    @wraps(body)
    async def test(dut: Any) -> None:
        device = CocotbDevice(dut)
        await bridge(device.reset)()
        await bridge(body)(device)

    return cocotb.test(test)
