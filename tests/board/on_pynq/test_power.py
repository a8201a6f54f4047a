"""Known watts in the sensors' files come out as known energy, mean watts and GOPS/W."""

import csv
from threading import Event
from types import SimpleNamespace

import pytest

import cnna
from cnna.power import benchmark
from cnna.power import log as power
from cnna.runtime import control, driver
from tests.board.overlays import write_overlay
from tests.board.simulated import simulated_board
from tests.cores import CONFIGS

RUN_S = 0.5
FAILED = None
# Seconds and watts. Two seconds are idle, half a second warms up, and eight are busy.
TRACE = [
    *[(0.1, 2.0), (0.4, 2.0), (1.9, 3.0)],
    (2.2, 50.0),
    *[(2.6, 4.0), (2.7, 4.0), (2.8, 4.0), (4.8, 6.0), (5.3, FAILED), (5.8, 8.0), (10.4, 3.0)],
]
IDLE_W = (0.3 * 2 + 1.5 * 2.5) / 1.8
BUSY_W = (0.2 * 4 + 2 * 5 + 1 * 7 + 4.6 * 5.5) / 7.8


class Script:
    """A clock on which each run takes RUN_S, and which takes the readings of a trace as it goes."""

    def __init__(self, board, patch, trace, write):
        self.now, self._trace, self._write = 0.0, list(trace), write
        board.hooks["start"] = lambda: self.sleep(RUN_S)
        patch.setattr(benchmark, "time", self)
        patch.setattr(power, "time", self)
        patch.setattr(power, "threading", SimpleNamespace(Thread=self._thread, Event=Event))

    def _thread(self, target, **options):
        self._recorder = target.__self__
        return SimpleNamespace(start=lambda: None, join=lambda timeout: None)

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        end = self.now + seconds
        while self._trace and self._trace[0][0] <= end:
            self.now, watts = self._trace.pop(0)
            self._write(watts)
            self._recorder.take_reading()
        self.now = end


def microwatts(watts):
    return "" if watts is FAILED else f"{round(watts * 1e6)}\n"


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def measure(board, accelerator, small, monkeypatch, tmp_path):
    accelerator.load(small[0])

    def measure(write, trace=TRACE, **options):
        write(1.0)
        Script(board, monkeypatch, trace, write)
        return accelerator.benchmark(small[1], seconds=8, log=tmp_path / "log.csv", **options)

    return measure


def test_a_known_trace(board, measure, small, tmp_path):
    board.write_file("rails/INT.power", 150_000)  # which the 5V rail feeds
    result = measure(lambda watts: board.write_file("rails/5V.power", microwatts(watts)))
    gops = 2 * small[0].graph.total_macs / RUN_S / 1e9
    assert (result.source, result.rails, result.samples) == ("board", ["5V"], 16)
    assert (result.readings, result.failed_readings) == (len(TRACE), 1)
    assert (result.latency_s, result.fps, result.gops) == pytest.approx((RUN_S, 2, gops))
    assert (result.idle_w, result.power_w) == pytest.approx((IDLE_W, BUSY_W))
    assert (result.energy_j, result.joules_per_sample) == pytest.approx((BUSY_W * 8, BUSY_W / 2))
    assert result.gops_per_w == pytest.approx(gops / BUSY_W)
    assert "5V: the main 5 V regulator" in repr(result)

    *readings, end = rows(tmp_path / "log.csv")
    logged = [(float(row["time_s"]), row["power_w"] and float(row["power_w"])) for row in readings]
    assert logged == [(when, "" if watts is FAILED else watts) for when, watts in TRACE]
    assert [row["phase"] for row in readings] == ["idle"] * 3 + ["warm-up"] + ["busy"] * 7
    assert float(readings[-1]["gops_per_w"]) == pytest.approx(gops / 3)
    assert (end["samples"], end["power_w"], end["rail_5V_w"]) == ("16", "", "")


def test_the_rate_is_a_streams_and_the_latency_a_lone_batchs(
    board, accelerator, small, monkeypatch
):
    """On a clock by which the host takes 3 s to encode a sample, and the core 4 s to run it."""
    clock = SimpleNamespace(now=0.0, done=0.0)
    clock.perf_counter = lambda: clock.now
    encode, wait = cnna.Network.encode, control._await_idle

    def slow_encode(*arguments):
        clock.now += 3
        return encode(*arguments)

    def slow_wait(*arguments):
        clock.now = max(clock.now, clock.done)
        return wait(*arguments)

    accelerator.load(small[0])
    board.hooks["start"] = lambda: setattr(clock, "done", clock.now + 4)
    monkeypatch.setattr(cnna.Network, "encode", slow_encode)
    monkeypatch.setattr(control, "_await_idle", slow_wait)
    for module in (benchmark, driver):
        monkeypatch.setattr(module, "time", clock)
    result = accelerator.benchmark(small[1], seconds=39)
    assert (result.latency_s, result.host_s) == (7, 3)
    assert (result.samples, result.fps) == (10, 10 / (3 + 10 * 4))


def test_the_rails_to_fall_back_on_add_up_and_those_that_are_absent_are_named(board, measure):
    def write(watts):
        board.write_file("rails/INT.power", microwatts(watts and watts - 1))
        board.write_file("rails/PSDDR.power", 1_000_000)

    result = measure(write)
    assert (result.rails, result.power_w) == (["INT", "PSDDR"], pytest.approx(BUSY_W))
    assert "lacks AUX, 1V2" in result.power_scope


def test_a_sensor_that_dies_gives_no_watts(board, measure):
    dying = [(when, watts if when < 3 else FAILED) for when, watts in TRACE]
    result = measure(lambda watts: board.write_file("rails/5V.power", microwatts(watts)), dying)
    assert [result.power_w, result.idle_w, result.energy_j, result.gops_per_w] == [None] * 4
    assert "4 failed" in result.notes[0] and result.gops > 0


def test_an_external_meter_takes_the_place_of_the_sensors(board, measure):
    board.write_file("rails/5V.power", 99_000_000)
    shown = []
    result = measure(shown.append, meter=lambda: shown[-1])
    assert (result.rails, result.power_w) == (["external"], pytest.approx(BUSY_W))


def test_the_kv260s_sensor_is_found_by_its_name(tmp_path, small, monkeypatch):
    with (
        simulated_board(tmp_path / "root", "kv260") as board,
        cnna.Accelerator(write_overlay(tmp_path, "kv260", CONFIGS["4x8"])) as accelerator,
    ):

        def write(watts):
            board.write_file("sys/class/hwmon/hwmon3/power1_input", microwatts(watts))

        write(1.0)
        board.write_file("sys/class/hwmon/hwmon3/name", "ina260_u14\n")
        board.write_file("sys/class/hwmon/hwmon0/name", "other\n")
        board.write_file("sys/class/hwmon/hwmon0/power1_input", 1)
        accelerator.load(small[0])
        Script(board, monkeypatch, TRACE, write)
        result = accelerator.benchmark(seconds=8)
    assert (result.rails, result.power_w) == (["ina260_u14"], pytest.approx(BUSY_W))


def test_ctrl_c_keeps_the_log_so_far(board, measure, accelerator, small, tmp_path):
    def write(watts):
        board.write_file("rails/5V.power", microwatts(watts))
        if watts == 6:
            assert len(rows(tmp_path / "log.csv")) == 7  # written as it goes
            board.hooks["sleep"] = interrupt

    def interrupt():
        board.hooks.clear()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        measure(write)
    assert [row["power_w"] for row in rows(tmp_path / "log.csv")[-3:]] == ["4", "6", ""]
    assert board.idle
    assert (accelerator.predict(small[1]) == small[0].predict(small[1])).all()


@pytest.mark.parametrize("source", ["rails", "--sensor", "--meter"])
def test_cnna_bench_samples_in_the_background(board, bitstream, small, cli, monkeypatch, source):
    monkeypatch.chdir(bitstream.parent)
    small[0].save("net.cnna")
    sensor = board.write_file("rails/5V.power" if source == "rails" else "shunt", 3_250_000)
    args = {"rails": [], "--sensor": [source, sensor], "--meter": [source, "echo '3250 mW'"]}[
        source
    ]
    result = cli("bench", "net.cnna", "--seconds", 1, "--log", "log.csv", "--json", *args).json
    assert (result["source"], result["power_w"]) == ("board", pytest.approx(3.25))
    assert result["gops_per_w"] == pytest.approx(result["gops"] / 3.25)
    assert result["gops"] == pytest.approx(2 * result["macs"] * result["fps"] / 1e9)
    assert 0 < result["host_s"] < result["latency_s"] <= result["percentiles_s"]["max"]
    assert {row["power_w"] for row in rows("log.csv")} == {"3.25", ""}


def test_a_meter_that_does_not_work_is_refused_before_the_log_is_touched(
    board, bitstream, small, cli, monkeypatch
):
    monkeypatch.chdir(bitstream.parent)
    small[0].save("net.cnna")
    log = bitstream.with_name("log.csv")
    log.write_text("earlier")
    refusal = cli("bench", "net.cnna", "--log", log, "--meter", "echo overload").refusal
    assert "printed 'overload'" in refusal and log.read_text() == "earlier"
