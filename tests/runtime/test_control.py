"""However a run goes wrong, it ends in an error that says how, and the next run works."""

import numpy as np
import pytest

from cnna.errors import CheckError, CnnaError
from cnna.hardware import isa
from cnna.hardware.isa import Opcode
from cnna.hardware.registers import Control, Register
from cnna.runtime import control
from tests.cores import CONFIGS, assert_exact, driver_for
from tests.random_networks import random_network

NOWHERE = 0x1000


@pytest.fixture
def driver():
    with driver_for(CONFIGS["4x8"]) as driver:
        yield driver


def execute(driver, *instructions, progress=None):
    code = control.filled(driver.device, np.frombuffer(b"".join(instructions), np.uint8))
    control.execute(driver.device, code, 100_000, progress)


FAULTS = {
    "BAD_INSTRUCTION": [isa.FENCE.pack(opcode=Opcode.FENCE), bytes(isa.INSTRUCTION_BYTES)],
    "READ_ERROR": [
        isa.LOAD.pack(opcode=Opcode.LOAD, source=NOWHERE),
        isa.STORE.pack(opcode=Opcode.STORE),
    ],
    "WRITE_ERROR": [isa.QUERY.pack(opcode=Opcode.QUERY, target=NOWHERE)],
}


def stuck(driver):
    """A STORE with nothing computed waits for ever."""
    spare = driver.device.allocate(4096).address
    return isa.STORE.pack(opcode=Opcode.STORE, target=spare, channels=spare)


@pytest.mark.parametrize("status", FAULTS)
def test_a_fault_gives_the_cores_status(driver, status):
    with pytest.raises(CheckError, match=status):
        execute(driver, *FAULTS[status])
    assert_exact(driver, *random_network(0))


def test_a_hang_ends_at_the_deadline(driver):
    with pytest.raises(CheckError, match="not finished after 100,000 cycles.*ABORTED"):
        execute(driver, stuck(driver))
    assert_exact(driver, *random_network(0))


def test_an_interrupt_stops_the_core(driver):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute(driver, stuck(driver), progress=interrupt)
    assert driver.device.read(Register.CONTROL) & Control.IDLE
    assert_exact(driver, *random_network(0))


def test_the_driver_compiles_for_the_circuit_that_the_core_reports(driver):
    told = type(driver)(driver.device, CONFIGS["default"])
    assert told.config == CONFIGS["4x8"]
    assert_exact(told, *random_network(1))


@pytest.mark.parametrize(
    ("constant", "value", "message"),
    [("MAGIC", 7, "not a cnna core"), ("VERSION", 0, "Update cnna")],
)
def test_a_foreign_core_is_refused(driver, monkeypatch, constant, value, message):
    monkeypatch.setattr(isa, constant, value)
    with pytest.raises(CnnaError, match=message):
        control.identify(driver.device)
