"""What `--detector` stores, and what it refuses."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

import cnna
from cnna.data import read_data_for
from cnna.network import Preprocessing
from tests import detectors
from tests.vision.conftest import detector, segmenter


@pytest.mark.parametrize(
    ("model", "kind", "words"),
    [
        (detectors.yolov8, "yolox", ["(126, 5 + classes)", "(7, 126)", "--detector yolov8"]),
        (detectors.yolov8, "yolov5", ["(boxes, 5 + classes)", "(7, 126)"]),
        (detectors.yolov5, "yolov8", ["(4 + classes, boxes)", "(378, 8)", "--detector yolov5"]),
        (detectors.yolov5, "yolox", ["(126, 5 + classes)", "(378, 8)"]),
        (detectors.yolox, "ssd", ["(boxes, 4)", "(126, 8)"]),
        (detectors.ssd, "yolov5", ["(126, 4) and (126, 4)", "--detector ssd"]),
        (detectors.segmenter, "yolov8", ["(8, 8)"]),
        (detectors.yolox, "yolov5", ["(126, 8)", "--detector yolox"]),
        (lambda: detectors.ssd(softmax=False), "ssd", ["not from 0 to 1"]),
        (lambda: detectors.ssd(corners=False), "ssd", ["offsets"]),
        (detectors.ssd, "yolo", ["yolov5, yolov8, yolox, ssd"]),
    ],
)
def test_outputs_that_do_not_fit_the_kind_are_refused(cli, here, model, kind, words):
    onnx.save(model(), "model.onnx")
    message = cli("export", "model.onnx", "--detector", kind, "-o", "net.cnna").refusal
    assert all(word in message for word in words), message
    assert not (here / "net.cnna").exists()


def test_labels_name_the_classes_and_not_the_outputs_rows():
    with pytest.raises(cnna.CnnaError, match="8 labels, but the detector has 3 classes"):
        cnna.export(detectors.yolox(), detector="yolox", labels=list("abcdefgh"))
    assert detector("ssd").labels == ("background", "cat", "dog", "hen")
    assert replace(detector("ssd"), labels=tuple("-abc")).labels == tuple("-abc")


def test_the_kind_chooses_only_between_letterbox_and_stretch(cli, here):
    unit = Preprocessing((64, 96), "chw")
    letterboxes = {"yolov5": "centre", "yolov8": "centre", "yolox": "corner", "ssd": None}
    for kind, letterbox in letterboxes.items():
        assert detector(kind).preprocessing == replace(unit, letterbox=letterbox)
    onnx.save(detectors.yolox(), "model.onnx")
    flags = "--detector", "YOLOX", "--preprocess", "torchvision", "--channels", "bgr"
    assert cli("export", "model.onnx", "-o", "net.cnna", *flags).status == 0
    info = cli("info", "net.cnna", "--json").json
    steps = info["preprocessing"]
    assert (steps["letterbox"], steps["resize"], steps["channels"]) == ("corner", None, "bgr")
    assert (info["detector"], steps["mean"][0]) == ("yolox", 0.485)
    assert "Detector: yolox" in cli("info", "net.cnna").out


def test_calibration_sees_the_letterbox(here):
    detectors.picture(200, 20).save("strip.png")
    net = cnna.export(detectors.yolov8(), "strip.png", detector="yolov8")
    x = read_data_for(net, "strip.png").array()
    assert np.all(x[..., :27, :] == np.float32(114 / 255))
    same = cnna.export(detectors.yolov8(), x, detector="yolov8")
    assert same.graph.tensors == net.graph.tensors


def test_only_a_detector_s_file_needs_version_3(here):
    for net, version in ((detector("yolox"), 3), (detector("ssd"), 3), (segmenter(), 2)):
        net.save("net.cnna")
        with zipfile.ZipFile("net.cnna") as archive:
            manifest = json.loads(archive.read("manifest.json"))
        assert manifest["format_version"] == version
        again = cnna.load("net.cnna")
        assert (again.detector, again.preprocessing) == (net.detector, net.preprocessing)
    assert "detector" not in manifest
    assert "letterbox" not in manifest["preprocessing"]


def test_a_stored_detector_gives_the_boxes_that_it_always_gave(cli):
    stored = Path(__file__).parents[1] / "stored" / "version3"
    result = cli("run", stored / "version3.cnna", stored / "picture.png", "--score", 0.4, "--json")
    (found,), expected = result.json["detections"], json.loads((stored / "boxes.json").read_text())
    assert [it["label"] for it in found] == [it["label"] for it in expected]
    assert np.allclose([it["box"] for it in found], [it["box"] for it in expected], atol=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"kind": "detr"}, "Update cnna"), ({"scores": 7}, "anew"), ({"units": "cells"}, "anew")],
)
def test_a_layout_that_is_not_the_network_s_is_refused(change, message):
    net = detector("ssd")
    with pytest.raises(cnna.CnnaError, match=message):
        replace(net, detector=replace(net.detector, **change))
