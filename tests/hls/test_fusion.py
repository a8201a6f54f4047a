"""The scratchpad, waits, marks and taps of the model, each against its definition."""

import re
import shutil

import numpy as np
import pytest

from cnna.errors import CheckError
from cnna.hardware import isa
from cnna.hardware.isa import Opcode
from cnna.hardware.registers import Register
from cnna.runtime.devices import csim, simulator
from cnna.toolchain.sources import shipped
from tests.cores import assert_exact, driver_for, format_for
from tests.hls import fused
from tests.hls.faults import ENDLESS, FUSED_FAULTS, MISTAKES, PLANTED, execute, leaves
from tests.hls.fused import FUSED, WORDS, Tiles, place
from tests.random_networks import random_network


@pytest.fixture(
    scope="module", params=["8x24-pumped", pytest.param("16x16", marks=pytest.mark.slow)]
)
def driver(request):
    with driver_for(FUSED[request.param], csim.library) as driver:
        yield driver


@pytest.fixture
def t(driver):
    return Tiles(driver.device, driver.config)


def cycles(t, program):
    execute(t.device, program)
    return t.device.read(Register.CYCLES)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_program_is_right_and_its_planted_mistake_shows(driver, name):
    case, mistake = MISTAKES[name]
    assert leaves(driver, case)
    assert not leaves(driver, case, **mistake)


@pytest.mark.slow
@pytest.mark.parametrize("fault", PLANTED)
def test_a_fault_planted_in_the_core_spoils_its_programs_and_no_others(fault, tmp_path):
    file, right, wrong, spoilt = PLANTED[fault]
    core = shutil.copytree(shipped("hls"), tmp_path / "hls")
    text = (core / file).read_text()
    assert text.count(right) == 1
    (core / file).write_text(text.replace(right, wrong))
    config = FUSED["8x24-pumped"]
    with driver_for(config, lambda c: csim.library(c, core=core, flags=["-O0"])) as driver:
        failed = {name for name, (case, _) in MISTAKES.items() if not leaves(driver, case)}
    assert failed == {name for name in MISTAKES if re.search(spoilt, name)}


@pytest.mark.parametrize("name", FUSED_FAULTS)
def test_a_fault_gives_the_cores_status_and_the_next_run_works(driver, t, name):
    message, program = FUSED_FAULTS[name]
    with pytest.raises(CheckError, match=message):
        execute(t.device, program(t))
    assert leaves(driver, fused.load_after_store, on_chip=0)
    assert leaves(driver, fused.residual_after_store, on_chip=1)


@pytest.mark.parametrize(("rows", "columns"), [(1, 60), (1, 59), (5, 9), (4, 9), (1, 8), (1, 9)])
def test_every_number_of_taps_filters_the_padded_stream(driver, rows, columns):
    for taps in range(1, driver.config.block_taps + 1):
        assert leaves(driver, fused.filtered, taps=taps, rows=rows, columns=columns), taps


def test_the_scratchpad_is_poison_at_every_start(t):
    execute(t.device, t.tile(store={"target": place(), "on_chip": 1}))
    execute(t.device, t.tile(load={"source": place(), "on_chip": 1, "after": 1}))
    assert (t.found().view(np.uint8) == 0xA5).all()


@pytest.mark.parametrize("case", [fused.load_after_store, fused.residual_after_store])
def test_a_fence_covers_the_scratchpad(t, case):
    program, expected = case(t, on_chip=1, after=0)
    execute(t.device, [*program[:3], isa.FENCE.pack(opcode=Opcode.FENCE), *program[3:]])
    np.testing.assert_array_equal(t.found(), expected)


@pytest.mark.parametrize("on_chip", [0, 1])
def test_stores_that_nothing_waits_for_hold_nothing_up(t, on_chip):
    kept = t.store(target=t.memory(on_chip), on_chip=on_chip, keep=1, columns=1)
    execute(t.device, [t.load(), t.compute(), *[kept] * 200, t.store()])
    np.testing.assert_array_equal(t.found(), t.x)


def test_a_copy_takes_a_cycle_a_word_and_yields_to_a_residual(t):
    """The second copy starts after the first, and lasts for longer than the first tile's STORE."""

    def program(words, **residual):
        load = t.load(source=place(), on_chip=1, columns=words)
        first = t.store(target=place(WORDS), on_chip=1, **residual)
        return [load, t.compute(), first, t.load(on_chip=1, source=place(), columns=2000), *last]

    last = [t.compute(), t.store()]
    alone = cycles(t, program(200))
    assert cycles(t, program(300)) - alone == 100
    shared = cycles(t, program(200, add_residual=1, residual=place(), residual_on_chip=1))
    assert WORDS - 16 <= shared - alone <= WORDS  # the first few were read before the copy began


def test_a_mark_has_the_counts_of_its_slots_end_and_holds_nothing_up(t):
    log = t.zeros()
    slow = {"pool_rows": 16, "target": place(), "on_chip": 1}
    tiles = [t.tile(store=slow), t.tile(compute={"columns": 20}, store=slow), t.tile()]
    marks = [t.mark(log.address + k * isa.COUNTERS.size) for k in range(2)]
    plain = cycles(t, [*tiles[0], *tiles[1], *tiles[2]])
    marked = cycles(t, [*tiles[0], marks[0], *tiles[1], marks[1], *tiles[2]])
    assert marked - plain <= 2 * isa.COUNTERS.size * 8 // t.config.map_port_bits + 16
    first, second = (isa.COUNTERS.unpack(bytes(log.array[k * 64 :])) for k in range(2))
    pixels = t.config.pixels_per_cycle
    assert (first["busy"], second["busy"]) == (WORDS // pixels, (WORDS + 20) // pixels)
    assert second["cycles"] < 16 * WORDS  # the first STORE was still at work
    assert 2 * second["cycles"] == sum(second.values())


def test_an_endless_program_that_copies_can_be_stopped(driver, t):
    on_chip = {"source": place(), "on_chip": 1, "columns": 1 << 16, "rows": 1 << 16}
    for program in (t.tile(load=on_chip), t.tile(compute=ENDLESS)):
        with pytest.raises(CheckError, match="not finished after.*ABORTED"):
            execute(t.device, program)
        assert leaves(driver, fused.load_after_store, on_chip=1)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("keep_all", [False, True])
def test_random_networks(driver, seed, keep_all):
    net, x = random_network(seed, format_for(driver.config))
    assert_exact(driver, net, x[:1], keep_all=keep_all)


def test_the_time_does_not_depend_on_when_the_host_looks(driver, monkeypatch):
    def all_cycles():
        with driver_for(driver.config, csim.library) as fresh:
            t = Tiles(fresh.device, fresh.config)
            program, _ = fused.residual_after_store(t, on_chip=1)
            copies = t.tile(load={"source": place(), "on_chip": 1, "columns": 300})
            return cycles(t, [*program, *copies] * 5)

    usual = all_cycles()
    monkeypatch.setattr(simulator, "_PAUSE_CYCLES", 37)
    assert all_cycles() == usual
