"""Cycles are clock edges behind a DRAM that is as slow, and as unforgiving, as it claims."""

from dataclasses import replace

import numpy as np
import pytest

from cnna.compiler.encode import encode
from cnna.graph import Format, Tensor
from cnna.hardware.instructions import Fence
from tests.builder import Builder, same
from tests.cores import CONFIGS, assert_exact, driver_for


@pytest.fixture(scope="module")
def small():
    b = Builder(1, (5, 10, 12), samples=1)
    first = b.conv(b.input, 12, same(3), relu=True)
    return b.finish(b.dense(b.max_pool(b.conv(first, 12, same(3), residual=first)), 10))


def measure(small, **dram):
    """The core's own count, and the harness's counts of edges and bytes."""
    net, x = small
    with driver_for(CONFIGS["4x8"], **dram) as driver:
        edges, moved = driver.device.now(), driver.device.bytes_moved()
        assert_exact(driver, net, x, keep_all=False)
        cycles = sum(counts["cycles"] for counts in driver.counters.values())
        planned = sum(step.dram_bytes for step in driver.program.runs[0].steps)
        return cycles, driver.device.now() - edges, driver.device.bytes_moved() - moved, planned


def test_cycles_are_the_clock_edges_from_start_to_done(small):
    cycles, edges, _, _ = measure(small)
    assert 0 < edges - cycles < 200  # the driver's register accesses, and the pause between runs


def test_the_reported_traffic_is_what_the_dram_counted(small):
    _, _, moved, planned = measure(small)
    assert moved == planned


@pytest.mark.parametrize("seed", range(3))
def test_the_traffic_counts_pad_words_and_narrow_weights(seed):
    b = Builder(seed, (5, 10, 12), Format(2, 6), samples=1, varied=True)
    b.tensors[b.input] = Tensor.fixed((5, 10, 12), b.fmt, 1.0, [-128, 127, 0, 1, 2])
    _, _, moved, planned = measure(b.finish(b.conv(b.conv(b.input, 12, same(3)), 9, same(3))))
    assert moved == planned


def test_slower_dram_costs_cycles(small):
    usual = measure(small)[0]
    assert measure(small, dram_latency_ns=900)[0] > 1.05 * usual
    assert measure(small, dram_gbps=0.5)[0] > 1.05 * usual
    assert measure(small, dram_gbps=100, dram_latency_ns=0)[0] < usual


@pytest.mark.parametrize("gbps", [0.05, 0.33, 3.0])
def test_no_run_moves_more_bytes_than_the_bandwidth_allows(small, gbps):
    cycles, _, moved, _ = measure(small, dram_gbps=gbps)
    allowed = cycles / 250e6 * gbps * 1e9
    assert moved <= allowed
    if gbps == 0.05:
        assert moved > 0.95 * allowed


def test_a_port_has_at_most_eight_bursts_in_flight():
    b = Builder(1, (256, 1, 1), samples=1)
    layer = b.finish(b.dense(b.input, 256))
    bursts = 256 * 256 * 2 // 256
    assert measure(layer, dram_gbps=100, dram_latency_ns=4000)[0] > bursts / 8 * 1000


def test_a_program_without_its_fences_is_wrong(small):
    net, x = small
    with driver_for(CONFIGS["4x8"]) as driver:
        compilation = driver.compilation(net.graph)
        (routine,) = compilation.routines
        kept = tuple(command for command in routine.commands if not isinstance(command, Fence))
        unfenced = encode(replace(routine, commands=kept), compilation.allocation.locations.get, {})
        driver.install(replace(compilation.program, stages=(unfenced,)))
        assert not np.array_equal(net.decode(driver.infer(net.encode(x))), net.predict(x))


def test_runs_back_to_back_take_the_same_time(small):
    net, x = small
    with driver_for(CONFIGS["4x8"]) as driver:
        driver.load(net.graph)
        times = []
        for sample in (x, -x, x):
            driver.counters.clear()
            y = net.decode(driver.infer(net.encode(sample)))
            np.testing.assert_array_equal(y, net.predict(sample))
            times.append(sum(counts["cycles"] for counts in driver.counters.values()))
    assert max(times) - min(times) <= 8  # the DRAM's turn-taking carries over
