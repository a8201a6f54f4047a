from dataclasses import replace

import pytest

from cnna.errors import CnnaError
from cnna.hardware.settings import resolve


@pytest.mark.parametrize(
    "change",
    [
        {"in_lanes": 0},
        {"in_lanes": 12},
        {"in_lanes": 16.0},
        {"in_lanes": 2, "word_bits": 8},
        {"out_lanes": 24},
        {"out_lanes": 8},
        {"out_lanes": 1 << 20},
        {"activation_kib": 4096, "fusion": 0},
        {"activation_kib": 4096, "in_lanes": 4},
        {"depthwise_taps": 9},
        {"fusion": 2},
        {"accumulator_pixels": True},
        {"burst_beats": 3},
        {"products_per_dsp": 2},
        {"pumping": 2},
        {"pairing": 1, "word_bits": 8, "products_per_dsp": 2},
        {"weight_ports": 2, "in_lanes": 2, "out_lanes": 6},
        {"dram_gbps": 0},
        {"dram_latency_ns": -1},
        {"clock_mhz": float("nan")},
    ],
    ids=str,
)
def test_an_impossible_value_is_named(change):
    key, value = next(iter(change.items()))
    with pytest.raises(CnnaError, match=f"^{key}={value} is impossible"):
        replace(resolve(16), **change)


def test_dram_figures_follow_the_clock():
    fast, slow = resolve(16), resolve(16, overrides={"clock_mhz": 100})
    assert (fast.dram_bytes_per_cycle, fast.dram_latency_cycles) == (12, 75)
    assert (slow.dram_bytes_per_cycle, slow.dram_latency_cycles) == (30, 30)
