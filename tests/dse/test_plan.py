import pytest

from cnna.dse.plan import Plan, read_plan
from cnna.errors import CnnaError

FILE = """
objective = "DSP"
finalists = 3
in_lanes = [4, 8]
activation_kib = "32..128"
clock_mhz = 100

[limits]
latency_ms = 12.5
dsp = 200
"""


@pytest.mark.parametrize(
    ("key", "text", "values"),
    [
        ("in_lanes", "8", (8,)),
        ("in_lanes", "16, 4,4", (4, 16)),
        ("in_lanes", "4..32", (4, 8, 16, 32)),
        ("activation_kib", "64..200", (64, 128, 200)),
        ("out_lanes", "8..12", (8, 10, 12)),
        ("out_lanes", "8 .. 24 : 8, 48", (8, 16, 24, 48)),
        ("pumping", "0..1", (0, 1)),
        ("pairing", "on, off", (0, 1)),
        ("weight_ports", "1..2", (1, 2)),
        ("clock_mhz", "100..160", (100, 125, 150, 160)),
        ("clock_mhz", "99.7..100:0.1", (99.7, 99.8, 99.9, 100)),
    ],
)
def test_ranges(key, text, values):
    assert read_plan(settings=[(key, text)]).values == {key: values}


def test_a_range_that_doubles_from_next_to_nothing():
    with pytest.raises(CnnaError, match="takes one value"):
        read_plan(settings=[("dram_gbps", "1e-320..1")])


def test_a_boards_path_that_no_file_can_have(tmp_path):
    (tmp_path / "sweep.toml").write_text('board = "a\\u0000.toml"')
    with pytest.raises(CnnaError, match="board is .* Name one"):
        read_plan(tmp_path / "sweep.toml")


def test_flags_beat_the_file(tmp_path):
    (tmp_path / "sweep.toml").write_text(FILE)
    plan = read_plan(
        tmp_path / "sweep.toml", [("In-Lanes", "16")], [("dsp", "90")], finalists="1", until=None
    )
    values = {"in_lanes": (16,), "activation_kib": (32, 64, 128), "clock_mhz": (100,)}
    assert plan == Plan(values, {"latency_ms": 12.5, "dsp": 90}, "dsp", 1, from_file=True)
