"""What users stored with format version 1 opens whole. `.cnna` files are in test_archive.py.

The overlay is from the stand-in for Vivado, so its bitstream and its figures are made up.
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from cnna.dse.folder import RESULTS
from cnna.runtime.devices.board import overlay
from tests.dse.sweeps import journal

NET = "version1.cnna"
RESUME = ("dse", NET, "--config", "space.toml", "--until", "estimate", "-o", "sweep")


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "version1", tmp_path / "stored"))


def test_board_files(cli):
    (board,) = cli("boards", "board.toml", "--json").json["boards"]
    assert (board["chip"]["dsp"], board["ports"]["burst_beats"]) == (360, 16)
    assert (board["dram"]["gbps"], board["dram"]["contiguous_mib"]) == (2.5, 96)
    assert board["power"]["fallback_rails"] == ["INT", "AUX"]
    assert [board["defaults"][bits]["out_lanes"] for bits in ("16", "8")] == [8, 16]

    (board,) = cli("boards", "like.toml", "--json").json["boards"]
    assert (board["dram"]["gbps"], board["chip"]["dsp"]) == (1.2, 220)


def test_a_configuration_gives_the_overlay_that_was_built_from_it(cli):
    now = cli("build", "--config", "config.toml", "--scripts-only", "-o", "new", "--json").json
    built = overlay.read("overlay")
    assert (now["config"]["out_lanes"], now["config"]["clock_mhz"]) == (32, 187.5)
    assert asdict(built.config) == now["config"] | {"clock_mhz": 187.498, "gating": 0}
    assert (built.board, built.instance, built.dram.contiguous_mib) == (now["board"], "cnna_0", 96)
    assert (built.chip.part, built.power.rails) == ("xczu3eg-sbva484-1-i", ("5V",))


def test_a_sweeps_winner(cli):
    best = json.loads(Path("sweep/results.json").read_text())["best"]
    now = cli("estimate", NET, "--config", "sweep/best.toml", "--json").json
    assert now["board"] == "board" and now["config"].items() >= best["config"].items()


def test_a_sweep_goes_on_in_a_later_cnna_and_loses_nothing(cli):
    sweep = Path("sweep")
    before = {name: (sweep / name).read_bytes() for name in (*RESULTS, "journal.jsonl")}
    lines = len(journal(sweep))
    first = cli(*RESUME, "--json")
    assert "uses none of them" in first.err
    assert [point["config"]["clock_mhz"] for point in first.json["points"]] == [150, 250]
    assert len(journal(sweep)) == lines + 2

    again = cli(*RESUME)
    assert "uses none of them" not in again.err and len(journal(sweep)) == lines + 2
    assert (sweep / "journal.jsonl").read_bytes().startswith(before.pop("journal.jsonl"))
    kept = {path.name: path.read_bytes() for path in sweep.glob("*.earlier-*")}
    assert kept == {name.replace(".", ".earlier-1."): data for name, data in before.items()}
    assert cli("estimate", NET, "--config", "sweep/best.earlier-1.toml").status == 0
