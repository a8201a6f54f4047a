"""The few cores that the tests simulate, since each takes half a minute to build."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from cnna.graph import Format, reference
from cnna.hardware.settings import resolve
from cnna.runtime.devices import verilated
from cnna.runtime.devices.simulator import Simulator
from cnna.runtime.driver import Driver

# Buffers so small that every layer is cut along every axis; a word is half a bus beat.
_TINY = {"in_lanes": 4, "out_lanes": 8, "activation_kib": 1, "accumulator_pixels": 24, "plain": 1}
# Nothing is a power of two that need not be; a word takes two beats of the narrowest bus.
_ODD = {"in_lanes": 8, "out_lanes": 24, "activation_kib": 7, "axi_bits": 32, "burst_beats": 4}

# Between them, the small ones have all four combinations of pairing and pumping.
CONFIGS = {
    "default": resolve(16),
    "4x8": resolve(16, overrides=_TINY),
    "4x8-paired": resolve(8, overrides={**_TINY, "pairing": 1}),
    "4x8-second": resolve(
        16,
        "kv260",
        overrides=_TINY
        | {"plain": 0, "activation_kib": 7, "accumulator_pixels": 25, "dram_gbps": 3},
    ),
    "8x24-8bit": resolve(8, overrides={**_ODD, "accumulator_pixels": 100}),
    "pynq-z2": resolve(16, "pynq-z2"),
}
# Between them, the checks meet paired, packed and plain cells, taps, and the cheap level.
PROTECTED = {
    "4x8-full": replace(CONFIGS["4x8-second"], protection="full"),
    "8x24-8bit-full": replace(CONFIGS["8x24-8bit"], protection="full"),
    "4x8-parity": replace(CONFIGS["4x8"], protection="parity"),
}


def format_for(config):
    return Format(2, config.word_bits - 2)


@contextmanager
def driver_for(config, library=verilated.library, **dram):
    config = replace(config, **dram)
    device = Simulator(library(config), config)
    try:
        yield Driver(device, config)
    finally:
        device.close()


def assert_exact(driver, net, x, *, batch=1, keep_all=True):
    """Every tensor that reaches the host equals the reference's, for every sample."""
    feeds = net.encode(x)
    expected = reference.evaluate(net.graph, feeds, keep_all=True)
    driver.load(net.graph, batch=batch, keep_all=keep_all)
    for first in range(0, len(next(iter(feeds.values()))), batch):
        part = slice(first, first + batch)
        values = driver.infer({name: feed[part] for name, feed in feeds.items()})
        assert {port.tensor for port in net.graph.outputs} <= set(values)
        for name, value in values.items():
            np.testing.assert_array_equal(value, expected[name][part], err_msg=name)
    assert not driver.soft_errors, "a false alarm"
