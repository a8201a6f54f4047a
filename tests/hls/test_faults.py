"""However a run of the model goes wrong, an error says how, and the next run works."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cnna.errors import CheckError
from cnna.hardware import isa
from cnna.hardware.registers import Control, Register
from cnna.runtime.devices import csim
from cnna.toolchain import cxx
from cnna.toolchain.sources import shipped
from tests.cores import CONFIGS, assert_exact, driver_for
from tests.hls.faults import ENDLESS, FAULTS, Instructions, execute
from tests.random_networks import random_network

CONFIG = CONFIGS["4x8"]


@pytest.fixture(scope="module")
def driver():
    with driver_for(CONFIG, csim.library) as driver:
        yield driver


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gives_the_cores_status(driver, name):
    message, program = FAULTS[name]
    with pytest.raises(CheckError, match=message):
        execute(driver.device, program(Instructions(driver.device, CONFIG)))
    assert_exact(driver, *random_network(0))


def test_a_core_without_fusion_knows_no_mark(driver):
    i = Instructions(driver.device, CONFIG)
    with pytest.raises(CheckError, match="BAD_INSTRUCTION"):
        execute(driver.device, [*i.tile(), isa.MARK.pack(opcode=isa.Opcode.MARK, target=i.spare)])


def test_an_interrupt_stops_the_core(driver):
    def interrupt():
        if next(calls):
            raise KeyboardInterrupt

    calls = iter([False, True])
    with pytest.raises(KeyboardInterrupt):
        execute(driver.device, Instructions(driver.device, CONFIG).tile(compute=ENDLESS), interrupt)
    assert driver.device.read(Register.CONTROL) & Control.IDLE
    assert_exact(driver, *random_network(0))


@pytest.mark.slow
def test_a_fifo_that_is_too_shallow_is_a_reported_deadlock(tmp_path):
    core = shutil.copytree(shipped("hls"), tmp_path / "hls")
    text = (core / "shape.hpp").read_text()
    depth = "kWeightDepth = kWeightFifoBeats"
    assert depth in text
    (core / "shape.hpp").write_text(text.replace(depth, "kWeightDepth = 8"))
    with driver_for(CONFIG, lambda c: csim.library(c, core=core, flags=["-O0"])) as driver:
        for _ in range(2):
            with pytest.raises(CheckError, match="deadlock.*read_weights waits to write `weights`"):
                assert_exact(driver, *random_network(0))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["4x8", "8x24-8bit"])
def test_no_warning_and_no_sanitizer_finds_anything(name):
    sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    library = csim.library(CONFIGS[name], flags=["-O0", "-Wall", "-Wextra", "-Werror", *sanitizers])
    # ASan must be the first library of its process, and needs the C++ one to follow exceptions.
    compiler = cxx.require().tool
    preload = [compiler.run([f"-print-file-name=lib{n}.so"]).strip() for n in ("asan", "stdc++")]
    if not all(map(os.path.isfile, preload)):
        pytest.skip("the compiler has no libasan.so")
    done = subprocess.run(
        [sys.executable, "-m", "tests.hls.sanitized", name, library],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"LD_PRELOAD": " ".join(preload), "ASAN_OPTIONS": "detect_leaks=0"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (done.returncode, done.stdout) == (0, "clean\n"), done.stderr
