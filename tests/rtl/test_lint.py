"""Verilator's -Wall lint, on the corners of the parameter space."""

from dataclasses import replace

import pytest

from cnna.hardware import rtl
from cnna.hardware.settings import resolve
from cnna.toolchain import tools
from tests.cores import CONFIGS, PROTECTED

_BOTH = {"fusion": 1, "depthwise_taps": 8}
CORNERS = {
    **CONFIGS,
    **PROTECTED,
    "8-bit": resolve(8),
    "two packed cascades": resolve(8, overrides={"in_lanes": 32, "out_lanes": 32}),
    "scratchpad and packed taps": resolve(8, overrides={**_BOTH, "activation_kib": 448}),
    "scratchpad and paired taps": resolve(16, "kv260", overrides=_BOTH),
    "scratchpad and plain taps": resolve(16, overrides={**_BOTH, "plain": 1, "in_lanes": 4}),
    "pixels without a scratchpad": resolve(8, overrides={"plain": 1, "pixel_reader": 1}),
    "least": resolve(
        16,
        overrides={
            "in_lanes": 2,
            "out_lanes": 2,
            "activation_kib": 1,
            "accumulator_pixels": 4,
            "burst_beats": 2,
        },
    ),
}
CORNERS |= {
    f"{name}, protected": replace(CORNERS[name], protection="full")
    for name in ("default", "two packed cascades", "scratchpad and plain taps", "least")
}


@pytest.mark.parametrize("name", CORNERS)
def test_the_rtl_is_clean(name):
    parameters = [f"-G{key}={value}" for key, value in rtl.parameters(CORNERS[name]).items()]
    arguments = ["--lint-only", "-Wall", "--top-module", rtl.TOP, *parameters, *rtl.sources()]
    assert "%Warning" not in tools.require("verilator").run(arguments)
