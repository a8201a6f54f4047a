"""`detect` and `segment` on an Accelerator, and published models beside float."""

import numpy as np
import pytest
from PIL import Image

import cnna
from bench import detection
from cnna.graph import reference
from tests import detectors
from tests.detectors import picture
from tests.onnx_models import Model
from tests.shared_data import shared_path
from tests.vision.conftest import detector, segmenter
from tests.vision.test_boxes import assert_alike, published
from tests.vision.test_drawing import stripes


@pytest.fixture
def acc():
    with cnna.Accelerator(backend="ref") as opened:
        yield opened


@pytest.mark.parametrize("kind", ["yolov5", "yolov8", "yolox", "ssd"])
def test_every_form_of_a_picture_gets_the_published_boxes(acc, here, kind):
    """Without suppression, since cells in the grey of a wide letterbox have equal scores."""
    image = picture(130, 210)
    detectors.save_turned(image, "a.png")
    acc.load(detector(kind))
    found = acc.detect("a.png", score=0.2, overlap=1)
    assert_alike(published(kind, "a.png", score=0.2, overlap=1), [it.as_dict() for it in found])
    for form in (image, np.asarray(image), Image.open("a.png"), found.picture):
        assert acc.detect(form, score=0.2, overlap=1) == found


def test_several_pictures_give_a_list_and_a_generator_an_iterator(acc, here):
    acc.load(detector("yolox"))
    images = [picture(50 + 30 * n, 90, n) for n in range(3)]
    each = [acc.detect(image) for image in images]
    images[0].save("a.png")
    assert each[0] != each[1]
    assert acc.detect(["a.png", images[1], np.asarray(images[2])]) == each
    assert acc.detect(here) == acc.detect(images[:1]) == each[:1]
    assert acc.detect(np.asarray(images[0])[None]) == each[:1]
    assert acc.detect([]) == []
    source = iter(images)
    assert next(acc.detect(source)) == each[0]
    assert next(source, None)


def test_a_list_fills_batches(acc, monkeypatch):
    frames = [np.asarray(picture(96, 50 + 3 * n, n)) for n in range(6)]
    acc.load(detector("yolov8"))
    each, sizes, evaluate = (
        [acc.detect(Image.fromarray(it)) for it in frames],
        [],
        reference.evaluate,
    )
    acc.load(detector("yolov8"), batch=4)
    monkeypatch.setattr(
        reference,
        "evaluate",
        lambda graph, x: sizes.extend(map(len, x.values())) or evaluate(graph, x),
    )
    found = acc.detect(frames)
    assert (found, sizes) == (each, [4, 2])
    assert all(np.array_equal(it.picture, frame) for it, frame in zip(found, frames, strict=True))


def test_a_benchmark_goes_all_the_way_to_boxes(acc, monkeypatch):
    acc.load(detector("yolov8"), batch=2)
    decoded = []
    monkeypatch.setattr("cnna.vision.boxes.suppress", lambda *a: decoded.append(a) or [])
    assert acc.benchmark(seconds=0.01).samples + 2 == len(decoded)


def test_what_detect_refuses(acc):
    acc.load(segmenter())
    with pytest.raises(cnna.CnnaError, match="--detector"):
        acc.detect(picture(9, 9))
    acc.load(detector("ssd"))
    with pytest.raises(cnna.CnnaError, match="from 0 to 1"):
        acc.detect(picture(9, 9), score="high")
    for wrong in (None, np.zeros((480, 640, 3)), np.zeros((48, 64, 3), np.uint16), b"JFIF"):
        with pytest.raises(cnna.CnnaError, match="is not a picture. Give a path"):
            acc.detect(wrong)
    with pytest.raises(cnna.CnnaError, match="absent"):
        acc.detect("absent.jpg")
    with pytest.raises(cnna.CnnaError, match="use detect"):
        acc.segment(picture(9, 9))


def test_a_mask_has_the_picture_s_own_pixels(acc):
    classes, image = stripes()
    assert np.array_equal(acc.add(segmenter()).segment(image).classes, classes)


@pytest.mark.parametrize(
    "end",
    [
        lambda model, y: y,
        lambda model, y: model.Sigmoid(y),
        lambda model, y: model.HardSigmoid(y),
        lambda model, y: model.Resize(model.Sigmoid(y), "", np.array([1.0, 1, 2, 2])),
    ],
)
def test_single_scores_are_logits_or_shares(acc, end):
    model, image = Model(), picture(16, 16)
    red = model.Conv(model.input(3, 16, 16), 8 * np.eye(3)[:1, :, None, None], np.full(1, -4.0))
    acc.load(cnna.export(model.finish(end(model, red)), detectors.frames(), preprocessing="unit"))
    assert np.array_equal(acc.segment(image).classes, np.asarray(image)[..., 0] > 127)


@pytest.mark.slow
def test_a_core_gives_the_same_boxes_without_running_the_tail(acc, monkeypatch):
    frames = np.stack([np.asarray(picture(96, 50, seed)) for seed in range(3)])
    acc.load(detector("yolov8"))
    expected = acc.detect(frames)

    def camera(buffer):
        for frame in frames:
            buffer[:] = frame
            yield buffer

    with cnna.Accelerator(backend="csim") as core:
        core.load(segmenter())
        second, ran, run_layer = core.add(detector("yolov8")), [], reference.run_layer
        monkeypatch.setattr(reference, "run_layer", lambda *a: ran.append(a[1].op) or run_layer(*a))
        found = list(second.detect(camera(np.empty_like(frames[0]))))
        assert found == expected
        assert np.array_equal([it.picture for it in found], frames)
        assert "softmax" not in ran
        assert core.add(detector("yolov8"), batch=2).detect(frames) == expected
        second.predict(frames[0])
        assert "softmax" in ran


@pytest.mark.slow
@pytest.mark.parametrize("name", detection.DETECTORS)
def test_published_detectors_give_float_s_boxes(name, tmp_path):
    shared_path("modern", name)
    names = "652_military_uniform", "981_ballplayer", "903_wig", "890_volleyball"
    photos = [shared_path("photos", f"{name}.jpg") for name in names]
    files = [
        detection.in_form(*it, tmp_path) for it in zip(photos, detection.FORMS[1:], strict=True)
    ]
    expected, found, matched = detection.compare(name, detection.exported(name, photos), files)
    assert matched >= max(expected, found, 5) - 1  # one of these scores is 0.2503 in float


def test_a_final_argmax_gives_float_s_classes():
    shared_path("hard", "segmentation_argmax")
    assert detection.pixels_alike() >= 0.995
