"""The RTL equals the reference bit for bit, from poisoned DRAM and on-chip RAM."""

import numpy as np
import pytest

from cnna.graph import Format, Window
from tests.builder import Builder, same
from tests.cores import CONFIGS, assert_exact, driver_for, format_for
from tests.random_networks import random_network


@pytest.fixture(
    scope="module",
    params=[pytest.param(n, marks=[] if n == "4x8" else pytest.mark.slow) for n in CONFIGS],
)
def driver(request):
    with driver_for(CONFIGS[request.param]) as driver:
        yield driver


def builder(driver, shape, samples=2):
    return Builder(0, shape, format_for(driver.config), samples)


@pytest.mark.parametrize("seed", range(15))
def test_random_networks_in_every_layer(driver, seed):
    assert_exact(driver, *random_network(seed, format_for(driver.config)))


@pytest.mark.parametrize("seed", range(15, 30))
def test_random_networks_in_batches_with_memory_reused(driver, seed):
    net, x = random_network(seed, format_for(driver.config))
    assert_exact(driver, net, x, batch=2 + seed % 2, keep_all=False)


@pytest.mark.parametrize("seed", range(18))
def test_zero_points_wide_results_and_narrow_weights(driver, seed):
    fmt = (Format(2, 6), format_for(driver.config), Format(2, 6), Format(1, 3))[seed % 4]
    net, x = random_network(seed, fmt, varied=True)
    assert_exact(driver, net, x, batch=1 + seed % 3, keep_all=seed % 5 > 0)
    assert not driver.program.warnings


def shared_concat(b):
    left, right = (b.conv(b.input, 16) for _ in range(2))
    first = b.gather([left, right])
    return b.conv(b.gather([first, b.conv(first, 16)]), 5), b.gather([right, left, right])


def concat_around_a_host_layer(b):
    early = b.conv(b.input, 16)
    return (b.conv(b.gather([early, b.host("tanh", [early]), b.input]), 7, same(3)),)


SHAPES = {
    "one pixel": ((37, 1, 1), lambda b: [b.dense(b.dense(b.input, 3), 50)]),
    "one long row": ((3, 1, 2500), lambda b: [b.conv(b.input, 9, Window((1, 5), (1, 2)))]),
    "one long column": ((5, 700, 1), lambda b: [b.conv(b.input, 9, Window((3, 1)))]),
    "a window wider than the buffer": (
        (2, 1, 9000),
        lambda b: [b.depthwise(b.input, Window((1, 3), (1, 40), (1, 4400), (0, 300, 0, 0)))],
    ),
    "a global pool larger than the buffer": ((3, 70, 71), lambda b: [b.average_pool(b.input)]),
    "a max-pool larger than the buffer": (
        (3, 20, 19),
        lambda b: [b.max_pool(b.input, Window((17, 15), (3, 2), pads=(2, 1, 2, 1)))],
    ),
    "a dense layer on a large map": ((2, 23, 29), lambda b: [b.dense(b.input, 11)]),
    "tiles of nothing but padding": (
        (17, 2, 3),
        lambda b: [b.conv(b.input, 3, Window((2, 2), pads=(30, 1, 0, 40)))],
    ),
    "a stride longer than the map": (
        (17, 3, 4),
        lambda b: [b.conv(b.input, 3, Window((1, 1), (5, 9), pads=(0, 0, 4, 9)))],
    ),
    "a stem that folds": ((3, 29, 34), lambda b: [b.conv(b.input, 20, same(7, 2), relu=True)]),
    "a dilated stem": (
        (1, 21, 20),
        lambda b: [b.conv(b.input, 6, Window((3, 5), (2, 3), (2, 2), (1, 0, 2, 3)))],
    ),
    "a residual that is the input": (
        (3, 6, 7),
        lambda b: [b.conv(b.input, 3, same(3), residual=b.input, slope=-0.3)],
    ),
    "a 3x2 pool in the drain": (
        (18, 9, 10),
        lambda b: [b.max_pool(b.conv(b.input, 21, same(3)), Window((3, 2), (3, 2)))],
    ),
    "upsampling past the accumulators": ((5, 2, 3), lambda b: [b.upsample(b.input, (3, 30))]),
    "tensors in two concatenations": ((16, 3, 5), shared_concat),
    "a concatenation around a host layer": ((16, 4, 3), concat_around_a_host_layer),
    "a free split alone": ((40, 2, 2), lambda b: [b.gather([b.input], range(16, 35))]),
}


@pytest.mark.parametrize("name", SHAPES)
def test_hard_shapes(driver, name):
    shape, describe = SHAPES[name]
    b = builder(driver, shape)
    net, x = b.finish(*describe(b))
    assert_exact(driver, net, x, keep_all=False)
    assert_exact(driver, net, x, batch=2)


@pytest.mark.parametrize("name", SHAPES)
def test_hard_shapes_with_zero_points(driver, name):
    shape, describe = SHAPES[name]
    b = Builder(list(SHAPES).index(name), shape, Format(2, 6), varied=True)
    assert_exact(driver, *b.finish(*describe(b)), batch=2)


def test_a_run_changes_no_constant(driver):
    assert_exact(driver, *random_network(3, format_for(driver.config)), keep_all=False)
    checked = 0
    for number, buffer in driver.image.segments.items():
        segment = driver.program.segments[number]
        if segment.constants:
            fresh = driver.device.allocate(segment.size)
            segment.fill(fresh.array)
            np.testing.assert_array_equal(buffer.array, fresh.array)
            checked += 1
    assert checked
