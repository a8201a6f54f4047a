"""The array alone through Yosys. test_synthesis.py holds a whole core to the same rules."""

import json
import re
from collections import Counter

import pytest

from cnna.flows import yosys
from cnna.flows.fast_paths import fast_paths
from cnna.flows.netlist import Netlist
from cnna.hardware import rtl

pytestmark = pytest.mark.slow

# Each is wide or tall enough that a signal with no copies would reach more than 32 cells.
PAIRED = {"WordBits": 16, "InLanes": 4, "OutLanes": 32, "StripLanes": 16, "Pairing": 1}
BYTES = {"WordBits": 8, "SumBits": 32}
ARRAYS = {
    "paired": (PAIRED, 2 * 33, 17),
    "paired bytes": ({**PAIRED, **BYTES, "StripLanes": 32}, 2 * 33, 9),
    "packed": (
        {**BYTES, "InLanes": 2, "OutLanes": 96, "StripLanes": 32, "ProductsPerDsp": 2},
        96,
        0,
    ),
    "tall": ({**BYTES, "InLanes": 64, "OutLanes": 2, "StripLanes": 2}, 128, 0),
    "paired taps": ({**PAIRED, "InLanes": 8, "OutLanes": 8, "StripLanes": 8, "Taps": 4}, 4 * 9, 17),
}

# The file, its text, what replaces that, and what the check must then say.
PLANTED = {
    "no copies of a row's value": (
        "cnna_array.sv",
        "SegmentColumns = Pumped ? 8 :",
        "SegmentColumns = Pumped ? 32 :",
        r"a fan-out of 33 at .*g_lane",
    ),
    "a wide adder": (
        "cnna_capture.sv",
        "earlier_q <= sum_i;",
        "earlier_q <= Width'(19'(earlier_q + sum_i));",
        r"an adder of more than 18 bits at .*earlier_q",
    ),
    "logic on the way to the bus clock": (
        "cnna_capture.sv",
        "sums_o[1] <= sum_i;",
        "sums_o[1] <= Width'(^sum_i);",
        r"\d levels of logic at .*g_column",
    ),
    "logic on the way from the bus clock": (
        "cnna_feed.sv",
        "? held[1] : held[0];",
        "? held[1] : Width'(^held[0]);",
        r"\d levels of logic at .*g_lane",
    ),
    "no register after the multiplier": (
        "cnna_pair.sv",
        "SumBits'(product_q);",
        "SumBits'(left_q) * SumBits'(right_q);",
        r"a DSP without its MREG",
    ),
    "a shift-register LUT": (
        "cnna_pair.sv",
        "cnna_kept_register u_swap",
        "cnna_delay #(.Cycles(4)) u_swap",
        r"a path ends at a SRL16E",
    ),
}


def pumped_array(parameters, sources):
    design = yosys.Design("cnna_array", {**parameters, "Pixels": 2}, sources)
    _, folder = yosys.mapped(design, ["write_json netlist.json"])
    return Netlist(json.loads((folder / "netlist.json").read_text()), design.top)


@pytest.mark.parametrize("kind", ARRAYS)
def test_a_cell_takes_one_dsp_and_the_fast_paths_are_short(kind):
    parameters, dsps, adder_bits = ARRAYS[kind]
    netlist = pumped_array(parameters, rtl.sources())
    assert Counter(cell.kind for cell in netlist.cells)["DSP48E1"] == dsps
    found = fast_paths(netlist, "fast_clk_i")
    assert found.faults == ()
    assert (found.levels, found.adder_bits) == (1, adder_bits)
    assert 8 <= found.fan_out <= 32


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    """Of one array that has all the planted faults, since a synthesis takes a while."""
    folder = tmp_path_factory.mktemp("planted")
    texts = {path.name: path.read_text() for path in rtl.sources()}
    for name, right, wrong, _ in PLANTED.values():
        assert texts[name].count(right) == 1
        texts[name] = texts[name].replace(right, wrong)
    for name, text in texts.items():
        (folder / name).write_text(text)
    return fast_paths(pumped_array(PAIRED, [folder / name for name in texts]), "fast_clk_i").faults


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_found(faults, fault):
    assert [line for line in faults if re.match(PLANTED[fault][-1], line)], faults
