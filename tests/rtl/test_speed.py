"""Cycle counts are deterministic, so a slowdown shows here. Lower a pin when you beat it."""

import pytest

import cnna
from cnna.graph import Window
from tests.builder import Builder, same


def residual_block(b):
    stem = b.max_pool(b.conv(b.input, 32, same(7, 2), relu=True), same(3, 2))
    inner = b.conv(stem, 32, same(3), relu=True)
    return b.dense(b.average_pool(b.conv(inner, 32, same(3), residual=stem, relu=True)), 10)


def inverted_block(b):
    wide = b.depthwise(b.conv(b.input, 96, Window(), cap=0.9), same(3), cap=0.9)
    return b.conv(wide, 16, Window(), residual=b.input)


PINS = {
    "3x3": ((64, 14, 14), lambda b: b.conv(b.input, 64, same(3), relu=True), 11_215),
    "dense": ((1024, 1, 1), lambda b: b.dense(b.input, 256), 45_033),
    "residual block": ((3, 56, 56), residual_block, 19_423),
    "inverted block": ((16, 28, 28), inverted_block, 27_643),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PINS)
def test_cycles_on_the_default_core(name):
    shape, describe, pinned = PINS[name]
    b = Builder(0, shape, samples=1)
    net, x = b.finish(describe(b))
    with cnna.Accelerator(backend="rtl") as accelerator:
        accelerator.load(net)
        accelerator.predict(x)
        assert accelerator.report.cycles == pytest.approx(pinned, rel=0.002)
