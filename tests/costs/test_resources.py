"""tests/cli/test_dse.py and bench/resources.py hold the model against Yosys itself."""

import pytest

from cnna.costs.resources import estimate_resources
from cnna.hardware.config import Config

# What Yosys 0.69 made of circuits outside the fit: LUT, FF, DSP and BRAM36.
SYNTHESIZED = {
    (16, 16, 16, 256, 512, 128, 16, 1): (12650, 17350, 280, 90),
    (16, 32, 32, 256, 512, 128, 16, 1): (16037, 33294, 1048, 111.0),
    (16, 4, 8, 1, 24, 128, 16, 1): (8809, 10674, 44, 6),
    (16, 8, 24, 256, 512, 64, 16, 1): (11566, 15262, 204, 100),
    (8, 8, 24, 256, 512, 64, 16, 1): (10424, 12657, 216, 90),
}


@pytest.mark.parametrize("sizes", SYNTHESIZED)
def test_against_recorded_syntheses(sizes):
    *circuit, products_per_dsp = sizes
    ours = estimate_resources(Config(*circuit, 100, 1, 200, products_per_dsp, gating=0)).total
    lut, ff, dsp, bram36 = SYNTHESIZED[sizes]
    assert (ours["dsp"], ours["bram36"]) == (dsp, bram36)
    assert (ours["lut"], ours["ff"]) == pytest.approx((lut, ff), rel=0.1)
