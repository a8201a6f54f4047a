"""How a sweep trades on-chip memory against lanes."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from cnna.costs.resources import estimate_resources
from cnna.dse.memory import useful_taps
from cnna.dse.plan import Plan
from cnna.dse.points import Judge
from cnna.dse.space import make_points
from cnna.graph import Format, Window
from cnna.hardware import boards
from tests.builder import Builder, same
from tests.dse.sweeps import journal

BOARD = boards.load("ultra96v2")
ONE_ARRAY = {"in_lanes": (16,), "out_lanes": (32,), "pumping": (1,), "pairing": (0,)}
ONE_ARRAY |= {"accumulator_pixels": (1024,), "axi_bits": (128,)}
# Two arrays, whose memory and taps are left to the sweep.
FLAGS = [
    *("--until", "estimate", "--set", "in_lanes=16", "--set", "out_lanes=16,32"),
    *("--set", "pumping=0", "--set", "axi_bits=128", "--set", "accumulator_pixels=512"),
    *("--set", "dram_gbps=1", "--jobs", "1"),
]


def mobile_blocks(kernel=3):
    b = Builder(0, (32, 56, 56), Format(2, 6), samples=1)
    x = b.input
    for _ in range(3):
        wide = b.depthwise(b.conv(x, 192, Window(), relu=True), same(kernel), relu=True)
        x = b.conv(wide, 32, Window(), residual=x)
    return b.finish(x)[0]


@pytest.fixture
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mobile_blocks().save("mobile.cnna")
    return "mobile.cnna"


def candidates(values, taps=1, **plan):
    points = make_points(BOARD, Plan(values, **plan), [8], taps)
    return Judge(BOARD.chip, Plan(values, **plan)).viable(points)


def test_more_memory_is_faster_with_a_scratchpad_and_hardly_without(cli, net):
    flags = [*FLAGS, "--set", "activation_kib=32,128,512", "-o", "out", "--json"]
    points = [p for p in cli("dse", net, *flags).json["points"] if p["in_ranges"]]
    without, fused = (
        [p["cycles"] for p in points if (p["config"]["out_lanes"], p["config"]["fusion"]) == key]
        for key in ((32, 0), (32, 1))
    )
    assert without[2] > 0.9 * without[0]
    assert fused[2] < 0.9 * fused[1] < 0.81 * fused[0] and fused[2] < 0.5 * without[2]


def test_the_scarce_resource_decides_between_memory_and_lanes(cli, net):
    def best(*limits):
        return cli("dse", net, *FLAGS, *limits, "-o", "out", "--json").json["best"]

    free, few_dsps, little_ram = best(), best("--limit", "dsp=250"), best("--limit", "bram36=60")
    assert (free["config"]["fusion"], free["config"]["depthwise_taps"]) == (1, 3)
    assert few_dsps["dsp"] <= 250 and little_ram["bram36"] <= 60
    assert free["cycles"] < few_dsps["cycles"] < little_ram["cycles"]
    lanes, kib = (
        [point["config"][key] for point in (free, few_dsps, little_ram)]
        for key in ("out_lanes", "activation_kib")
    )
    assert lanes == [32, 16, 16] and kib[1] > kib[0] > kib[2]

    # The wider array fits too, but its accumulators take the scratchpad's block RAM.
    points = json.loads(Path("out/results.json").read_text())["points"]
    wide = [p["config"] for p in points if p["fits"] and p["config"]["out_lanes"] == 32]
    assert 0 < max(core["activation_kib"] for core in wide) < kib[2]


def test_the_reports_show_memory_beside_lanes_and_the_winner_keeps_its_settings(cli, net):
    printed = cli("dse", net, *FLAGS, "-o", "out").out
    for shown in (printed, Path("out/report.html").read_text(encoding="utf-8")):
        assert all(
            it in shown for it in ("Memory against lanes", "to 128 KiB", "scratchpad, 3 taps")
        )
    best = json.loads(Path("out/results.json").read_text())["best"]
    again = cli("estimate", net, "--config", "out/best.toml", "--json").json
    assert (again["config"], again["cycles"]) == (best["config"], best["cycles"])


def test_a_folder_that_was_begun_without_fusion_goes_on_without(cli, net):
    flags = [*FLAGS, "--set", "activation_kib=128", "-o", "out", "--json"]
    cli("dse", net, *flags, "--set=fusion=0", "--set=depthwise_taps=1", "--set=pixel_reader=0")
    manifest, measured = Path("out/sweep.json"), journal(Path("out"))
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"core": 2}))

    resumed = cli("dse", net, *flags)
    assert "keeps fusion=0" in resumed.err and journal(Path("out")) == measured
    assert resumed.json["best"]["config"].items() >= {"fusion": 0, "depthwise_taps": 1}.items()
    widened = cli("dse", net, *flags, "--set", "fusion=0,1").json["best"]
    assert widened["config"]["fusion"] and widened["cycles"] < resumed.json["best"]["cycles"]


@pytest.mark.parametrize("blocks", [100, 150, 216])
def test_a_scratchpad_takes_what_the_array_leaves(blocks):
    points = candidates(ONE_ARRAY, limits={"bram36": blocks})
    largest = max((p.config for p in points if p.config.fusion), key=lambda c: c.activation_kib)
    larger = estimate_resources(replace(largest, activation_kib=largest.activation_kib * 3 // 2))
    assert larger.total["bram36"] > blocks


def test_a_point_drops_the_taps_and_the_scratchpad_that_do_not_fit():
    values = ONE_ARRAY | {"activation_kib": (128,), "fusion": (0,)}
    (tapped,), (untapped,) = (candidates(values, taps) for taps in (5, 1))
    assert (tapped.config.depthwise_taps, untapped.config.depthwise_taps) == (5, 1)
    limits = {"lut": untapped.resources["lut"]}
    assert [point.config for point in candidates(values, 5, limits=limits)] == [untapped.config]
    assert untapped.config in [point.config for point in candidates(ONE_ARRAY, 5, limits=limits)]


def test_a_point_has_the_pixel_reader_unless_it_does_not_fit_or_logic_is_to_be_saved():
    values = ONE_ARRAY | {"activation_kib": (128,), "fusion": (0,)}
    (reading,), (least,) = candidates(values), candidates(values, objective="lut")
    assert (reading.config.pixel_reader, least.config.pixel_reader) == (1, 0)
    limits = {"lut": least.resources["lut"]}
    assert [point.config for point in candidates(values, limits=limits)] == [least.config]
    assert not candidates(values | {"pixel_reader": (1,)}, limits=limits)


def test_taps_are_tried_as_far_as_the_networks_use_them():
    b = Builder(0, (8, 16, 16), Format(2, 6), samples=1)
    dense = b.finish(b.conv(b.input, 8, same(7)))[0].graph
    three, five = (mobile_blocks(kernel).graph for kernel in (3, 5))
    found = [useful_taps(graphs, BOARD.plain[8]) for graphs in ([dense], [three], [five, three])]
    assert found == [1, 3, 5]
    both = candidates(ONE_ARRAY, 3, objective="lut")
    assert {point.config.depthwise_taps for point in both if not point.default} == {1, 3}


def test_a_plain_sweep_has_neither_unless_it_is_given_them():
    def tried(values):
        points = candidates(ONE_ARRAY | values, 5, plain=True)
        return {(point.config.fusion, point.config.depthwise_taps) for point in points}

    assert tried({}) == {(0, 1)}
    assert tried({"fusion": (1,), "depthwise_taps": (2,)}) == {(1, 2)}
