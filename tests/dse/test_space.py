from dataclasses import replace

import pytest

from cnna.costs.resources import estimate_resources
from cnna.dse.plan import Plan, read_plan
from cnna.dse.points import Judge
from cnna.dse.space import make_points
from cnna.errors import CnnaError
from cnna.hardware import boards

SMALL = {"activation_kib": (256,), "accumulator_pixels": (512,), "axi_bits": (128,)}
SMALL |= {"fusion": (0,)}


def cores(name, bits, values, taps=1, **plan):
    points = make_points(boards.load(name), Plan(values, **plan), [bits], taps)
    return [point.config for point in points if point.candidate]


@pytest.mark.parametrize("name", boards.names())
@pytest.mark.parametrize("bits", boards.WORD_SIZES)
def test_the_usual_space_suits_each_board(name, bits):
    board = boards.load(name)
    points = make_points(board, Plan(), [bits])
    assert 100 <= len({point.config for point in points}) == len(points) <= 1200
    assert [point.config for point in points if point.default] == [board.defaults[bits]]
    assert max(point.resources["dsp"] for point in points) > 0.75 * board.chip.dsp
    assert [point.config for point in points if point.plain] == [board.plain[bits]]
    for point in points:
        board.check(point.config)
    fitting = [point.config for point in Judge(board.chip, Plan()).viable(points)]
    for key in ("pairing", "pumping", "weight_ports", "activation_uram", "fusion"):
        own = {getattr(core, key) for core in (board.plain[bits], board.defaults[bits])}
        assert len([core for core in fitting if getattr(core, key) == max(own)]) > 10, key
    assert sum(not core.pumping for core in fitting) > 10
    assert sum(not core.fusion for core in fitting) > 10


def test_a_protected_sweep_weighs_the_checks_and_takes_one_level():
    plan = read_plan(settings=[("protection", " Full"), ("in_lanes", "16"), ("out_lanes", "16")])
    points = make_points(boards.load("ultra96v2"), plan, [16])
    assert {point.config.protection for point in points} == {"full"}
    unprotected = estimate_resources(replace(points[0].config, protection="none"))
    assert points[0].resources["lut"] > 1.1 * unprotected.total["lut"]
    for values, message in (("none,full", "Give one level"), ("none..full", "none, parity, full")):
        with pytest.raises(CnnaError, match=message):
            read_plan(settings=[("protection", values)])


def test_a_budget_moves_the_space():
    plan = Plan(limits={"dsp": 20, "bram36": 12})
    points = make_points(boards.load("zcu104"), plan, [16])
    assert sum(p.resources["dsp"] <= 20 and p.resources["bram36"] <= 12 for p in points) >= 10


def test_the_default_takes_the_users_dram_and_may_fall_outside_the_ranges():
    plan = Plan({"dram_gbps": (0.5,), "clock_mhz": (100,)})
    *points, default = make_points(boards.load("pynq-z2"), plan, [16])
    assert (default.default, default.candidate, default.config.clock_mhz) == (True, False, 125)
    assert {point.config.dram_gbps for point in [*points, default]} == {0.5}


def test_given_switches_are_swept_in_every_combination():
    both = dict.fromkeys(("pairing", "pumping", "activation_uram"), (0, 1))
    values = SMALL | both | {"in_lanes": (16,), "out_lanes": (32,), "weight_ports": (1, 2)}
    for bits in boards.WORD_SIZES:
        found = cores("kv260", bits, values)
        assert len({(c.pairing, c.pumping, c.activation_uram, c.weight_ports) for c in found}) == 16
        assert len(found) == 16


def test_pairing_is_chosen_for_the_resource_that_is_scarce():
    values = SMALL | {"in_lanes": (8,), "out_lanes": (16,), "pumping": (0,)}
    for plan, pairing in (
        ({"objective": "dsp"}, 1),
        ({"objective": "lut"}, 0),
        ({"objective": "lut", "limits": {"dsp": 120}}, 1),
    ):
        assert [core.pairing for core in cores("ultra96v2", 16, values, **plan)] == [pairing]


def test_a_plain_sweep_changes_only_what_it_is_given():
    plain = boards.load("kv260").plain[16]
    values = SMALL | {"in_lanes": (32,), "out_lanes": (32,), "clock_mhz": (250,)}
    assert cores("kv260", 16, values, plain=True) == [plain]
    assert cores("kv260", 16, values | {"pumping": (1,)}, plain=True) == [replace(plain, pumping=1)]
