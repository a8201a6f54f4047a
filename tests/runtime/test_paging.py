"""However little of the weights fits, the answers are the same, and the report's costs are true."""

from dataclasses import replace

import numpy as np
import pytest

import cnna
from cnna.compiler import Compilation, paging
from cnna.graph import Window
from cnna.runtime import pipeline, pool
from cnna.runtime.devices import csim, verilated
from cnna.runtime.driver import Batch, Times
from tests.builder import Builder, same
from tests.cores import CONFIGS, driver_for, format_for
from tests.random_networks import random_network

KIB = 1024


def paged(net, config, batch=1, page=256, budget=0):
    return paging.Pager(Compilation(net.graph, config, batch=batch), page).program(budget)


def answers(driver, net, x):
    batch = driver.program.batch
    feeds = (net.encode(x[first : first + batch]) for first in range(0, len(x), batch))
    batches = (Batch(each, driver.counters, Times(), None) for each in feeds)
    return [net.decode(each.values) for each in pipeline.overlapped(driver, batches)]


def assert_same(driver, net, x):
    batch = driver.program.batch
    expected = [net.predict(x[first : first + batch]) for first in range(0, len(x), batch)]
    np.testing.assert_equal(answers(driver, net, x), expected)


@pytest.fixture(scope="module")
def classifier():
    """Its first dense layer takes several loads for each sum, and its second keeps its input."""
    b = Builder(0, (4, 8, 8), samples=3)
    hidden = b.dense(b.conv(b.input, 8, same(3), relu=True), 64, relu=True)
    return b.finish(b.dense(hidden, 1024))


@pytest.mark.parametrize("name", ["4x8", "8x24-8bit"])
@pytest.mark.parametrize("seed", range(12))
def test_random_networks_with_every_page_in_one_frame_or_in_four(name, seed):
    config = CONFIGS[name]
    net, x = random_network(seed, format_for(config), varied=seed >= 6)
    batch = 1 + seed % 2
    least = paged(net, config, batch)
    assert len({fetch.frame for fetch in least.fetches}) <= 1
    with driver_for(config, csim.library) as driver:
        for budget in (0, least.footprint + 4 * least.segments[-1].size):
            driver.install(paged(net, config, batch, budget=budget))
            assert_same(driver, net, x)


@pytest.mark.parametrize("library", [verilated.library, csim.library])
@pytest.mark.parametrize(("pool_kib", "batch"), [(64, 1), (128, 1), (160, 2)])
def test_the_pool_is_kept_to_and_the_traffic_is_the_drams(classifier, library, pool_kib, batch):
    net, x = classifier
    with driver_for(CONFIGS["4x8"], library) as driver:
        costs = pool.load_within(driver, net.graph, batch, pool.Limit(pool_kib * KIB, chosen=False))
        taken = sum(-(-len(array) // 4096) * 4096 for array in driver.device._mapped.values())
        assert taken == costs.used_bytes < pool_kib * KIB < costs.needed_bytes
        assert costs.used_bytes > 0.8 * pool_kib * KIB
        assert costs.copied_bytes == sum(page.size for page in driver.program.pages)
        moved = driver.device.bytes_moved()
        assert_same(driver, net, x[:batch])
        planned = sum(step.dram_bytes for run in driver.program.runs for step in run.steps)
        assert driver.device.bytes_moved() - moved == planned


def test_pages_are_copied_while_the_core_works_and_never_into_a_frame_in_use(classifier):
    net, x = classifier
    with driver_for(CONFIGS["4x8"], csim.library) as driver:
        pool.load_within(driver, net.graph, 1, pool.Limit(128 * KIB, chosen=False))
        program = driver.program
        assert all(fetch.after < fetch.before - 1 for fetch in program.fetches)
        hasty = [replace(fetch, after=fetch.after - 1) for fetch in program.fetches]
        driver.install(replace(program, fetches=tuple(hasty)))
        assert not np.array_equal(answers(driver, net, x[:1])[0], net.predict(x[:1]))


def test_a_convolution_whose_tiles_read_more_pages_than_there_are_frames():
    b = Builder(0, (16, 9, 9), samples=1)
    net, x = b.finish(b.conv(b.input, 96, Window((5, 5), pads=(2, 2, 2, 2))))
    with driver_for(CONFIGS["4x8"], csim.library) as driver:
        pool.load_within(driver, net.graph, 1, pool.Limit(96 * KIB, chosen=False))
        assert len(driver.program.fetches) > len(driver.program.pages)
        assert_same(driver, net, x)


def test_a_simulator_reports_what_paging_costs_the_core(classifier):
    net, x = classifier
    reports = []
    with cnna.Accelerator(backend="csim") as accelerator:
        for pool_mib in (None, 128, 0.125):
            accelerator.load(net, pool_mib=pool_mib)
            np.testing.assert_array_equal(accelerator.predict(x), net.predict(x))
            reports.append(accelerator.report)
        with pytest.raises(cnna.CnnaError, match="no room for that.*raise --pool.* to 32"):
            accelerator.load(net, pool_mib=0.01)
    unlimited, roomy, small = reports
    assert unlimited == roomy and roomy.paging is None
    assert small.cycles > roomy.cycles and small.paging.starts > 1
    assert small.paging.copy_s is None and "in no simulated time" in repr(small)
