"""`cnna faults`, as a user gives it."""

import csv
import json
import signal
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from cnna.faults import campaign
from cnna.faults.outcomes import OUTCOMES
from tests.builder import Builder
from tests.dse.sweeps import journal, wait_until
from tests.faults.subjects import flags, network


@pytest.fixture
def given(tmp_path):
    net, x = network()
    net.save(tmp_path / "<my> net.cnna")
    np.save(tmp_path / "x.npy", x)
    return ["faults", tmp_path / "<my> net.cnna", tmp_path / "x.npy", *flags("none")]


def rows(folder):
    with open(folder / "injections.csv", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_a_campaign_and_its_files(cli, given, tmp_path):
    folder = tmp_path / "out"
    result = cli(*given, "--injections", 120, "-o", folder, "--json").json
    assert (result["source"], result["injections"], result["samples"]) == ("rtl", 120, 3)
    assert sum(result[outcome] for outcome in OUTCOMES) == 120
    assert result["masked"] > result["silent"] > result["top_answer_changed"]
    for key in ("bits", "injections", "top_answer_changed", *OUTCOMES):
        assert sum(unit[key] for unit in result["units"].values()) == result[key]
    low, high = result["intervals"]["silent"]
    assert low < result["silent"] / 120 < high
    assert json.loads((folder / "results.json").read_text()) == result
    assert sum(row["outcome"] == "silent" for row in rows(folder)) == result["silent"]
    assert "accumulators" in "".join(ElementTree.parse(folder / "units.svg").getroot().itertext())
    assert "&lt;my&gt; net.cnna" in (folder / "report.html").read_text()

    again = cli(*given, "--injections", 120, "-o", folder)
    assert "120 of the 120 injections are kept" in again.err
    assert f"Of 120 flipped bits, {result['silent']} changed" in again.out
    for change, cause in (("--seed=1", "seed"), ("--samples=1", "input")):
        assert f"another {cause}" in cli(*given, change, "-o", folder).refusal
    assert "another protection" in cli(*given, "--set=protection=full", "-o", folder).refusal

    cli(*given, "--injections", 20, "--seed", 1, "-o", tmp_path / "other")
    assert rows(tmp_path / "other") != rows(folder)[:20]


@pytest.mark.slow
def test_an_interrupted_campaign_ends_as_one_that_never_stopped(cli, given, tmp_path):
    start = "from cnna import cli; import cnna.faults.campaign as c; c._MOST_INJECTIONS = 30"
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    arguments = map(str, [*given, "--injections", 150, "--jobs", 1, "-o", broken])
    with subprocess.Popen(
        [sys.executable, "-c", f"{start}; exit(cli.main())", *arguments]
    ) as process:
        wait_until(lambda: len(journal(broken)) > 1)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 130
    assert not (broken / "results.json").exists()
    resumed = cli(*given, "--injections", 150, "-o", broken)
    assert "injections are kept from before" in resumed.err
    cli(*given, "--injections", 150, "--jobs", 2, "-o", whole)
    assert rows(broken) == rows(whole)


@pytest.mark.slow
def test_a_cluster_gives_the_local_outcomes(cli, given, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(campaign, "_MOST_INJECTIONS", 20)
    cli(*given, "--injections", 40, "-o", tmp_path / "local")
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, processes=False, **loopback) as cluster:
        where = ["--scheduler", cluster.scheduler_address, "-o", tmp_path / "remote"]
        assert cli(*given, "--injections", 40, *where).status == 0
    assert rows(tmp_path / "remote") == rows(tmp_path / "local")


@pytest.mark.slow
def test_the_results_of_another_edition_are_kept_and_not_used(cli, given, tmp_path):
    folder = tmp_path / "out"
    cli(*given, "--injections", 10, "-o", folder)
    edition = json.loads((folder / "campaign.json").read_text())["cnna"]
    for name in ("campaign.json", "journal.jsonl", "results.json"):
        (folder / name).write_text((folder / name).read_text().replace(edition, "0.0.1"))
    again = cli(*given, "--injections", 10, "-o", folder)
    assert (again.status, "kept from before" in again.err) == (0, False)
    assert json.loads((folder / "results.earlier-1.json").read_text())["cnna"] == "0.0.1"


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--injections=0", "Use 1 to 1,000,000"),
        ("--injections=1000001", "Use 1 to 1,000,000"),
        ("--seed=-1", "Use 0 to"),
        ("--samples=0", "nothing to run"),
        ("--jobs=0", "would run nothing"),
        ("--set=protection=ecc", "none, parity, full"),
    ],
)
def test_bad_flags(cli, given, tmp_path, flag, message):
    assert message in cli(*given, flag, "-o", tmp_path / "out").refusal
    assert not (tmp_path / "out").exists()


def test_nothing_of_the_users_is_replaced(cli, given, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "holds report.html" in cli(*given, "-o", tmp_path).refusal
    assert "is a file" in cli(*given, "-o", tmp_path / "report.html").refusal
    (tmp_path / "campaign.json").write_text('{"format_version": 2}')
    assert "newer cnna" in cli(*given, "-o", tmp_path).refusal
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_network_with_nothing_for_the_core(cli, given, tmp_path):
    b = Builder(0, (4, 6, 6))
    b.finish(b.host("tanh", [b.input]))[0].save(given[1])
    assert "no RTL to run" in cli(*given, "-o", tmp_path / "out").refusal
