import re
from dataclasses import replace

import pytest

from cnna import CnnaError
from cnna.costs.resources import estimate_resources
from cnna.hardware import boards
from cnna.hardware.settings import as_resolved
from cnna.toolchain.sources import shipped

ULTRA96 = (shipped("boards") / "ultra96v2.toml").read_text()


@pytest.fixture
def load_text(tmp_path):
    def load(text):
        (tmp_path / "mine.toml").write_text(text)
        return boards.load(tmp_path / "mine.toml")

    return load


def test_the_ten_boards_are_there():
    assert boards.names() == [
        *("aup-zu3", "kr260", "kv260", "pynq-z1", "pynq-z2", "pynq-zu"),
        *("ultra96v1", "ultra96v2", "zcu104", "zuboard-1cg"),
    ]


@pytest.mark.parametrize("name", ["aup-zu3", "pynq-z1", "zuboard-1cg"])
def test_a_board_without_a_sensor_takes_none_from_the_board_that_it_is_like(name):
    assert boards.load(name).power == boards.Power()


def test_no_two_boards_share_a_board_part():
    parts = [boards.load(name).chip.board_part for name in boards.names()]
    assert all(parts) and len(set(parts)) == len(parts)


@pytest.mark.parametrize("name", boards.names())
def test_defaults_suit_the_board(name):
    board = as_resolved(boards.load(name))
    measured = {"kv260": 10.8, "kr260": 10.8}
    assumed = pytest.approx(0.7 * board.dram.peak_gbps, rel=0.01)
    assert board.dram.gbps == measured.get(name, assumed)
    assert sorted(board.defaults) == [8, 16]
    for bits, config in board.defaults.items():
        plain = board.plain[bits]
        assert config.word_bits == plain.word_bits == bits
        assert not estimate_resources(config).lacking(board.chip)
        assert not estimate_resources(plain).lacking(board.chip)
        assert config.gating
        assert config.multipliers > plain.multipliers and not plain.doublings
        assert (config.activation_uram, plain.activation_uram) == (board.chip.uram > 0, 0)
        assert config.axi_bits == (64 if board.chip.family == "zynq-7000" else 128)


@pytest.mark.parametrize("typed", ["Ultra96-V2", " ULTRA96V2", "ultra96_v2"])
def test_a_name_may_be_spelled_as_on_the_box(typed):
    assert boards.load(typed).name == "ultra96v2"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("zcu102", "no board 'zcu102'. Did you mean zcu104?"),
        ("", "The choices are aup-zu3, kr260"),
        ("absent.toml", "cannot read absent.toml"),
    ],
)
def test_an_unknown_board(typed, message):
    with pytest.raises(CnnaError, match=message):
        boards.load(typed)


def test_a_file_of_ones_own(load_text):
    board = load_text(ULTRA96.replace("dsp = 360", "dsp = 240"))
    assert (board.name, board.chip.dsp, board.power.rails) == ("mine", 240, ("5V",))


def test_like_takes_the_rest_from_another_board(load_text):
    board = load_text('like = "pynq-z1"\n[dram]\ngbps = 1\n[defaults.16]\nout_lanes = 8\n')
    assert board.title == "mine"
    assert board.chip == boards.load("pynq-z1").chip
    assert (board.defaults[16].out_lanes, board.defaults[16].dram_gbps) == (8, 1.0)


def test_like_takes_the_fast_cores_too_if_the_chip_has_room(load_text):
    assert load_text('like = "kr260"\nchip.dsp = 2000').defaults == boards.load("kv260").defaults
    for lesser in ("dsp = 1000", "uram = 0", 'family = "zynq-7000"'):
        board = load_text(f'like = "kr260"\nchip.{lesser}')
        assert board.defaults == board.plain


def test_a_file_may_have_fast_cores_of_its_own(load_text):
    board = load_text('like = "kv260"\ndefaults.8.pairing = 1\nfast.8.pumping = 1')
    assert board.defaults[16] == boards.load("kv260").plain[16]
    assert (board.plain[8].doublings, board.plain[8].products_per_dsp) == (["paired"], 1)
    assert board.defaults[8] == replace(board.plain[8], pumping=1, activation_uram=1)


def test_the_command_shows_both_cores(cli):
    assert re.search(r"pynq-z2 +16x16, paired, pumped, 125 MHz", cli("boards").out)
    assert re.search(r"\npumping +1 +1 +0 +0\n", cli("boards", "pynq-z2").out)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dsp = 360", "dsps = 360", "chip.dsps is not a key. Did you mean dsp?"),
        ("dsp = 360", "", "chip.dsp is missing"),
        ("dsp = 360", 'dsp = "many"', "chip.dsp is 'many'. Give a whole number"),
        ("dsp = 360", "dsp = -1", "chip.dsp is -1"),
        ("dsp = 360", "dsp = true", "chip.dsp is True"),
        ("dsp = 360", "dsp = 360 slices", r"not valid TOML.*line \d+"),
        pytest.param("dsp = 360", f"dsp = 0x{'f' * 5000}", "more than 64 bits", id="long"),
        pytest.param("dsp = 360", f"dsp{'.a' * 20_000} = 1", "more than 100 deep", id="dotted"),
        pytest.param("= 360", f"= {'[' * 200}{']' * 200}", "more than 100 deep", id="nested"),
        ("gbps = 3.0", "gbps = 0", "dram.gbps is 0"),
        ("gbps = 3.0", "gbps = nan", "dram.gbps is nan"),
        ("gbps = 3.0", "gbps = 30", "dram.gbps is above dram.peak_gbps"),
        ('family = "zynq-ultrascale+"', 'family = "zynq7000"', "chip.family .* mean zynq-7000"),
        ('rails = ["5V"]', 'rails = "5V"', "power.rails is '5V'. Give a list"),
        ("[ports]", "[port]", "port is not a key. Did you mean ports?"),
        ("[defaults.8]", "[defaults.4]", "defaults.4 is not a key"),
        ("\nin_lanes = 16", "", "defaults.16, in_lanes is missing"),
        ("16\nout_lanes = 32", "16\nout_lanes = 0", "defaults.8, .*out_lanes"),
        ("[fast.8]", "[fast.4]", "fast.4 is not a key"),
        ("[fast.8]", "[fast.8]\nactivation_uram = 1", "fast.8, .*no UltraRAM"),
        ("max_clock_mhz = 250", "max_clock_mhz = 200", "defaults.16, clock_mhz is 250"),
        ("\ntitle =", '\nlike = "ultra97"\ntitle =', "like names no board"),
    ],
)
def test_a_mistake_is_named_with_its_key(load_text, old, new, message):
    assert old in ULTRA96
    with pytest.raises(CnnaError, match=f"mine.toml.*{message}"):
        load_text(ULTRA96.replace(old, new))
