"""Sums of operands at the ends of their ranges, where pairing and packing could overflow."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from cnna.graph import Format, Rescale, Tensor, Window
from cnna.graph.fixed import accumulator_bits
from cnna.hardware.settings import resolve
from cnna.runtime.devices import csim, verilated
from tests.builder import Builder, same
from tests.cores import CONFIGS, assert_exact, driver_for, format_for

CORES = {**CONFIGS, "ultra96-8bit": resolve(8), "kv260-8bit": resolve(8, "kv260")}
SIMULATORS = {"rtl": verilated.library, "csim": csim.library}
# Neighbouring rows may share a multiplier, and so may neighbouring columns.
BOTH_SIGNS = list(product((1, -1), repeat=2))
SIGNS = np.array([*product((1, -1, 0), repeat=2), *BOTH_SIGNS, (1, 1), (1, 1)])


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(case, id="-".join(case), marks=[] if case[0] == "4x8" else pytest.mark.slow)
        for case in product(CORES, SIMULATORS)
        if case != ("kv260-8bit", "rtl")  # it takes minutes to build
    ],
)
def driver(request):
    core, simulator = request.param
    with driver_for(CORES[core], SIMULATORS[simulator]) as driver:
        yield driver


class Unscaled(Builder):
    """The bias cancels the right sum and the gain is one, so an error in any bit shows."""

    def __init__(self, driver, channels, signs, zero_signs=None):
        """With `zero_signs`, the zero points are at those ends of an 8-bit format."""
        fmt = Format(2, 6) if zero_signs else format_for(driver.config)
        super().__init__(0, (channels, 2, 2), fmt, samples=1)
        zero_points = np.clip(128 * np.resize(zero_signs or 0, channels), -128, 127)
        tensor = self.tensors[self.input] = Tensor.fixed((channels, 2, 2), fmt, 1.0, zero_points)
        self.x[:] = 10 * np.resize(signs, channels)[:, None, None]
        self.values[self.input] = tensor.stored(self.x)

    def _fit(self, sums, residual, slope, highest):
        assert (sums == sums[0]).all()
        channels = sums.shape[1]
        bias = np.arange(channels) - sums[0].astype(np.int64)
        return replace(Rescale.identity(channels, self.fmt), bias=bias)

    def extreme(self, signs, kernel):
        return np.tile(signs[..., None, None] * self.fmt.highest, kernel).astype(np.int16)


@pytest.mark.parametrize("inputs", [1, 3, 67, 128])
@pytest.mark.parametrize("signs", BOTH_SIGNS, ids=str)
def test_convolutions_with_padding(driver, signs, inputs):
    b = Unscaled(driver, inputs, signs)
    weights = b.extreme(np.tile(SIGNS, (3, 64))[:, :inputs], (3, 3))
    assert_exact(driver, *b.finish(b.conv(b.input, len(weights), same(3), weights=weights)))


@pytest.mark.parametrize("signs", BOTH_SIGNS, ids=str)
def test_lanewise_work_with_padding(driver, signs):
    b = Unscaled(driver, 2 * SIGNS.size + 1, signs)
    weights = b.extreme(np.resize(SIGNS, (2 * SIGNS.size + 1, 1)), (3, 3))
    depthwise = b.depthwise(b.input, same(3), weights=weights)
    pools = b.max_pool(b.input, same(3)), b.average_pool(b.input, same(3))
    assert_exact(driver, *b.finish(depthwise, *pools))


@pytest.mark.parametrize("zero_signs", BOTH_SIGNS, ids=str)
@pytest.mark.parametrize("signs", BOTH_SIGNS, ids=str)
def test_padding_with_extreme_zero_points(driver, signs, zero_signs):
    b = Unscaled(driver, 67, signs, zero_signs)
    weights = b.extreme(np.tile(SIGNS, (3, 64))[:, :67], (3, 3))
    full = b.conv(b.input, len(weights), same(3), weights=weights)
    depthwise = b.depthwise(b.input, same(3), weights=b.extreme(np.resize(SIGNS, (67, 1)), (3, 3)))
    assert_exact(driver, *b.finish(full, depthwise))


class Biased(Builder):
    """The bias leaves just the room that the sums may need."""

    def _fit(self, sums, residual, slope, highest):
        bits, channels = accumulator_bits(self.fmt.word_bits), sums.shape[1]
        room = self.shape(self.input)[0] * self.fmt.highest * -self.fmt.lowest
        bias = np.resize([-1, -1, 1, 1], channels) * ((1 << bits - 1) - 1 - room)
        shift = np.full(channels, bits - self.fmt.bits)
        return replace(Rescale.identity(channels, self.fmt), bias=bias, shift=shift)


def test_the_largest_biases(driver):
    b = Biased(0, (1024, 1, 3), format_for(driver.config), samples=1)
    weights = np.tile([[1, 1], [1, -1]], (2, 512))[..., None, None] * b.fmt.highest
    net, x = b.finish(b.conv(b.input, 4, Window(), weights=weights.astype(np.int16)))
    assert_exact(driver, net, x)
