"""Every kind gives the boxes of its published definition, in the picture's own pixels."""

import numpy as np
import pytest

import cnna
from bench import float_detectors
from tests import detectors
from tests.detectors import COLUMNS, LABELS, ROWS, picture
from tests.onnx_models import source_outputs
from tests.vision.conftest import detector

LAYOUTS = [
    ("yolov5", {}),
    ("yolov5", {"fractions": True}),
    ("yolov5", {"raw_maps": True}),
    ("yolov8", {}),
    ("yolov8", {"fractions": True}),
    ("yolox", {}),
    ("yolox", {"decoded": True}),
    ("ssd", {}),
    ("ssd", {"boxes_first": True}),
]


def published(kind, file, **thresholds):
    def model(pixels):
        x = pixels.transpose(2, 0, 1)[None] / np.float32(255)
        return source_outputs(getattr(detectors, kind)(), [x])

    return float_detectors.detect(kind, model, (COLUMNS, ROWS), file, **thresholds)


def assert_alike(expected, entries):
    """Boxes with all but equal scores may swap places, so a few may differ."""
    found = [(it["box"], it["score"], it["class"]) for it in entries]
    assert len(expected) >= 5
    assert float_detectors.matches(expected, found, 0.99) >= 0.9 * max(len(expected), len(found))
    assert found[0][1] == pytest.approx(expected[0][1], abs=2e-3)


@pytest.mark.parametrize(("kind", "form"), LAYOUTS)
def test_each_layout_gives_the_published_boxes(cli, here, kind, form):
    detector(kind, **form).save("net.cnna")
    picture(333, 121).save("wide.png")
    picture(41, 50, 1).save("small.png")
    detectors.save_turned(picture(200, 301, 2), "turned.jpg")
    files = ["wide.png", "small.png", "turned.jpg"]
    result = cli("run", "net.cnna", *files, "--json").json
    assert result["inputs"] == files
    for file, entries in zip(files, result["detections"], strict=True):
        assert_alike(published(kind, file), entries)
        assert all(it["label"] == LABELS[it["class"] - (kind == "ssd")] for it in entries)


def test_the_thresholds_are_options(cli, here):
    detector("yolov5").save("net.cnna")
    picture(150, 100).save("a.png")
    (found,) = cli("run", "net.cnna", "a.png", "--score", 0.4, "--overlap", 0.1, "--json").json[
        "detections"
    ]
    assert_alike(published("yolov5", "a.png", score=0.4, overlap=0.1), found)
    assert len(found) < len(published("yolov5", "a.png", score=0.4))
    assert cli("run", "net.cnna", "a.png", "--score", 1, "--json").json["detections"] == [[]]
    for bad in ("25", "nan", "-0.1"):
        assert "from 0 to 1" in cli("run", "net.cnna", "a.png", f"--score={bad}").refusal


def test_a_resize_that_is_asked_for_still_crops(cli, here):
    steps = {"resize": [2 * ROWS, 2 * COLUMNS]}
    cnna.export(detectors.ssd(), detectors.frames(), detector="ssd", preprocessing=steps).save("c")
    detector("ssd").save("net.cnna")
    whole = picture(2 * COLUMNS, 2 * ROWS)
    whole.save("whole.png")
    whole.crop((48, 32, 48 + COLUMNS, 32 + ROWS)).save("middle.png")
    best = cli("run", "c", "whole.png", "--json").json["detections"][0]
    same = cli("run", "net.cnna", "middle.png", "--json").json["detections"][0]
    inside = [
        it["box"] for it in same if min(it["box"]) > 0 and it["box"][2] < 96 > 32 + it["box"][3]
    ]
    assert inside
    for box in inside:
        assert any(np.allclose(it["box"], np.add(box, (48, 32) * 2), atol=0.01) for it in best)
