"""What users stored with the second release opens whole. make_samples.py wrote these files.

Its training folder is in test_trained.py.
"""

import csv
import json
import shutil
import zipfile
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pytest

import cnna
from cnna.dse.folder import RESULTS
from cnna.faults import report
from cnna.flows.overlay import Manifest
from cnna.hardware import toml_files
from cnna.hardware.config import Config
from cnna.hardware.settings import resolve
from cnna.network.detector import FAMILIES
from cnna.ops import KINDS, Host, host
from cnna.runtime.devices.board import overlay
from tests.stored.make_samples import CAMPAIGN, RELEASE, SWEEP, power_log

NETWORKS = sorted(path.stem for path in RELEASE.glob("networks/*.cnna"))


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Goes to one folder of a copy."""
    copy = shutil.copytree(RELEASE, tmp_path / "stored")
    return lambda part: monkeypatch.chdir(copy / part)


def read_json(path):
    return json.loads(Path(path).read_text())


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


def assert_holds(now, then):
    """All that was there is there still. A later release may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_gives_its_answers(cli, enter, name):
    enter("networks")
    given = next(Path().glob(f"{name}.inputs.npz"), "picture.png")
    found = cli("run", f"{name}.cnna", given, "-o", "now.npz", "--json").json
    # The host works in float, which another processor may round otherwise.
    in_float = any(isinstance(layer, Host) for layer in cnna.load(f"{name}.cnna").graph.layers)
    tolerance = 1e-5 if in_float else 0
    with np.load("now.npz") as now, np.load(f"{name}.answers.npz") as then:
        assert now.files == then.files
        for output in then:
            np.testing.assert_allclose(now[output], then[output], tolerance, tolerance)
    if name in FAMILIES:
        boxes = read_json(f"{name}.boxes.json")
        for now, then in zip(found["detections"][0][: len(boxes)], boxes, strict=True):
            assert now["label"] == then["label"]
            assert now["box"] == pytest.approx(then["box"], abs=0.01)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_keeps_its_description_and_compiles(cli, name):
    path = RELEASE / "networks" / f"{name}.cnna"
    stored, info = manifest_of(path), cli("info", path, "--json").json
    assert_holds(info, {k: stored[k] for k in ("format", "preprocessing", "labels", "provenance")})
    assert info["detector"] == stored.get("detector", {}).get("kind")
    for now, then in zip(info["layers"], stored["layers"], strict=True):
        assert now["name"] == then["name"]
        assert then.get("weight_bits") in (None, now["weight_bits"])
    assert cli("estimate", path, "--json").json["cycles"] > 0


def test_the_networks_have_everything_that_a_file_can_hold():
    """A new operator or detector needs a sample, in the folder of the release that brings it."""
    stored = list(map(manifest_of, RELEASE.parent.glob("*/networks/*.cnna")))
    layers = [layer for each in stored for layer in each["layers"]]
    assert {layer["kind"] for layer in layers} == set(KINDS)
    assert {layer["op"] for layer in layers if layer["kind"] == "host"} == set(host.OPS)
    assert {each["detector"]["kind"] for each in stored if "detector" in each} == set(FAMILIES)
    units = {each["detector"]["units"] for each in stored if "detector" in each}
    assert units == {unit for family in FAMILIES.values() for unit in family.units}
    rescales = [layer["rescale"] for layer in layers if "rescale" in layer]
    assert {"zero_points", "multiplies"} <= {key for each in rescales for key in each}
    assert {each["lookup"]["gated"] for each in rescales if "lookup" in each} == {False, True}
    assert {4, 8} <= {layer.get("weight_bits") for layer in layers}
    assert any("format" in tensor for each in stored for tensor in each["tensors"].values())


@pytest.mark.parametrize("name", ["board", "measured"])
def test_a_board_file_means_the_same_cores(cli, enter, name):
    enter("settings")
    (board,) = cli("boards", f"{name}.toml", "--json").json["boards"]
    assert_holds(board, read_json(f"{name}.json"))


@pytest.mark.parametrize("name", ["every_key", "from_default"])
def test_a_configuration_means_the_same_core(enter, name):
    enter("settings")
    assert_holds(asdict(resolve(None, config=f"{name}.toml")), read_json(f"{name}.json"))


def test_every_setting_is_in_a_stored_configuration():
    files = RELEASE.parent.glob("*/settings/every_key.toml")
    stored = {key for path in files for key in toml_files.read(path)}
    assert stored - {"board"} == {field.name for field in fields(Config)}


@pytest.mark.parametrize("core", ["rtl", "hls"])
def test_an_overlay_is_read_whole_and_its_folder_takes_another_build(cli, enter, core):
    enter("overlays")
    stored, built = read_json(f"{core}/cnna.json"), asdict(overlay.read(core))
    keys = ("board", "instance", "chip", "dram", "power", "config")
    assert_holds(built, {key: stored[key] for key in keys})
    assert (built["mmcm"] is not None) == (core == "rtl")
    assert (built["mmcm"] or {}).items() <= (stored.get("mmcm") or {}).items()
    assert Manifest.read(Path(core, "cnna.json")).core == core
    assert "that of an earlier build" in cli("build", "--scripts-only", "-o", core).err


def test_a_sweep_goes_on_and_loses_nothing(cli, enter):
    enter("sweeps")
    sweep = Path("sweep")
    stored, before = read_json(sweep / "results.json"), [(sweep / n).read_bytes() for n in RESULTS]
    best = asdict(resolve(None, config=sweep / "best.toml"))
    assert_holds(best, stored["best"]["config"])
    journal = (sweep / "journal.jsonl").read_bytes()

    now = cli(*SWEEP, "--json").json
    assert {point["config"]["pumping"] for point in now["points"]} == {0, 1}
    assert set(before) <= {path.read_bytes() for path in sweep.iterdir()}
    assert (sweep / "journal.jsonl").read_bytes().startswith(journal)


@pytest.mark.slow
def test_a_campaign_goes_on_and_loses_nothing(cli, enter):
    enter("campaigns")
    stored = read_json("faults/results.json")
    before = {Path("faults", name).read_bytes() for name in report.RESULTS}
    now = cli(*CAMPAIGN, "--json").json
    assert_holds(now, {key: stored[key] for key in ("config", "seed", "injections")})
    assert before <= {path.read_bytes() for path in Path("faults").iterdir()}


def test_a_power_log_keeps_its_columns(enter):
    """cnna never reads one, but users' scripts do."""
    enter("power")
    power_log("now.csv")
    now, then = (
        list(csv.DictReader(Path(name).read_text().splitlines())) for name in ("now.csv", "log.csv")
    )
    assert [column for column in now[0] if column in then[0]] == list(then[0])
    assert (now[-1]["phase"], now[-1]["source"]) == (then[-1]["phase"], then[-1]["source"])
    for column in ("power_w", "rail_INT_w", "rail_AUX_w"):
        assert {row[column] for row in now} == {row[column] for row in then}
