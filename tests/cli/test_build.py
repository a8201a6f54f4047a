import json
import os
import re
import shlex
import subprocess
from dataclasses import asdict

import pytest

from cnna.flows.overlay.folder import prepared
from cnna.hardware import boards
from cnna.hardware.settings import as_resolved
from tests.flows.overlay.amd import amd
from tests.toolchain.fakes import script

__all__ = ["amd"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my overlay"


def board_file(tmp_path, text, name="mine"):
    path = tmp_path / f"{name}.toml"
    path.write_text(f'like = "ultra96v2"\n{text}\n', encoding="utf-8")
    return path


def test_without_vivado_it_points_to_scripts_only_and_writes_nothing(cli, amd, folder):
    amd.remove("vivado")
    assert "--scripts-only" in cli("build", "-o", folder).refusal
    assert not folder.exists()


def test_vivado_is_found_through_its_variable(cli, amd, folder, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (amd.programs / "vivado").rename(tmp_path / "bin" / "vivado")
    monkeypatch.setenv("XILINX_VIVADO", str(tmp_path))
    assert cli("build", "-o", folder, "--json").json["built"]


def test_a_vivado_that_does_not_start(cli, amd, folder):
    (amd.programs / "vivado").write_text("#!/no/such/shell\n")
    assert "does not start" in cli("build", "-o", folder).refusal


def test_scripts_only_prints_the_command_that_builds(cli, amd, folder):
    args = ["--board", "pynq-z2", "--format", "Q2.6", "--set", "out_lanes=8", "--core", "RTL"]
    printed = cli("build", "-o", folder, "--scripts-only", *args).out
    assert "the RTL core, 8x8 at 8 bits, paired, pumped, for pynq-z2" in printed
    assert not amd.calls("vivado")
    subprocess.run(shlex.split(printed.splitlines()[-1]), cwd=folder, check=True)
    config = json.loads((folder / "cnna.json").read_text())["config"]
    assert (config["word_bits"], config["out_lanes"]) == (8, 8)
    assert ".OutLanes(8)" in (folder / "rtl" / "cnna_shell.v").read_text()

    again = cli("build", "-o", folder, "--scripts-only", "--json")
    assert (again.json["built"], again.json["config"]["word_bits"]) == (False, 16)
    assert "that of an earlier build" in again.err


def test_a_build_reports_its_steps_and_what_vivado_found(cli, amd, folder):
    amd.behave(path_ns=4.5)
    finished = cli("build", "-o", folder)
    assert "timing failed at 249.998 MHz (slack: setup -0.500" in finished.err
    assert "Vivado 2022.1. Timing is met at 214.284 MHz (428.568 in the DSPs)" in finished.out
    assert "with 0.167 ns to spare" in finished.out
    assert ["BRAM36", "40.5", "216"] in map(str.split, finished.out.splitlines())
    result = cli("build", "-o", folder, "--json").json
    assert result.items() > json.loads((folder / "cnna.json").read_text()).items()


@pytest.mark.parametrize("name", boards.names())
def test_the_hls_core_and_plain_are_the_boards_plain_core(cli, folder, name):
    args = ["build", "-o", folder, "--scripts-only", "--json", "--board", name, "--format", "q2.6"]
    plain = asdict(as_resolved(boards.load(name)).plain[8])
    assert cli(*args, "--core", "hls").json["config"] == plain
    assert cli(*args, "--set", "plain=1").json["config"] == plain
    changed = cli(*args, "--core", "hls", "--set", "pumping=0", "--set", "activation_kib=64")
    assert changed.json["config"] == plain | {"activation_kib": 64}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("pumping=1", "second clock.*--core rtl, or --set pumping=0.$"),
        ("pairing=on", "twice the DSPs.*--set pairing=0.$"),
        ("protection=parity", "no checks.*--core rtl, or --set protection=none.$"),
        ("plain=0", "--set pairing=0 --set pumping=0 --set activation_uram=0.$"),
    ],
)
def test_the_hls_core_refuses_what_it_cannot_be(cli, folder, settings, words):
    args = ["-o", folder, "--scripts-only", "--board", "kv260", "--core", "hls", "--set", settings]
    assert re.search(words, cli("build", *args).refusal.strip())
    assert not folder.exists()


@pytest.mark.parametrize("pll_mhz", [999.99, 1499.985])
def test_pumping_yields_to_a_clock_too_low_for_it_unless_it_was_set(cli, amd, folder, pll_mhz):
    amd.behave(pll_mhz=pll_mhz)
    args = ["build", "-o", folder, "--json", "--set"]
    assert cli(*args, "clock_mhz=21").json["config"]["pumping"] == 1
    slow = cli(*args, "clock_mhz=20")
    assert slow.json["config"]["pumping"] == 0 and "pumping is off" in slow.err
    refused = cli(*args, "clock_mhz=15", "--set", "pumping=1")
    assert refused.status == 2 and "at least 20 MHz" in refused.err


def test_missed_timing_exits_with_1(cli, amd, folder):
    amd.behave(path_ns=20)
    finished = cli("build", "-o", folder)
    assert (finished.status, finished.out) == (1, "")
    assert not (folder / "cnna.bit").exists()


def test_what_the_machine_lacks_is_named_before_the_work(cli, amd, folder, tmp_path, monkeypatch):
    amd.behave(board_parts="")
    assert "does not know the part xczu3eg-sbva484-1-i" in cli("build", "-o", folder).refusal
    amd.behave(board_files=tmp_path / "board files")
    assert "CNNA_BOARD_FILES" in cli("build", "-o", folder).refusal
    monkeypatch.setenv("CNNA_BOARD_FILES", "board files")
    monkeypatch.chdir(tmp_path)
    assert cli("build", "-o", folder).status == 0
    amd.behave()
    amd.remove("sha256sum")
    assert "sha256sum" in cli("build", "-o", folder).refusal
    assert not amd.calls("create_project")


def test_another_version_of_the_board_files_from_the_store_serves(cli, amd, folder):
    newer = "xilinx.com:kv260_som:part0:1.4"
    amd.behave(board_parts=f"{newer} xck26-sfvc784-2LV-c", board_files="/store")
    assert cli("build", "-o", folder, "--board", "kv260").status == 0
    assert ["board_part", newer, "project"] in amd.calls("set_property")


@pytest.mark.parametrize(
    ("chip", "message"),
    [('board_part = ""', "no chip.board_part"), ('part = "xck26-sfvc784-2LV-c"', "not xck26")],
)
def test_a_board_file_needs_its_board_part(cli, amd, folder, tmp_path, chip, message):
    board = board_file(tmp_path, f"[chip]\n{chip}")
    assert message in cli("build", "-o", folder, "--board", board).refusal


def test_names_stay_text(cli, amd, tmp_path):
    odd = 'a "b" $c [exit 7] {d \\n; é 板 🙂'
    board = board_file(tmp_path, f"[power]\nscope = '{odd}'", name=odd)
    result = cli("build", "-o", tmp_path / odd[:-2], "--board", board, "--json").json
    assert (result["board"], result["power"]["scope"]) == (odd, odd)
    board = board_file(tmp_path, f"[chip]\npart = '{odd}'")
    refusal = cli("build", "-o", tmp_path / "out", "--board", board).refusal
    assert f"does not know the part {odd[:-2]}" in refusal


@pytest.mark.parametrize("name", ["build.tcl", "work", "rtl", "cnna.bit"])
def test_it_replaces_nothing_that_it_did_not_write(cli, folder, name):
    folder.mkdir()
    (folder / name).write_text("mine")
    assert f"holds {name}" in cli("build", "-o", folder, "--scripts-only").refusal
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]


def test_other_files_in_the_folder_stay(cli, amd, tmp_path, monkeypatch):
    (tmp_path / "net.cnna").write_text("mine")
    monkeypatch.chdir(tmp_path)
    assert [cli("build", "-o", ".").status for _ in range(2)] == [0, 0]
    assert (tmp_path / "net.cnna").read_text() == "mine"


def test_an_interruption_stops_vivado_and_frees_the_folder(cli, amd, folder, monkeypatch):
    def interrupt(step):
        raise KeyboardInterrupt

    monkeypatch.setattr("cnna.cli.build._show", interrupt)
    os.mkfifo(amd.folder / "never")
    waiting = 'echo $$ >pid; echo "cnna: started"; read x <"$STUB_SCENE/never"'
    script(amd.programs / "vivado", waiting)
    assert cli("build", "-o", folder).status == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int((folder / "pid").read_text()), 0)
    assert cli("build", "-o", folder, "--scripts-only").status == 0


def test_one_build_at_a_time_in_a_folder(cli, folder):
    board = boards.load("kv260")
    with prepared(folder, board, board.defaults[16], "rtl"):
        assert "a build is running" in cli("build", "-o", folder, "--scripts-only").refusal
    assert "kv260" in (folder / "scripts" / "settings.tcl").read_text()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-o", "file"], "is a file"),
        (["-o", "file/below"], "cannot write in"),
        (["-o", "x" * 300], "cannot write in"),
        (["-o", ""], "no name"),
        (["-o", "out", "--core", "vhdl"], "invalid choice"),
        (["-o", "out", "--format", "int8"], "not a format"),
        (["-o", "out", "--set", "clock_mhz=400"], "at most 250"),
        (["-o", "out", "--board", "zed"], "no board"),
    ],
)
def test_bad_arguments(cli, tmp_path, monkeypatch, args, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert message in cli("build", "--scripts-only", *args).refusal
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_format_that_the_settings_contradict_is_refused(cli, folder):
    args = ["build", "--scripts-only", "-o", folder, "--format"]
    assert "core of 8 bits" in cli(*args, "q2.6", "--set", "word_bits=16").refusal
    assert "needs 16" in cli(*args, "q2.14", "--set", "word_bits=8").refusal
    assert not folder.exists()
