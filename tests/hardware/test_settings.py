from dataclasses import asdict

import pytest

from cnna import CnnaError
from cnna.hardware.settings import as_toml, resolve

SMALL = "# 8 × 8, for speed\nin_lanes =\xa08\nout_lanes = 8\n"  # noqa: RUF001


def test_the_default_is_the_ultra96():
    config = resolve(16)
    assert (config.in_lanes, config.out_lanes, config.axi_bits) == (16, 16, 128)
    assert (config.clock_mhz, config.dram_gbps, config.dram_latency_ns) == (250, 3.0, 200)
    assert (resolve(8).word_bits, resolve(8).out_lanes) == (8, 32)


def test_overrides_beat_the_file_which_beats_the_board(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)
    config = resolve(16, "kv260", tmp_path / "small.toml", {"in_lanes": "4", "dram_gbps": ".5"})
    assert (config.in_lanes, config.out_lanes, config.dram_gbps) == (4, 8, 0.5)
    assert config.clock_mhz == resolve(16, "kv260").clock_mhz


def test_a_file_names_its_board_unless_one_is_given(tmp_path):
    (tmp_path / "small.toml").write_text('Board = "PYNQ-Z2"\nin_lanes = 4')
    for given, meant in ((None, "pynq-z2"), ("ultra96v2", "ultra96v2")):
        expected = resolve(16, meant, overrides={"in_lanes": 4})
        assert resolve(16, given, tmp_path / "small.toml") == expected


@pytest.mark.parametrize("name", ["mine", "kv260.toml", 'a "b"\\\n\xa0板\U0001f680.toml'])
def test_a_board_file_is_found_from_the_file_that_names_it(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text('like = "pynq-z2"\ndram.gbps = 0.7')
    (tmp_path / "far" / "away").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "far" / "away")
    for folder in (tmp_path, tmp_path / "link"):
        (folder / "best.toml").write_text(as_toml(name, {"in_lanes": 4}, folder), encoding="utf-8")
    monkeypatch.chdir("far")
    for folder in (tmp_path, tmp_path / "link"):
        config = resolve(16, config=folder / "best.toml")
        assert (config.dram_gbps, config.in_lanes) == (0.7, 4)


def test_a_lost_board_file_can_be_replaced(tmp_path):
    (tmp_path / "best.toml").write_text('board = "../lost.toml"')
    with pytest.raises(CnnaError, match="best.toml names a board .* give --board: .*lost.toml"):
        resolve(16, config=tmp_path / "best.toml")
    assert resolve(16, "kv260", tmp_path / "best.toml") == resolve(16, "kv260")


def test_settings_are_checked_together():
    config = resolve(16, overrides={"in_lanes": 32, "out_lanes": 32})
    assert (config.in_lanes, config.out_lanes) == (32, 32)


def test_a_whole_configuration_can_be_given_back():
    config = resolve(8, "pynq-z2")
    assert resolve(8, overrides=asdict(config)) == config


def test_keys_and_values_as_people_type_them():
    typed = resolve(16, overrides={" In-Lanes ": " 8.0 ", "CLOCK_MHZ": "1e2"})
    assert typed == resolve(16, overrides={"in_lanes": 8, "clock_mhz": 100})
    assert type(typed.in_lanes) is int


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_as_editors_save_it(tmp_path, encoding, newline):
    (tmp_path / "SMALL.TOML").write_bytes(SMALL.replace("\n", newline).encode(encoding))
    expected = resolve(16, overrides={"in_lanes": 8, "out_lanes": 8})
    assert resolve(16, config=tmp_path / "SMALL.TOML") == expected


@pytest.mark.parametrize(
    ("board", "overrides", "message"),
    [
        ("ultra96v2", {"inlanes": 8}, "Did you mean in_lanes?"),
        ("ultra96v2", {"in_lanes": "8.5"}, "in_lanes is '8.5'. Give a whole number"),
        ("ultra96v2", {"in_lanes": ""}, "in_lanes is ''"),
        ("ultra96v2", {"in_lanes": 8, "IN_LANES": 4}, "in_lanes is set twice"),
        ("ultra96v2", {"in_lanes": "0"}, "in_lanes"),
        ("ultra96v2", {"out_lanes": "1048576"}, "out_lanes"),
        ("ultra96v2", {"dram_gbps": "0,5"}, "dram_gbps is '0,5'"),
        ("ultra96v2", {"dram_gbps": "inf"}, "dram_gbps is 'inf'"),
        ("ultra96v2", {"dram_gbps": "-1"}, "dram_gbps"),
        ("ultra96v2", {"clock_mhz": "250MHz"}, "no unit"),
        ("ultra96v2", {"clock_mhz": 251}, "clock_mhz is 251, but the board ultra96v2 allows"),
        ("ultra96v2", {"word_bits": 8}, "the network's format needs 16"),
        ("pynq-z2", {"axi_bits": 128}, "axi_bits is 128, but the board pynq-z2 allows at most 64"),
        ("pynq-z2", {"burst_beats": 32}, "burst_beats"),
    ],
)
def test_an_impossible_setting_is_named(board, overrides, message):
    with pytest.raises(CnnaError, match=message):
        resolve(16, board, overrides=overrides)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[core]\nin_lanes = 8\n", "bad.toml: 'core' is not a setting"),
        (b"in_lanes = [8, 16]\n", r"bad.toml: in_lanes is \[8, 16\]"),
        (b"in_lanes: 8\n", "bad.toml is not valid TOML.*line 1"),
        (bytes(range(256)), "bad.toml is not valid TOML"),
        (b"#" * 100_000, "bad.toml is over 64 KiB"),
        (b"", "bad.toml is empty"),
        (b"board = 'pinq-z2'", "bad.toml names a board .* Did you mean pynq-z2"),
        (b"board = ['kv260', 'zcu104']", "bad.toml: board is .* Name one"),
    ],
    ids=["table", "list", "yaml", "binary", "huge", "empty", "board", "boards"],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(CnnaError, match=message):
        resolve(16, config=tmp_path / "bad.toml")
