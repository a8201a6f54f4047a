"""On a protected core the driver runs a batch again, with real flips in the RTL."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import cnna
from cnna.errors import CheckError
from cnna.faults.injector import Injector
from cnna.hardware.registers import Control, Register
from cnna.runtime import accelerator, self_test
from cnna.runtime.driver import Driver
from tests.faults.subjects import CORES, built, network

pytestmark = pytest.mark.slow

CHECKED = ("u_compute.u_queue.write_q", 0)
UNCHECKED = ("u_control.read_error_q", 0)


class Struck(Injector):
    """The next starts each meet one of `strikes`: a register and a bit of it, or None."""

    def __init__(self, protection):
        super().__init__(built(protection), CORES[protection])
        self.strikes, self.scribbles = [], False

    def write(self, offset, value):
        super().write(offset, value)
        starts = (offset, value) == (Register.CONTROL, Control.START)
        if starts and self.strikes and (strike := self.strikes.pop(0)):
            self.rest(300)
            self.flip([each.path for each in self.registers].index(strike[0]), 0, strike[1])
            for buffer in self._mapped.values() if self.scribbles else ():
                buffer[::5] = 0  # as stray writes might


@pytest.fixture
def open_core(monkeypatch):
    def open_core(protection):
        device = Struck(protection)
        monkeypatch.setattr(accelerator, "Simulator", lambda *_: device)
        monkeypatch.setitem(accelerator._SIMULATORS, "rtl", lambda _: None)
        return cnna.Accelerator(
            backend="rtl", board="kv260", overrides=vars(CORES[protection])
        ), device

    return open_core


@pytest.mark.parametrize("strikes", [[CHECKED], [None, CHECKED, UNCHECKED], [None] * 3 + [CHECKED]])
@pytest.mark.parametrize("scribbles", [False, True])
def test_a_batch_is_run_again_and_counted(open_core, strikes, scribbles):
    (net, x), (acc, device) = network(host_layer=True), open_core("full")
    with acc:
        acc.load(net)
        acc.predict(x[0])
        cycles = acc.report.cycles
        assert acc.report.soft_errors == 0
        device.strikes, device.scribbles = list(strikes), scribbles
        np.testing.assert_array_equal(np.concatenate(list(acc.stream(x))), net.predict(x))
        report = acc.report
        assert report.as_dict()["soft_errors"] == sum(map(bool, strikes))
        assert "run again for a soft error" in repr(report)
        assert report.cycles == pytest.approx(cycles, rel=0.01)
        acc.load(net)
        acc.predict(x[0])
        assert acc.report.soft_errors == 0


def test_errors_that_persist_are_raised_and_the_next_batch_works(open_core):
    (net, x), (acc, device) = network(), open_core("full")
    with acc:
        acc.load(net)
        device.strikes, device.scribbles = [CHECKED] * 3, True
        with pytest.raises(CheckError, match="SOFT_ERROR.*3 times in a row.*A new Accelerator"):
            acc.predict(x)
        np.testing.assert_array_equal(acc.predict(x), net.predict(x))


def test_a_network_beside_the_one_that_failed_is_written_again_too(open_core):
    (net, x), (acc, device) = network(), open_core("full")
    with acc:
        acc.load(net)
        other = acc.add(net)
        device.strikes, device.scribbles = [CHECKED], True
        acc.predict(x)
        np.testing.assert_array_equal(other.predict(x), net.predict(x))
        assert (acc.report.soft_errors, other.report.soft_errors) == (1, 0)


def test_a_retry_does_not_hide_a_failure_from_the_self_test():
    with closing(Struck("full")) as device:
        driver = Driver(device, CORES["full"])
        self_test.check(driver)
        device.strikes = [CHECKED]
        with pytest.raises(CheckError, match="its own checks found errors"):
            self_test.check(driver)


def test_a_hang_is_a_soft_error_too_if_the_core_can_be_stopped(open_core):
    (net, x), (acc, device) = network(), open_core("full")
    with acc:
        acc.load(net)
        acc._loaded.placement.driver._deadline = 20_000
        device.strikes = [("u_store.u_queued.count_q", 4)]
        np.testing.assert_array_equal(acc.predict(x), net.predict(x))
        assert acc.report.soft_errors == 1


def test_an_unprotected_core_is_not_given_a_second_chance(open_core):
    (net, x), (acc, device) = network(), open_core("none")
    with acc:
        acc.load(net)
        device.strikes = [UNCHECKED]
        with pytest.raises(CheckError, match="READ_ERROR"):
            acc.predict(x)
        acc.predict(x)
        assert acc.report.soft_errors is None


def test_csim_is_the_hls_core_and_says_that_it_has_no_protection():
    net, x = network()
    protected = replace(CORES["none"], protection="full")
    with cnna.Accelerator(backend="csim", overrides=vars(protected)) as acc:
        acc.load(net)
        acc.predict(x)
        assert acc.report.config.protection == "none"
