"""The manual's examples run, and do what their pages say."""

import csv
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cnna
from cnna import cli
from tests.manual import exemptions, stand_ins
from tests.manual.pages import PAGES, ROOT, blocks
from tests.manual.reader import PROGRAMS, Reader

WITH_EXAMPLES = [page for page in PAGES if blocks(page)]
USERS_PATH = os.environ["PATH"]


def read_json(path):
    return json.loads(Path(path).read_text())


def assert_a_cat_is_named(printed, label):
    assert re.search(rf"score +cat\.jpg\n *[\d.]+ +{label}\n", printed)


def assert_power_is_logged():
    with open("power.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {(row["source"], row["power_w"]) for row in rows if row["power_w"]} == {("board", "4")}
    assert Path("power.png").exists()


def assert_the_winner_is_built():
    built, best = read_json("overlay/cnna.json"), read_json("sweep/results.json")["best"]
    assert built["config"] == best["config"] | {"clock_mhz": built["timed_clock_mhz"]}


def assert_boxes_are_drawn():
    plain = np.asarray(Image.open("photo.jpg"), float)
    for drawn in ("drawn/photo.jpg", "boxes.jpg"):
        assert np.abs(np.asarray(Image.open(drawn)) - plain).mean() > 10


def tutorial(printed, variables):
    assert "Source: estimate" in printed and "passed at" in printed and "Source: board" in printed
    with cnna.Accelerator(backend="ref") as on_a_pc:
        on_a_pc.load("yolo.cnna")
        found = on_a_pc.detect("photo.jpg")
    on_the_board = re.findall(r"^(\w+) ([\d.]+) \(", printed, re.MULTILINE)
    assert found and [label for label, _ in on_the_board] == [it.label for it in found]
    assert [float(score) for _, score in on_the_board] == pytest.approx([it.score for it in found])
    assert_boxes_are_drawn()


def export(printed, variables):
    assert "agrees with onnxruntime" in printed and "agrees with Keras" in printed
    in_float = variables["model"](variables["x_test"])
    for answers in (np.load("answers.npy"), variables["flat"], variables["y"]):
        np.testing.assert_allclose(answers, in_float, atol=1e-3)


def faults(printed, variables):
    assert "Of 20 flipped bits" in printed and Path("faults/report.html").exists()
    assert read_json("overlay/cnna.json")["config"]["protection"] == "full"


def classify(printed, variables):
    assert_a_cat_is_named(printed, "cat")
    assert "It is a cat" in printed and re.search(r"[Tt]op-1\D+100", printed)
    assert cnna.load("vgg16.cnna").preprocessing.channels == "bgr"


def detect(printed, variables):
    assert printed.count("mAP") >= 2 and variables["found"]
    assert_boxes_are_drawn()


def segment(printed, variables):
    assert "Mean IoU" in printed and variables["mask"].classes.shape == (8, 8)
    assert Path("drawn/photo.jpg").exists() and Path("mask.jpg").exists()


def eight_bits(printed, variables):
    assert len(re.findall(r"[Tt]op-1\D+100", printed)) == 2 and "net8.cnna: q2.6" in printed
    assert read_json("overlay/cnna.json")["config"]["word_bits"] == 8


def quantized_models(printed, variables):
    assert cnna.load("net.cnna").provenance["quantized_already"]


def train(printed, variables):
    assert "100.00%  the exported file, at q2.6" in printed and Path("net.curves.png").exists()
    assert cnna.load("pets.cnna").labels == ("cat", "dog")
    x = variables["x_test"]
    np.testing.assert_array_equal(cnna.load("net.cnna").predict(x), variables["model"](x))


def simulate(printed, variables):
    assert re.findall(r"Source: (\w+)", printed) == ["estimate", "csim", "rtl", "csim"]


def explore(printed, variables):
    assert "Source: estimate; 8x16" in printed and Path("sweep/report.html").exists()
    assert "Yosys" in printed and "It fits" in printed
    assert_the_winner_is_built()
    smallest = read_json("small/results.json")["best"]["config"]
    assert (smallest["in_lanes"], smallest["out_lanes"], smallest["clock_mhz"]) == (4, 8, 100)


def build(printed, variables):
    for folder, board in (("overlay", "ultra96v2"), ("portable", "pynq-z2")):
        assert read_json(f"{folder}/cnna.json")["board"] == board
        assert Path(folder, "cnna.bit").exists() and Path(folder, "cnna.hwh").exists()


def board(printed, variables):
    assert "passed at" in printed and Path("measured.toml").exists()
    clocks = [round(float(mhz)) for mhz in re.findall(r"which at ([\d.]+) MHz", printed)]
    assert clocks == [250, 200]
    assert len(list(Path().glob("*.ipynb"))) == 4


def streams(printed, variables):
    crops = re.findall(r"^class \d [012]$", printed, re.MULTILINE)
    assert len(re.findall(r"^[012]$", printed, re.MULTILINE)) == 5 and crops


def power(printed, variables):
    assert "4.000 W" in printed
    assert_power_is_logged()


def settings(printed, variables):
    assert "16x16 multipliers of 16 bits, paired and pumped; DRAM of 1.2 GB/s" in printed


def hls(printed, variables):
    assert "Source: csim; 8x32" in printed


def verification(printed, variables):
    assert "agree bit for bit: 1 sample " in printed


CHECKS = {
    "docs/tutorial.md": tutorial,
    "docs/guides/export.md": export,
    "docs/guides/classify.md": classify,
    "docs/guides/detect.md": detect,
    "docs/guides/segment.md": segment,
    "docs/guides/eight-bits.md": eight_bits,
    "docs/guides/quantized-models.md": quantized_models,
    "docs/guides/train.md": train,
    "docs/guides/simulate.md": simulate,
    "docs/guides/explore.md": explore,
    "docs/guides/build.md": build,
    "docs/guides/board.md": board,
    "docs/guides/streams.md": streams,
    "docs/guides/power.md": power,
    "docs/guides/faults.md": faults,
    "docs/reference/settings.md": settings,
    "docs/internals/hls.md": hls,
    "docs/internals/verification.md": verification,
}


@pytest.fixture(scope="module")
def belongings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("belongings")
    shutil.copytree(ROOT / "models/demo", folder / "models/demo")
    return folder, stand_ins.make(folder)


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_a_reader_can_follow(page, belongings, amd, tmp_path, monkeypatch):
    assert not exemptions.stale(), "a changed command might download, or run for hours"
    folder, variables = belongings
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "reader"))
    monkeypatch.setenv("PATH", os.pathsep.join([str(amd.programs), USERS_PATH]))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    reader = Reader(variables)
    for block in blocks(page):
        reader.follow(block)
    if page in CHECKS:
        CHECKS[page](reader.printed, reader.variables)


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_every_example_parses_and_is_run_or_exempt(page):
    for block in blocks(page):
        assert block.language in ("sh", "python", "toml")
        if block.language == "python":
            compile(block.text, page, "exec")
        for command in block.commands if block.language == "sh" else ():
            program, *arguments = shlex.split(command)
            assert program in PROGRAMS or not exemptions.as_run(command), command
            if program == "cnna":
                cli._parser().parse_args(arguments)


def test_no_exemption_or_check_is_stale():
    assert not exemptions.stale()
    assert set(CHECKS) <= set(WITH_EXAMPLES)
