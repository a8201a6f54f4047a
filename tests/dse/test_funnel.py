"""The funnel's choices, with a made-up world in place of the simulators and Yosys."""

from collections import defaultdict

import pytest

from cnna.costs.resources import estimate_resources
from cnna.dse.funnel import MARGIN, Funnel
from cnna.dse.measurements import Agreement, Failure, Timing, Usage
from cnna.dse.plan import Plan
from cnna.dse.points import Judge
from cnna.dse.report import page
from cnna.dse.space import make_points
from cnna.dse.summary import summarize
from cnna.dse.workload import load_nets
from cnna.hardware import boards
from cnna.workers.edition import Edition

BOARD = boards.load("pynq-z2")


def answer(job):
    config = job.config
    if job.step == "yosys":
        return Usage(estimate_resources(config).total)
    if job.step == "cosim":
        return Agreement(10)
    cycles = 10**9 // config.multipliers + 10**7 // config.activation_kib
    return Timing(cycles + 10**7 // config.axi_bits, 1)


@pytest.fixture
def explore(net):
    def run(world=answer, **plan):
        asked = defaultdict(list)

        def measure(heading, seconds):
            for job in seconds:
                asked[job.step].append(job.config)
            return {job.key: world(job) for job in seconds}

        judge, workloads = Judge(BOARD.chip, Plan(**plan)), {16: load_nets([str(net)])}
        points = make_points(BOARD, judge.plan, [16])
        Funnel(points, workloads, judge, measure).run()
        summary = summarize(points, workloads, BOARD, judge, Edition("0.1", "0.2"))
        html = page.render(summary)
        assert html.count("<svg") == 1 + bool(summary.best)
        return summary.as_dict() | {"page": html}, asked

    return run


def lanes(point):
    return point["config"]["in_lanes"], point["config"]["out_lanes"]


def test_each_level_takes_far_fewer_points(explore):
    summary, asked = explore()
    best, points = summary["best"], summary["points"]
    fitting = [point for point in points if point["fits"]]
    assert len(asked["estimate"]) == len(points) > 20 * len(asked["csim"])
    assert len(asked["csim"]) > 5
    assert len(asked["rtl"]) == len(asked["cosim"]) == len(asked["yosys"]) <= 3
    assert BOARD.defaults[16] in asked["rtl"]
    assert (best["source"], best["resources_source"], best["pareto"]) == ("rtl", "yosys", True)
    assert best["latency_s"] == min(point["latency_s"] for point in fitting)
    for point in points:
        if point["pareto"]:
            assert point["source"] != "estimate"
            rivals = [p["latency_s"] for p in fitting if p["share"] <= point["share"]]
            assert point["latency_s"] <= min(rivals) * (1 + MARGIN)


def test_the_least_of_a_resource_within_a_latency(explore):
    summary, _ = explore(objective="dsp", limits={"latency_ms": 100})
    in_time = [point["dsp"] for point in summary["points"] if point["latency_s"] <= 0.1]
    assert summary["best"]["dsp"] == min(in_time) < max(in_time)


def test_a_default_past_a_limit_is_measured_but_cannot_win(explore):
    summary, _ = explore(limits={"dsp": 100})
    (default,) = (point for point in summary["points"] if point["default"])
    assert (default["source"], default["lacking"]) == ("rtl", {"dsp": 56})
    assert summary["best"]["dsp"] <= 100


@pytest.mark.parametrize("step", ["estimate", "csim", "rtl", "cosim", "yosys"])
def test_a_point_that_fails_gives_way(explore, step):
    winner = lanes(explore()[0]["best"])

    def world(job):
        broken = (job.step, job.config.in_lanes, job.config.out_lanes) == (step, *winner)
        return Failure("<b>oh</b>") if broken else answer(job)

    summary, _ = explore(world)
    assert lanes(summary["best"]) != winner
    assert summary["best"]["source"] == "rtl"
    assert {p["error"] for p in summary["points"]} == {None, f"{step}: <b>oh</b>"}
    assert f"{step}: &lt;b&gt;oh" in summary["page"] and "<b>" not in summary["page"]


def test_yosys_has_the_last_word_on_what_fits(explore):
    def world(job):
        swollen = job.step == "yosys" and job.config.multipliers >= 192
        return Usage(answer(job).resources | {"lut": 50_000}) if swollen else answer(job)

    values = {"in_lanes": (8,), "axi_bits": (64,), "clock_mhz": (125,)}
    summary, _ = explore(world, values=values, plain=True)
    assert any(p["source"] == "rtl" and p["lacking"] == {"lut": 4800} for p in summary["points"])
    assert lanes(summary["best"]) == (8, 16)


def test_when_all_fails_the_reason_is_given(explore):
    summary, asked = explore(lambda job: Failure("no") if job.step == "rtl" else answer(job))
    assert summary["best"] is None
    assert summary["failure"].endswith("failed in rtl: no")
    assert len(asked["rtl"]) <= 7
