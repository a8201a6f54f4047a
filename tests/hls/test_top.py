"""The synthesisable top, on AMD's ap_int and hls::stream as hls4ml ships them."""

import ctypes

import numpy as np
import pytest

from cnna.errors import CheckError
from cnna.hardware.registers import Control, Register
from cnna.runtime import control
from cnna.runtime.devices import csim
from cnna.runtime.devices.simulator import SimulatedBuffer
from cnna.runtime.driver import Driver
from sim.benches.programs import REPORT_BYTES, random_program
from tests.cores import CONFIGS, assert_exact, driver_for, format_for
from tests.hls.amd_headers import compile_top
from tests.hls.faults import FUSED_REFUSED, MISTAKES, REFUSED, Instructions, execute, leaves
from tests.hls.fused import Tiles
from tests.random_networks import random_network

pytestmark = pytest.mark.slow

PAGE = 4096


class Top:
    """A device whose start is one call of the top function, on one flat memory."""

    def __init__(self, library):
        self.core = ctypes.CDLL(str(library)).cnna_core
        self.core.argtypes = [ctypes.c_uint64, ctypes.c_uint32, *[ctypes.c_void_p] * 7]
        self.memory, self.used = np.full(1 << 25, 0xA5, np.uint8), 0
        self.registers = {Register.INTERRUPT_STATUS: 0}

    def allocate(self, size):
        address, self.used = self.used, self.used + (size // PAGE + 1) * PAGE
        return SimulatedBuffer(self.memory[address : address + size], address, lambda _: None)

    def write(self, offset, value):
        self.registers[offset] = value
        if offset == Register.CONTROL:
            status = ctypes.c_uint32(99)
            program, length = (self.registers[r] for r in (Register.PROGRAM_LOW, Register.LENGTH))
            self.core(program, length, ctypes.byref(status), *[self.memory.ctypes.data] * 6)
            self.registers |= {Register.CONTROL: Control.IDLE, Register.STATUS: status.value}

    def read(self, offset):
        return self.registers[offset]

    def now(self):
        return 0


@pytest.fixture(scope="module", params=["4x8", "8x24-8bit"])
def driver(request, tmp_path_factory):
    config, library = CONFIGS[request.param], tmp_path_factory.mktemp("top") / "top.so"
    compile_top(
        config,
        *("-O1", "-shared", "-fPIC", "-pthread", "-o", library),
        # Optimised, ap_int's own constructors draw these two warnings.
        *("-Wall", "-Wextra", "-Werror", "-Wno-uninitialized", "-Wno-maybe-uninitialized"),
    )
    return Driver(Top(library), config)


def test_it_reports_its_shape_and_claims_neither_counters_nor_bus_errors(driver):
    assert driver.config in CONFIGS.values()
    assert control.identify(driver.device)["capabilities"] == 0b111100


@pytest.mark.parametrize("seed", range(5))
def test_random_networks(driver, seed):
    net, x = random_network(seed, format_for(driver.config), varied=seed >= 3)
    assert_exact(driver, net, x[:1])


def test_random_programs_leave_the_models_bytes(driver):
    with driver_for(driver.config, csim.library) as model:
        for seed in range(8):
            program = random_program(driver.config, seed)
            ours, theirs = (program.run(core.device)[REPORT_BYTES:] for core in (driver, model))
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("driver", ["8x24-8bit"], indirect=True)
def test_waits_rings_and_taps(driver, capfd):
    for name, (case, _) in MISTAKES.items():
        assert leaves(driver, case), name
    assert "leftover" not in capfd.readouterr().out


def test_a_refused_program_leaves_every_stream_empty(driver, capfd):
    for program in REFUSED.values():
        with pytest.raises(CheckError, match="BAD_INSTRUCTION"):
            execute(driver.device, program(Instructions(driver.device, driver.config)))
    for program in FUSED_REFUSED.values() if driver.config.fusion else ():
        with pytest.raises(CheckError, match="BAD_INSTRUCTION"):
            execute(driver.device, program(Tiles(driver.device, driver.config)))
    assert "leftover" not in capfd.readouterr().out  # hls::stream's own warning
