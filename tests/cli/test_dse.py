import csv
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import cnna
from cnna.graph import Format
from cnna.hardware.isa import CIRCUIT_KEYS
from tests.cores import CONFIGS
from tests.dse.sweeps import FEW, MANY, journal, small_network, wait_until

Q2_6 = Format(2, 6)
SMALL = {key: getattr(CONFIGS["4x8"], key) for key in CIRCUIT_KEYS}


@pytest.fixture
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return small_network(Path("<i>my net.cnna"))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_files_agree_and_the_winner_is_a_configuration(cli, net):
    done = cli("dse", net, *FEW, "-o", "out", "--json")
    result = done.json
    assert all(line.endswith(" left") for line in done.err.splitlines())  # if it was slow
    points, best = result["points"], result["best"]
    assert len(points) == 24
    assert best in points
    assert best["latency_s"] == min(point["latency_s"] for point in points if point["fits"])
    assert json.loads(Path("out/results.json").read_text())["points"] == points
    with open("out/points.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(int(row["out_lanes"]), int(row["cycles"])) for row in rows] == [
        (point["config"]["out_lanes"], point["cycles"]) for point in points
    ]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;my net.cnna on pynq-z2" in page
    assert not any(mark in page for mark in ("<i>", "<script", "src=", "href=", "url("))

    again = cli("estimate", net, "--config", "out/best.toml", "--json").json
    assert (again["config"], again["cycles"]) == (best["config"], best["cycles"])
    alone = cli("dse", net, "--until", "estimate", "--config", "out/best.toml", "-o", "out").out
    assert "cnna build --config out/best.toml" in alone
    assert json.loads(Path("out/results.json").read_text())["best"]["config"] == best["config"]


def test_the_second_cores_settings_are_shown_and_reproduced(cli, net):
    flags = "--board kv260 --until estimate --set in_lanes=32 --set out_lanes=32 --set axi_bits=128"
    flags += " --set activation_kib=1024 --set accumulator_pixels=512 --set pairing=1 -o out"
    printed = cli("dse", net, *flags.split()).out
    best = json.loads(Path("out/results.json").read_text())["best"]
    keys = ("pairing", "pumping", "weight_ports", "activation_uram")
    assert [best["config"][key] for key in keys] == [1, 1, 2, 1] and best["uram"] > 0
    for shown in (printed, Path("out/report.html").read_text(encoding="utf-8")):
        assert all(words in shown for words in ("paired, pumped, 2 ports", "URAM", "of UltraRAM"))
    with open("out/points.csv", newline="") as file:
        assert {*keys, "uram"} <= set(next(csv.reader(file)))
    again = cli("estimate", net, "--config", "out/best.toml", "--json").json
    assert (again["config"], again["cycles"]) == (best["config"], best["cycles"])
    built = cli("build", "--scripts-only", "--config", "out/best.toml", "-o", "overlay", "--json")
    assert built.json["config"] == best["config"]

    # The maps are too large for the block RAM.
    refused = cli("dse", net, *flags.split(), "--limit", "uram=0")
    assert refused.status == 1 and "nothing fits" in refused.err
    smaller = cli("dse", net, *flags.replace("1024", "64").split(), "--limit", "uram=0", "--json")
    assert (smaller.json["best"]["uram"], smaller.json["limits"]) == (0, {"uram": 0})


def test_the_winner_carries_its_board(cli, net):
    cli("dse", net, *FEW, "-o", "out")
    for command in (("estimate", net), ("build", "--scripts-only", "-o", "overlay")):
        arguments = [*command, "--config", "out/best.toml", "--json"]
        assert cli(*arguments, "--board", "pynq-z1").json["board"] == "pynq-z1"
        assert cli(*arguments).json["board"] == "pynq-z2"
    assert "xc7z020" in Path("overlay/scripts/settings.tcl").read_text()


def test_python_takes_the_board_from_the_file_too(net):
    Path("mine.toml").write_text('board = "pynq-z2"')
    for board, mhz in ((None, 125), ("ultra96v2", 250)):
        with cnna.Accelerator(board=board, config="mine.toml") as accelerator:
            accelerator.load(net)
            accelerator.predict(np.zeros((3, 12, 12)))
            assert accelerator.report.config.clock_mhz == mhz


def test_a_board_file_moves_with_the_sweep(cli, net):
    Path("project").mkdir()
    Path("project/mine.toml").write_text('like = "pynq-z2"\nchip.dsp = 100')
    cli("dse", net, *FEW, "--board", "project/mine.toml", "-o", "project/out")
    Path("project").rename("moved")
    result = cli("estimate", net, "--config", "moved/out/best.toml", "--json").json
    assert (result["board"], result["available"]["dsp"], result["fits"]) == ("mine", 100, True)


def test_a_wider_sweep_repeats_nothing(cli, net):
    cli("dse", net, *FEW, "-o", "out")
    wider = cli("dse", net, *FEW[:-1], "clock_mhz=100,125", "-o", "out")
    assert "24 of its 48 results are kept" in wider.err
    assert len(journal(Path("out"))) == len(set(journal(Path("out")))) == 48


@pytest.mark.slow
def test_a_killed_sweep_resumes_to_the_same_result(cli, net):
    arguments = ["dse", str(net), *MANY, "--jobs", "1", "-o"]
    env = os.environ | {"PYTHONPATH": str(Path(cnna.__file__).parent.parent)}
    with subprocess.Popen([sys.executable, "-m", "cnna", *arguments, "cut"], env=env) as process:
        wait_until(lambda: journal(Path("cut")))
        process.kill()
    assert not Path("cut/results.json").exists()
    with open("cut/journal.jsonl", "a") as file:
        file.write('\n["0.1", "estim')
    assert "results are kept" in cli(*arguments, "cut").err
    assert cli(*arguments, "whole").status == 0
    assert sorted(journal(Path("cut"))) == sorted(journal(Path("whole")))
    for name in ("results.json", "points.csv", "report.html", "best.toml"):
        assert contents("cut")[name] == contents("whole")[name]


def test_networks_share_a_design_and_formats_are_rivals(cli, net):
    narrow = small_network(Path("narrow.cnna"), Q2_6)
    other = small_network(Path("other.cnna"), Q2_6, channels=8)
    both = cli("dse", net, narrow, other, *FEW, "-o", "out", "--json").json
    assert both["networks"] == {"16": [net.name, other.name], "8": [narrow.name, other.name]}
    assert {p["config"]["word_bits"] for p in both["points"] if p["pareto"]} == {8, 16}

    best = cli("dse", net, other, *FEW, "-o", "mixed", "--json").json["best"]
    each = [cli("estimate", n, "--config", "mixed/best.toml", "--json").json for n in (net, other)]
    assert (best["config"]["word_bits"], best["cycles"]) == (16, sum(e["cycles"] for e in each))


@pytest.mark.slow
def test_a_narrow_network_is_exact_on_a_wide_core(net):
    narrow = cnna.load(small_network(Path("narrow.cnna"), Q2_6))
    x = np.random.default_rng(0).uniform(-2, 2, (2, 3, 12, 12))
    with cnna.Accelerator(backend="rtl", overrides=SMALL) as accelerator:
        accelerator.load(narrow)
        np.testing.assert_array_equal(accelerator.predict(x), narrow.predict(x))
        assert accelerator.report.config.word_bits == 16


@pytest.mark.parametrize(
    ("limit", "lack"),
    [("dsp=30", "4x8 at 16 bits.* lacks 12 DSP"), ("latency_ms=0.01", "too slow")],
)
def test_when_nothing_fits_the_nearest_point_is_named(cli, net, limit, lack):
    cli("dse", net, *FEW, "-o", "out")
    done = cli("dse", net, *FEW, "--limit", limit, "-o", "out")
    assert done.status == 1
    assert re.search(f"nothing fits. The nearest point is .*{lack}", done.err)
    assert not Path("out/best.toml").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set in_lanes=3,4", "in_lanes=3 is impossible"),
        ("--set in_lanes=16..4", "is empty"),
        ("--set in_lanes=4...8", "is not a range"),
        ("--set in_lanes=4-8", "Give a whole number"),
        ("--set out_lanes=8..32:0", "is empty"),
        ("--set out_lanes=8,999", "out_lanes=999 is impossible"),
        ("--set activation_kib=1,024", "a comma makes a list"),
        ("--set clock_mhz=100..150", "allows at most 125"),
        ("--set clock_mhz=1..125:1e-9", "more than 100,000 values"),
        ("--set clock_mhz=1..125:0.01", "past the limit of 100,000"),
        ("--set in_lanes=16 --set out_lanes=8", "no core has these settings together"),
        ("--set in_lanes=4 --set in_lanes=8", "given twice"),
        ("--set dram_gbps=1,2", "takes one value"),
        ("--set word_bits=8", "is in q2.14"),
        ("--set pumping=0,2", "Give 1 to turn it on"),
        ("--set weight_ports=1,2", "no port to spare"),
        ("--set activation_uram=0,1", "has no UltraRAM"),
        ("--set plain=0,1", "Give 1 to turn it on"),
        ("--set lanes=8", "Did you mean in_lanes"),
        ("--limit dsps=8", "Did you mean dsp"),
        ("--limit latency_ms=5ms", "no unit"),
        ("--objective speed", "The choices are latency"),
        ("--finalists 0", "above 0"),
        ("--jobs 0", "Use 1 or more"),
        ("--config absent.toml", "cannot read absent.toml"),
    ],
)
def test_bad_input_writes_nothing(cli, net, flags, message):
    assert message in cli("dse", net, "--board", "pynq-z2", "-o", "out", *flags.split()).refusal
    assert not Path("out").exists()


def test_a_folder_that_is_not_this_sweeps_is_left_alone(cli, net):
    cli("dse", net, *FEW, "-o", "out")
    before = contents("out")
    other = small_network(Path("other.cnna"), channels=8)
    for arguments in ([other, *FEW], [net, other, *FEW], [net, *FEW, "--board", "pynq-z1"]):
        assert "holds a different sweep" in cli("dse", *arguments, "-o", "out").refusal
    with FileLock("out/.cnna.lock"):
        assert "a sweep is running in out" in cli("dse", net, *FEW, "-o", "out").refusal
    assert contents("out") | {".cnna.lock": b""} == before | {".cnna.lock": b""}

    Path("out/sweep.json").write_text('{"format_version": 2}')
    assert "newer cnna" in cli("dse", net, *FEW, "-o", "out").refusal
    Path("best.toml").write_text("mine")
    assert "holds best.toml" in cli("dse", net, *FEW, "-o", ".").refusal
    assert "is a file" in cli("dse", net, *FEW, "-o", "best.toml").refusal


def test_a_missing_tool_is_named_before_the_work(cli, net, monkeypatch):
    monkeypatch.setenv("SYSTEMC_HOME", "nowhere")
    assert "SystemC" in cli("dse", net, "-o", "out").refusal
    assert not Path("out").exists()


def test_a_scheduler_that_is_not_there(cli, net, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("cnna.workers.team._CONNECT_S", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*closed.getsockname())
        assert "cannot reach" in cli("dse", net, *FEW, "-o", "out", "--scheduler", address).refusal


@pytest.mark.slow
def test_the_whole_funnel(cli, net):
    """On a circuit that other tests build too, at several clocks."""
    lines = "".join(f"{key} = {value}\n" for key, value in SMALL.items())
    Path("sweep.toml").write_text(f'{lines}clock_mhz = "150..250:50"\n')
    Path("tiny.toml").write_text(f'like = "ultra96v2"\n[defaults.16]\n{lines}clock_mhz = 150\n')
    arguments = ["dse", net, "--board", "tiny.toml", "--config", "sweep.toml", "-o", "out"]
    result = cli(*arguments, "--finalists", 1, "--jobs", 1, "--json").json
    default, _, best = result["points"]
    assert [point["source"] for point in result["points"]] == ["rtl", "estimate", "rtl"]
    assert (best, default["default"]) == (result["best"], True)
    assert (best["fits"], best["resources_source"], best["error"]) == (True, "yosys", None)
    assert best["cosim_values"] > 100
    for level in ("estimate", "csim"):
        assert best["cycles_by_source"][level] == pytest.approx(best["cycles"], rel=0.1)
    estimated = best["estimated_resources"]
    assert (estimated["dsp"], estimated["bram36"]) == (best["dsp"], best["bram36"])
    assert estimated["lut"] == pytest.approx(best["lut"], rel=0.15)

    np.save("x.npy", np.zeros((1, 3, 12, 12), np.float32))
    run = cli("run", net, "x.npy", "--backend", "rtl", "--config", "out/best.toml", "--json").json
    assert run["cycles"] == best["cycles"]
    done = len(journal(Path("out")))
    assert "less than the default" in cli(*arguments, "--finalists", 1).out
    assert len(journal(Path("out"))) == done
