import pytest

from cnna.cli import synth
from cnna.costs.resources import estimate_resources
from cnna.flows.synthesis import by_unit
from cnna.hardware import boards
from cnna.hardware.config import Config
from cnna.hardware.resources import FastPaths, Synthesis

FIRST_RELEASE_PATH_NS = 3.683


def test_cells_are_counted_as_the_resources_they_take():
    drain = "cnna_drain$cnna_core.u_drain"
    lane = "cnna_rescale$cnna_core.u_drain.g_lane[0].u_rescale"
    cells = {"LUT6": 10, "SRL16E": 3, "RAM32M": 2, "CARRY4": 9, "FDRE": 5, "RAMB18E1": 3}
    units = by_unit(
        {
            "\\cnna_core": {"num_cells_by_type": {drain: 1, "INV": 1}},
            f"\\{drain}": {"num_cells_by_type": {**cells, "URAM288": 4, lane: 2}},
            f"\\{lane}": {"num_cells_by_type": {"DSP48E1": 3}},
        }
    )
    assert units["drain"] == {"lut": 21, "ff": 5, "dsp": 6, "bram36": 1.5, "uram": 4}
    assert units["control"] == {"lut": 1, "ff": 0, "dsp": 0, "bram36": 0, "uram": 0}


def test_a_cell_of_unknown_size_is_not_taken_for_free():
    with pytest.raises(LookupError, match="FIFO36E1"):
        by_unit({"\\cnna_core": {"num_cells_by_type": {"FIFO36E1": 1}}})


def test_a_core_must_leave_room_for_the_interconnect(cli, monkeypatch):
    chip = boards.load("pynq-z2").chip
    used = {"lut": chip.lut - 1, "ff": 0, "dsp": chip.dsp + 4, "bram36": chip.bram36, "uram": 0}
    monkeypatch.setattr(synth, "synthesize", lambda _: Synthesis("0.1", "xc7", {"array": used}, 3))
    assert not cli("synth", "--board", "pynq-z2", "--json").json["fits"]
    assert "the chip lacks 7,999 LUT, 4 DSP." in cli("synth", "--board", "pynq-z2").out


def test_a_config_file_can_choose_the_word_size(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(synth, "synthesize", lambda _: Synthesis("0.1", "xc7", {}, 3))
    (tmp_path / "best.toml").write_text("word_bits = 8")
    for options, bits in (((), 16), (("--config", tmp_path / "best.toml"), 8)):
        assert cli("synth", "--json", *options).json["config"]["word_bits"] == bits


def test_pairs_of_products_need_a_dsp48e2(cli):
    arguments = ["--board", "pynq-z2", "--format", "q2.6", "--set", "products_per_dsp=2"]
    assert "allows at most 1" in cli("synth", *arguments).refusal


def test_faults_of_the_fast_clock_come_with_a_remedy(cli, monkeypatch):
    fast = FastPaths(9, 1, 17, 40, ("a fan-out of 40 at swap",))
    monkeypatch.setattr(synth, "synthesize", lambda _: Synthesis("0.1", "xc7", {}, 3, fast))
    assert "--set pumping=0. Its paths have:\n  a fan-out of 40 at swap" in cli("synth").out
    assert cli("synth", "--json").json["fast_paths"]["faults"] == ["a fan-out of 40 at swap"]


@pytest.mark.slow
def test_a_small_core_through_yosys(cli):
    """Paired and pumped, with two ports for weights and its maps in UltraRAM."""
    sizes = ["in_lanes=4", "out_lanes=4", "activation_kib=64", "axi_bits=32"]
    sizes += ["fusion=1", "depthwise_taps=2"]
    result = cli("synth", "--json", "--board=kv260", *(f"--set={size}" for size in sizes)).json
    assert (result["source"], result["fits"]) == ("yosys", True)
    assert result["units"]["array"]["dsp"] == 2 * (4 + 1)
    assert result["dsp"] == 10 + 2 * (3 + 2)
    assert [result["units"][unit]["uram"] for unit in ("activations", "scratchpad")] == [4, 2]
    assert result["uram"] == 6
    assert 2.5 < result["longest_path_ns"] <= FIRST_RELEASE_PATH_NS
    fast = result["fast_paths"]
    assert (fast["faults"], fast["levels"], fast["adder_bits"]) == ([], 1, 17)

    estimated = estimate_resources(Config(**result["config"])).total
    for key, total in estimated.items():
        assert total == pytest.approx(result[key], rel=0.1 if key in ("lut", "ff") else 0)
