"""Chains and maps that stay on chip are exact on both cores, and only with all their waits."""

from dataclasses import replace

import numpy as np
import pytest

from cnna.compiler import paging
from cnna.compiler.encode import encode
from cnna.graph import Window
from cnna.hardware.instructions import Load, Store
from cnna.runtime.devices import csim, verilated
from tests.builder import Builder, same
from tests.cores import CONFIGS, assert_exact, driver_for, format_for
from tests.random_chains import eager_chains, random_chain
from tests.runtime.test_paging import assert_same

# For each core with fusion: how much wider its maps must be, to overflow its scratchpad.
WIDTHS = {"4x8-second": 1, "8x24-8bit": 2, "default": 40}
LIBRARIES = {"csim": csim.library, "rtl": verilated.library}


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((name, kind), id=f"{name}-{kind}", marks=[pytest.mark.slow] * (kind == "rtl"))
        for name in WIDTHS
        for kind in LIBRARIES
    ],
)
def core(request):
    name, kind = request.param
    with driver_for(CONFIGS[name], LIBRARIES[kind]) as driver:
        yield driver, WIDTHS[name]


@pytest.fixture
def driver(core):
    return core[0]


def chain_for(driver, seed, width=1):
    return random_chain(seed, format_for(driver.config), width=width)


@pytest.mark.parametrize("seed", range(30))
def test_random_chains_in_bands_of_any_height(driver, seed):
    """One network follows another on a core, and finds the last one's maps in the scratchpad."""
    (net, x), batch = chain_for(driver, seed), 1 + seed // 20
    with eager_chains(rows=1 + seed % 7):
        assert_exact(driver, net, x[:batch], batch=batch, keep_all=seed % 4 == 0)


@pytest.mark.parametrize("seed", [2, 4, 6, 13, 14])
def test_the_chains_that_the_compiler_chooses(core, seed):
    driver, width = core
    net, x = chain_for(driver, seed, width)
    assert driver.compilation(net.graph).fusion.chains
    assert_exact(driver, net, x[:1], keep_all=False)


@pytest.mark.parametrize("seed", range(30, 38))
def test_random_chains_when_paged(driver, seed):
    (net, x), batch = chain_for(driver, seed), 1 + seed % 2
    page = (8 << seed % 3) * driver.config.in_lanes * driver.config.out_lanes * 2
    with eager_chains(rows=3):
        driver.install(paging.Pager(driver.compilation(net.graph, batch=batch), page).program(0))
    assert_same(driver, net, x[:batch])


def test_two_networks_take_turns(driver):
    nets = [chain_for(driver, seed) for seed in (2, 4)]
    programs = [driver.compilation(net.graph).program for net, _ in nets]
    for turn in range(4):
        net, x = nets[turn % 2]
        driver.install(programs[turn % 2])
        assert_same(driver, net, x[turn // 2 :][:1])


@pytest.mark.parametrize("kernel", [2, 3, 4, 5, 7, 9])
@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (1, 2), (3, 1)])
def test_depthwise_taps(driver, kernel, stride, dilation):
    pad = (kernel - 1) * dilation // 2
    b = Builder(kernel, (19, 5, 23), format_for(driver.config), samples=1, varied=True)
    window = Window((2, kernel), (1, stride), (1, dilation), (1, pad, 0, pad + kernel % 2))
    assert_exact(driver, *b.finish(b.depthwise(b.input, window)))


@pytest.mark.parametrize("on_chip", [False, True])
@pytest.mark.parametrize("reader", [Load, Store])
def test_a_program_without_one_kind_of_wait_is_wrong(driver, reader, on_chip):
    b = Builder(0, (4, 3, 4), format_for(driver.config), samples=1)
    first = b.conv(b.input, 4, same(3))
    read = (first, b.input) if reader is Load else (b.input, first)
    net, x = b.finish(b.conv(read[0], 4, residual=read[1]))
    compilation = replace(driver.compilation(net.graph), fused=on_chip)
    (routine,), rings = compilation.routines, compilation.fusion.rings
    assert bool(rings) == on_chip
    hasty = tuple(it._replace(after=0) if type(it) is reader else it for it in routine.commands)
    assert hasty != routine.commands
    run = encode(replace(routine, commands=hasty), compilation.allocation.locations.get, rings)
    driver.install(replace(compilation.program, stages=(run,)))
    assert not np.array_equal(net.decode(driver.infer(net.encode(x))), net.predict(x))
    assert_exact(driver, net, x, keep_all=False)


def test_the_traffic_is_the_drams_and_each_layer_has_its_cycles(driver):
    (net, x), moved = chain_for(driver, 2), driver.device.bytes_moved()
    with eager_chains(rows=4):
        assert_exact(driver, net, x[:1], keep_all=False)
    (run,) = driver.program.runs
    assert driver.device.bytes_moved() - moved == sum(step.dram_bytes for step in run.steps)
    layers = [step.layer for step in run.steps if step.instructions]
    assert len(layers) > len(set(layers)) and set(layers) == set(driver.counters)
    assert all(0 < counts["busy"] <= counts["cycles"] for counts in driver.counters.values())
