"""A protected core gives the same answers in the same cycles, and raises no false alarm.

`assert_exact` fails if the driver had to run a batch again.
"""

from dataclasses import replace

import numpy as np
import pytest

from cnna.graph import Format, Window
from tests.builder import Builder
from tests.cores import PROTECTED, assert_exact, driver_for, format_for
from tests.random_chains import eager_chains, random_chain
from tests.random_networks import random_network
from tests.random_stems import eager_frames, frames_for, random_stem

pytestmark = pytest.mark.slow


@pytest.fixture(params=PROTECTED)
def driver(request):
    """A new one each time, whose RAMs hold noise and not the last network's valid words."""
    with driver_for(PROTECTED[request.param]) as driver:
        assert driver.config == PROTECTED[request.param]
        yield driver


@pytest.mark.parametrize("seed", range(12))
def test_random_networks(driver, seed):
    fmt = (format_for(driver.config), Format(2, 6))[seed % 2]
    net, x = random_network(seed, fmt, varied=seed % 3 > 0)
    assert_exact(driver, net, x, batch=1 + seed // 8, keep_all=seed % 4 > 0)


@pytest.mark.parametrize("seed", range(6))
def test_chains(driver, seed):
    with eager_chains(rows=1 + seed):
        assert_exact(driver, *random_chain(seed, format_for(driver.config)), keep_all=False)


def test_a_tile_that_is_all_padding_may_copy_a_word_that_was_never_written(driver):
    b = Builder(0, (4, 40, 3), format_for(driver.config))
    beyond_the_edge = Window((1, 1), pads=(3, 0, 3, 0))
    net, x = b.finish(b.conv(b.conv(b.conv(b.input, 8), 8, beyond_the_edge), 4))
    with eager_chains(rows=1):
        assert_exact(driver, net, x, keep_all=False)


@pytest.mark.parametrize("name", ["4x8-full", "8x24-8bit-full"])
@pytest.mark.parametrize("seed", range(3))
def test_frames_on_a_core_that_has_just_powered_up(name, seed):
    net = random_stem(seed, format_for(PROTECTED[name]))
    pixels = frames_for(net, 1)
    with driver_for(PROTECTED[name]) as driver, eager_frames():
        driver.load(net.graph)
        feeds = {"input": pixels} if driver.program.on_frames else None
        x = net.preprocessing.normalize(pixels)
        values = driver.infer(feeds or net.encode(x), of_frames=bool(feeds))
        np.testing.assert_array_equal(net.decode(values), net.predict(x))
        assert not driver.soft_errors


def test_the_checks_cost_no_cycle(driver):
    net, x = random_network(0, format_for(driver.config))
    cycles = []
    for config in (driver.config, replace(driver.config, protection="none")):
        with driver_for(config) as fresh:
            assert_exact(fresh, net, x)
            cycles.append(fresh.device.now())
    assert cycles[0] == cycles[1]
