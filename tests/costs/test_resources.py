"""tests/cli/test_dse.py and bench/resources.py hold the model against Yosys itself."""

from dataclasses import replace

import pytest

from cnna.costs.resources import estimate_resources
from cnna.hardware import boards
from cnna.hardware.config import Config
from cnna.hardware.settings import resolve

# Parity would tip such a core's activations from LUTs into block RAM, if cnna_bank.sv let it.
SHALLOW_BANKS = {"in_lanes": 8, "out_lanes": 8, "activation_kib": 4}
# What Yosys 0.69 made of these circuits: LUT, FF, DSP and BRAM36.
SYNTHESIZED = {
    Config(16, 4, 8, 1, 24, 128, 16, 100, 1, 200, gating=0): (9453, 10875, 44, 6),
    Config(8, 8, 24, 256, 512, 64, 16, 100, 1, 200, gating=0): (11634, 13475, 216, 90),
    resolve(8, "zuboard-1cg"): (28868, 26333, 208, 105),
    resolve(16, "ultra96v2"): (39821, 52279, 304, 193.5),
    resolve(16, "ultra96v2", overrides={"protection": "full"}): (50989, 58784, 304, 197.5),
    resolve(8, "ultra96v2", overrides={"protection": "full"}): (46641, 47796, 336, 195),
}


@pytest.mark.parametrize("config", SYNTHESIZED)
def test_against_recorded_syntheses(config):
    ours = estimate_resources(config).total
    lut, ff, dsp, bram36 = SYNTHESIZED[config]
    assert (ours["dsp"], ours["bram36"]) == (dsp, bram36)
    assert (ours["lut"], ours["ff"]) == pytest.approx((lut, ff), rel=0.1)


@pytest.mark.parametrize("board", boards.names())
@pytest.mark.parametrize("changes", [{}, {"plain": 1}, SHALLOW_BANKS], ids=str)
def test_full_protection_adds_at_most_38_percent(board, changes):
    for bits in (8, 16):
        core = resolve(bits, board, overrides=changes)
        none, full = (
            estimate_resources(replace(core, protection=p)).total for p in ("none", "full")
        )
        assert none["lut"] < full["lut"]
        assert all(full[key] <= 1.38 * none[key] for key in none), (bits, none, full)
