"""A share of bench.soak on the suite's own cores, and that the soak finds what it looks for."""

import math
import os
from dataclasses import fields, replace
from functools import partial

import pytest

from bench import soak
from cnna.compiler.loops import PassWriter
from cnna.hardware import boards
from cnna.hardware.config import _CHOICES, PROTECTIONS, Config
from cnna.runtime.devices.simulator import Simulator
from cnna.runtime.driver import Driver
from tests.cores import CONFIGS
from tests.soak import tally, trial
from tests.soak.case import Case
from tests.soak.configs import Core, random_cores
from tests.soak.draw import random_case
from tests.soak.shrink import shrunk
from tests.soak.worker import Worker

CORES = [Core(boards.load("kv260"), CONFIGS[name]) for name in ("4x8-second", "8x24-8bit", "4x8")]
ONE_LAYER = Case(
    "csim",
    CONFIGS["4x8"],
    "q2.14",
    [
        {"name": "x", "make": "add_input", "seed": 0, "shape": [8, 16, 16]},
        {"name": "y", "make": "conv", "seed": 0, "source": "x", "channels": 8},
    ],
    ["y"],
)


def drawn(number, backend="csim"):
    return random_case(0, number, CORES[number % len(CORES)], backend)


def plant(monkeypatch, **wrong):
    """Every COMPUTE gets these fields."""
    right = PassWriter._compute
    monkeypatch.setattr(PassWriter, "_compute", lambda *a, **k: right(*a, **k)._replace(**wrong))


def features_of_exact_runs(count, backend):
    seen = set()
    for number in range(count):
        outcome = trial.run(case := drawn(number, backend))
        assert not outcome.symptom, f"{outcome.detail}\n{case.as_json()}"
        seen |= outcome.features
    return seen


@pytest.mark.slow
def test_a_share_on_csim_has_every_operator_format_and_schedule():
    assert features_of_exact_runs(120, "csim") == set(tally.NAMES)


@pytest.mark.slow
def test_a_share_on_the_rtl():
    assert features_of_exact_runs(12, "rtl")


def test_the_cores_have_every_choice_and_the_cases_vary_every_other_setting():
    cores = random_cores(0, 16)
    assert cores[:2] == random_cores(0, 2) != random_cores(1, 2)
    configs = [random_case(0, number, core, "csim").config for number, core in enumerate(cores)]
    for core, config in zip(cores, configs, strict=True):
        core.board.check(config)
    for key in (each.name for each in fields(Config)):
        values = {getattr(config, key) for config in configs}
        choices = _CHOICES | {"protection": PROTECTIONS}
        assert values == set(choices[key]) if key in choices else len(values) > 4, key


def test_a_planted_fault_is_found_and_shrunk(monkeypatch):
    def fails(case):
        return trial.run(case).symptom == trial.MISMATCH

    with monkeypatch.context() as patch:
        plant(patch, dilation_x=1)
        large = next(c for c in map(drawn, range(100)) if len(c.calls) > 8 and fails(c))
        small = Case.from_json(shrunk(large, fails).as_json())
        assert fails(small)
    assert not trial.run(small).symptom
    _, layer = small.calls
    assert max(map(math.prod, small.shapes().values())) <= 8
    assert small == Case("csim", small.config, small.format, small.calls, [layer["name"]])


def test_a_circuit_is_shrunk_to_the_settings_that_a_fault_needs():
    odd = replace(CONFIGS["8x24-8bit"], in_lanes=32, out_lanes=96, burst_beats=8)

    def fails(case):
        return case.config.in_lanes == 32 and case.config.pumping

    small = shrunk(replace(drawn(1), config=replace(odd, pumping=1)), fails, circuits=99).config
    assert (small.out_lanes, small.activation_kib, small.fusion, small.pumping) == (32, 1, 0, 1)


@pytest.fixture
def short_deadline(monkeypatch):
    monkeypatch.setattr("tests.cores.Driver", partial(Driver, spare_cycles=0))


def test_a_core_that_waits_for_ever_is_a_hang(monkeypatch, short_deadline):
    case = replace(ONE_LAYER, backend="rtl")
    assert not trial.run(case).symptom
    plant(monkeypatch, finish=False)
    assert trial.run(case).symptom == trial.HANG


def test_a_core_that_takes_too_many_cycles_is_a_hang(monkeypatch, short_deadline):
    def slow(library, config):
        return Simulator(library, replace(config, dram_gbps=0.01))

    monkeypatch.setattr("tests.cores.Simulator", slow)
    assert trial.run(ONE_LAYER).symptom == trial.HANG


class Endless(Case):
    def network(self):
        while True:
            pass


class Fatal(Case):
    def network(self):
        os._exit(3)


def test_a_process_that_spins_or_dies_is_reported_and_replaced():
    with Worker(seconds=0.1) as worker:
        assert worker(Endless(**vars(ONE_LAYER))).symptom == trial.HANG
    with Worker() as worker:
        assert worker(Fatal(**vars(ONE_LAYER))).detail == "its process ended with the status 3"
        assert worker(ONE_LAYER) == trial.run(ONE_LAYER)


def test_the_benchmark_fails_if_something_never_occurred(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(soak, "random_cores", lambda *_: CORES)
    assert soak.main(["--csim", "3", "--rtl", "0", "--folder", str(tmp_path)]) == 1
    printed = capsys.readouterr().out
    assert "csim: 0 of 3 networks failed" in printed and "No network on csim had:" in printed


def test_a_saved_case_is_replayed(capsys, tmp_path):
    (path := tmp_path / "case.json").write_text(ONE_LAYER.as_json())
    assert soak.main(["--replay", str(path)]) == 0
    assert capsys.readouterr().out == f"{path}: exact\n"
