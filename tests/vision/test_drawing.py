"""`cnna run --draw`, and results in a notebook."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image, ImageFont

import cnna
from cnna.vision import Detection, Detections, Mask, MaskDecoder, drawing
from tests import detectors
from tests.detectors import picture
from tests.onnx_models import Model
from tests.vision.conftest import detector, segmenter

HOSTILE = ("<script>alert(1)</script>", "$x^$ \x1b[2J\n{0} %s", "猫 é" + "long" * 10_000)


def test_each_picture_is_drawn_upright_under_a_name_of_its_own(cli, here):
    replace(detector("yolov8"), labels=HOSTILE).save("net.cnna")
    for folder in ("in/a", "in/b"):
        Path(folder).mkdir(parents=True)
        detectors.save_turned(picture(120, 200), f"{folder}/<1>.jpg")
    picture(90, 60).convert("L").save("in/grey.png")
    np.save("frames.npy", detectors.frames()[:2])
    done = cli("run", "net.cnna", "in", "frames.npy", "--draw", "out/new")
    assert "Wrote 5 pictures to out/new" in done.out
    assert "\x1b" not in done.out
    sizes = {path.name: Image.open(path).size for path in Path("out/new").iterdir()}
    assert sizes == {
        "grey.png": (90, 60),
        "<1>.jpg": (120, 200),
        "<1>-2.jpg": (120, 200),
        "frames-0.png": (80, 70),
        "frames-1.png": (80, 70),
    }
    assert np.ptp(np.asarray(Image.open("out/new/grey.png")), axis=2).any()


def test_drawing_never_replaces_an_input_and_says_what_it_needs(cli, here):
    detector("ssd").save("net.cnna")
    picture(50, 50).save("a.png")
    before = Path("a.png").read_bytes()
    assert "is an input" in cli("run", "net.cnna", "a.png", "--draw", ".").refusal
    assert Path("a.png").read_bytes() == before
    assert "Give --draw a folder" in cli("run", "net.cnna", "a.png", "--draw", "net.cnna").refusal
    np.save("x.npy", np.full((1, 3, 64, 96), 0.5, np.float32))
    assert "needs pictures" in cli("run", "net.cnna", "x.npy", "--draw", "out").refusal
    (found,) = cli("run", "net.cnna", "x.npy", "--json").json["detections"]
    assert max(it["box"][2] for it in found) == 96
    replace(detector("ssd"), detector=None, labels=None).save("plain.cnna")
    assert "--detector" in cli("run", "plain.cnna", "a.png", "--draw", "out").refusal
    assert "--detector" in cli("run", "plain.cnna", "a.png", "--score", 0.5).refusal
    assert not Path("out").exists()


def test_a_box_is_drawn_where_it_is():
    found = Detections([Detection((20, 30, 70, 60), 0.9, 1, "a")], Image.new("RGB", (100, 80)))
    lit = np.asarray(found.draw()).any(axis=2)
    assert np.flatnonzero(lit[45]).tolist() == [20, 69]
    assert np.flatnonzero(lit[:, 68]).tolist() == [30, 59]
    assert not np.asarray(found.picture).any()


@pytest.mark.parametrize("bitmap_font", [False, True])
def test_labels_stay_text_in_a_notebook(bitmap_font, monkeypatch):
    if bitmap_font:  # all that the Pillow of some boards has
        font = getattr(ImageFont, "load_default_imagefont", ImageFont.load_default)()
        monkeypatch.setattr(drawing, "_font", lambda size: font)
    found = [Detection((1, 2, 30, 40), 0.5, n, label) for n, label in enumerate(HOSTILE)]
    mask = Mask(np.arange(2500).reshape(50, 50) % 3, HOSTILE, picture(50, 50))
    for result in (Detections(found, picture(50, 50)), mask):
        page = BeautifulSoup(result._repr_html_(), "html.parser")
        assert not page.find("script")
        assert HOSTILE[0] in page.get_text()
        assert page.img["src"].startswith("data:image/jpeg;base64,")


def stripes(width=120, height=60):
    """Red, green and blue, from left to right."""
    classes = np.broadcast_to(
        np.searchsorted([width / 4, width / 2], range(width), "right"), (height, width)
    )
    return classes, Image.fromarray(np.eye(3, dtype=np.uint8)[classes] * 255)


@pytest.mark.parametrize("form", [{}, {"argmax": False}, {"argmax": False, "classes": 1}])
def test_a_mask_lies_over_the_picture(cli, here, form):
    segmenter(**form).save("net.cnna")
    classes, image = stripes()
    detectors.save_turned(image, "a.png")
    assert cli("run", "net.cnna", "a.png", "--draw", "out", "--json").json["drawn"] == ["out/a.png"]
    tinted = (np.asarray(Image.open("out/a.png")) != np.asarray(image)).any(axis=2)
    assert np.array_equal(tinted, classes == 0 if "classes" in form else classes > 0)


def test_a_mask_follows_a_crop_or_a_letterbox():
    net, output = segmenter(), np.arange(64).reshape(8, 8) % 3
    cropped = replace(net, preprocessing=replace(net.preprocessing, resize=16))
    classes = MaskDecoder(cropped).from_output(output, picture(16, 8)).classes
    assert np.array_equal(classes, np.pad(output, [(0, 0), (4, 4)], constant_values=-1))
    boxed = replace(net, preprocessing=replace(net.preprocessing, letterbox="centre"))
    assert np.array_equal(
        MaskDecoder(boxed).from_output(output, picture(8, 4)).classes, output[2:6]
    )


def test_pictures_run_as_a_camera_s_frames_do(cli, here):
    """So `run` reports what `predict` costs, and tries the core's pixel reader."""
    m = Model()
    model = m.finish(m.conv(m.input(3, 24, 40), 3, 8))
    net = cnna.export(model, detectors.frames(), preprocessing="torchvision")
    net.save("net.cnna")
    picture(50, 30).save("a.png")
    floats = net.preprocessing.normalize(detectors.frames()[:1, :24, :40])
    np.save("x.npy", floats)
    with cnna.Accelerator(backend="csim") as acc:
        acc.load(net)
        expected, traffic = [], []
        for x in ("a.png", floats):
            expected.append(acc.predict(x))
            traffic.append(acc.report.as_dict()["dram_bytes"])
    assert traffic[0] < traffic[1]
    run = partial(cli, "run", "net.cnna", "--backend", "csim", "-o", "y.npy", "--json")
    assert run("a.png").json["dram_bytes"] == traffic[0]
    np.testing.assert_array_equal(np.load("y.npy"), expected[0])
    run("a.png", "x.npy")
    np.testing.assert_array_equal(np.load("y.npy"), np.concatenate(expected))
