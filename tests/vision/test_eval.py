"""`cnna eval` for detectors and segmenters, on annotations as people save them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cnna.errors import CnnaError
from cnna.vision import Detection
from cnna.vision.annotated import TrueBoxes
from cnna.vision.precision import mean_average_precision, read_true_boxes
from tests import detectors
from tests.detectors import LABELS, picture
from tests.vision.conftest import detector, segmenter
from tests.vision.test_drawing import stripes

ROWS = [[10, 20, 40, 30, 2, 1200, 0], [100, 0, 100, 50, 0, 5000, 0]]  # in a picture of 200x100
LINES = "2 0.15 0.35 0.2 0.3\n0 0.75 0.25 0.5 0.5\n"


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def coco(**changes):
    return {
        "images": [{"id": 0, "file_name": "a.jpg", "width": 200, "height": 100}],
        "categories": [{"id": 9, "name": "Cat"}, {"id": 3, "name": "hen"}],
        "annotations": [
            {"id": 0, "image_id": 0, "category_id": 3, "bbox": ROWS[0][:4]},
            {"id": 0, "image_id": "0", "category_id": 9.0, "bbox": list(map(str, ROWS[1][:4]))},
        ],
    } | changes


def assert_read(data, net=None, first_class=0):
    notes = []
    (truth,) = read_true_boxes(net or detector("yolov8"), Path(data), None, None, notes)
    assert np.allclose(truth.rows, np.add(ROWS, [0, 0, 0, 0, first_class, 0, 0]))
    return notes


def test_the_mean_average_precision_of_a_worked_example():
    """Of class 0, one of two is found, behind a false box. Class 1's box has an IoU of 0.72."""
    square = [0, 0, 10, 10]
    truth = [
        TrueBoxes.of(Path(), (100, 100), [[*square, 0, 100, 0], [*square, 1, 100, 0]]),
        TrueBoxes.of(Path(), (100, 100), [[*square, 0, 100, 0], [50, 50, 40, 40, 0, 1600, 1]]),
    ]
    found = [
        [Detection((0, 0, 10, 10), 0.8, 0, ""), Detection((0, 0, 10, 7.2), 0.8, 1, "")],
        [Detection((20, 20, 30, 30), 0.9, 0, ""), Detection((60, 60, 70, 70), 0.95, 0, "")],
    ]
    result, first = mean_average_precision(truth, found), 0.5 * 51 / 101
    assert (result.map50, result.map) == pytest.approx(((first + 1) / 2, (first + 0.5) / 2))
    assert mean_average_precision(truth, [[], []]).map == 0


@pytest.mark.parametrize("kind", ["yolox", "ssd"])
def test_a_detector_is_right_about_its_own_boxes_in_both_forms(cli, here, kind):
    detector(kind).save("net.cnna")
    write("set/images/a.png", picture(200, 100))
    detectors.save_turned(picture(200, 100, 1), "set/images/b.jpg")
    found = cli("run", "net.cnna", "set/images", "--score", 0.4, "--json").json["detections"]
    annotations = []
    for name, entries in zip("ab", found, strict=True):
        lines = []
        for entry in entries:
            left, top, right, bottom = entry["box"]
            box, number = [left, top, right - left, bottom - top], LABELS.index(entry["label"])
            annotations.append({"image_id": name, "category_id": 5 - number, "bbox": box})
            middle = (left + right) / 400, (top + bottom) / 200
            lines.append(" ".join(map(str, (number, *middle, box[2] / 200, box[3] / 100))))
        write(f"set/labels/{name}.txt", "\n".join(lines))
    whole = {
        "images": [{"id": "a", "file_name": "a.png"}, {"id": "b", "file_name": "b.jpg"}],
        "categories": [{"id": 5 - n, "name": label} for n, label in enumerate(LABELS)],
        "annotations": annotations,
    }
    write("far/away/x.json", json.dumps(whole))
    assert "--images" in cli("eval", "net.cnna", "far/away/x.json").refusal
    for data in (["set"], ["far/away/x.json", "--images", "set/images"]):
        result = cli("eval", "net.cnna", *data, "--json").json
        assert (result["samples"], result["map"], result["map50"]) == pytest.approx((2, 1, 1))
    shutil.copy("set/labels/a.txt", "set/labels/b.txt")
    assert cli("eval", "net.cnna", "set", "--json").json["map"] < 0.9
    assert "mAP 0.00%" in cli("eval", "net.cnna", "set", "--score", 1).out


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        b"\xef\xbb\xbf" + LINES.replace("\n", "\r\n\r\n").encode(),
        LINES.encode("utf-16"),
        LINES.replace(" ", "\t").replace(".", ","),
        LINES.replace(" ", ","),
        LINES.replace(" ", ", "),
        "# by hand\n" + LINES + LINES,
        "2.0 1.5e-1 .35 .2 .3  \n0 0.5 0 1 0.1 0.9 0.5",
    ],
)
def test_yolo_s_text_is_read_however_it_was_saved(here, content):
    write("set/a.jpg", picture(200, 100))
    write("set/a.txt", content)
    write("set/classes.txt", "cat\ndog\nhen")
    assert not assert_read("set")
    assert_read("set", detector("ssd"), first_class=1)


@pytest.mark.parametrize(
    ("data", "image", "text"),
    [
        ("set", "images/val/a.b.JPG", "labels/val/a.b.txt"),
        ("set", "images/val2017/x/a.jpg", "labels/val2017/x/a.txt"),
        ("set", "valid/images/a.jpg", "valid/labels/a.txt"),
        ("set", "Images/a.jpg", "Labels/a.jpg.txt"),
        ("set/images/val", "images/val/a.jpg", "labels/val/a.txt"),
    ],
)
def test_yolo_s_folders(here, data, image, text):
    write(f"set/{image}", picture(200, 100))
    write(f"set/{text}", LINES)
    write("set/notes.json", "{}")
    if "val" in image:
        write("set/" + image.replace("valid", "val").replace("val", "train"), picture(9, 9))
    assert not assert_read(data)


@pytest.mark.parametrize("listed", ["labels/classes.txt", "classes.txt"])
def test_a_labelling_tool_s_own_order_of_classes_goes_by_name(here, listed):
    write("set/images/a.jpg", picture(200, 100))
    write("set/labels/a.txt", "0 0.15 0.35 0.2 0.3\n1 0.75 0.25 0.5 0.5\n")
    write(f"set/{listed}", "Hen\r\ncat\r\n")
    assert "by name" in assert_read("set")[0]
    assert_read("set", detector("ssd"), first_class=1)
    write(f"set/{listed}", "hen\ncow\n")
    with pytest.raises(CnnaError, match="'cow' is not one"):
        assert_read("set")


def test_pictures_without_objects_and_files_without_pictures(cli, here):
    detector("yolov8").save("net.cnna")
    for name in "abc":
        write(f"set/images/{name}.jpg", picture(200, 100))
    assert "no .txt file" in cli("eval", "net.cnna", "set").refusal
    write("set/labels/b.txt", "")
    assert "no box" in cli("eval", "net.cnna", "set").refusal
    write("set/labels/a.txt", LINES)
    write("set/labels/z.txt", LINES)
    done = cli("eval", "net.cnna", "set", "--json")
    assert done.json["samples"] == 3
    assert "c.jpg" in done.err
    assert "z.txt" in done.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 30 35 40 30", "pixels"),
        ("3 .5 .5 .2 .2", "class 3"),
        ("cat .5 .5 .2 .2", "not a row of numbers"),
        ("0 .5 .5 .2 .2 .97", "6 numbers"),
        ("0 .5 .5 nan .2", "outside"),
        ("0 .5 .5 -.01 .2", "negative"),
    ],
)
def test_a_bad_line_is_refused_with_its_place(cli, here, line, cause):
    detector("yolov8").save("net.cnna")
    write("set/a.jpg", picture(200, 100))
    write("set/a.txt", LINES + line)
    message = cli("eval", "net.cnna", "set").refusal
    assert "line 3 of set/a.txt" in message
    assert cause in message


@pytest.mark.parametrize(
    ("data", "file", "image", "name"),
    [
        ("set", "valid/_annotations.coco.json", "valid/a.jpg", "a.jpg"),
        ("set/annotations/instances_val2017.json", None, "val2017/a.jpg", "a.jpg"),
        ("set/result.json", None, "images/a.jpg", "C:\\Users\\me\\a.jpg"),
        ("set", "labels.json", "data/x/a.jpg", "x\\a.jpg"),
    ],
)
def test_coco_s_folders(here, data, file, image, name):
    write(f"set/{image}", picture(200, 100))
    text = json.dumps(coco(images=[{"id": 0, "file_name": name}]))
    write(f"set/{file}" if file else data, text.encode("utf-16" if file else "utf-8-sig"))
    assert not assert_read(data)


def test_categories_that_are_no_labels_go_by_the_order_of_their_ids(here):
    write("a.jpg", picture(200, 100))
    whole = coco(categories=[{"id": n, "name": f"n{n}"} for n in (90, 0, 11, 9)])
    whole["annotations"][0]["category_id"] = 90
    write("x.json", json.dumps(whole))
    assert "'n9' is class 0" in assert_read("x.json")[0]
    assert_read("x.json", replace(detector("ssd"), labels=None), first_class=1)


def annotation(**changes):
    return {"annotations": [coco()["annotations"][0] | changes]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"images": [', "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "no list of images"),
        ({"annotations": None}, "no list of annotations"),
        ({"annotations": []}, "no box"),
        (annotation(bbox=[1, 2, 3]), "four numbers"),
        (annotation(bbox="1234"), "four numbers"),
        (annotation(bbox=[5, 5, 9, True]), "four numbers"),
        (annotation(bbox=[5, 5, 1e9, 1e9]), "width and height"),
        (annotation(iscrowd=4), "neither 0 nor 1"),
        (annotation(bbox=[400, 20, 30, 30]), "wholly outside"),
        (annotation(bbox=[5, 5, -3, 4]), "width and height"),
        (annotation(bbox=[0.1, 0.1, 0.5, 0.5]), "in pixels"),
        (annotation(bbox=[120, 20, 190, 50]), "look like corners"),
        (annotation(image_id=4), "image_id 4"),
        (annotation(category_id=[]), "category_id []"),
        ({"categories": [{"id": 9, "name": "cat"}, {"id": 3, "name": "cow"}]}, "'cow'"),
        ({"categories": [{"id": 3, "name": "cat"}, {"id": 3, "name": "hen"}]}, "the id 3"),
        ({"images": [{"id": 0, "file_name": "b.jpg"}]}, "'b.jpg'"),
        ({"images": [{"id": 0, "file_name": "a.jpg", "width": 100, "height": 200}]}, "EXIF"),
        ({"images": [{"id": 0, "file_name": "a.jpg", "width": 20, "height": 10}]}, "200x100"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_json_is_refused_with_the_cause(cli, here, content, cause):
    detector("yolov8").save("net.cnna")
    detectors.save_turned(picture(200, 100), "a.jpg")
    write("x.json", content if isinstance(content, str) else json.dumps(coco(**content)))
    assert cause in cli("eval", "net.cnna", "x.json").refusal


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("0 0.1 0.2 0.9 0.95\n1 0.2 0.1 0.7 0.6", "like corners"),
        ("0 0.1 0.2 0.6 0.5\n1 0 0.1 0.3 0.6\n1 0.7 0.7 0.2 0.2", "like a top left"),
        ("0 0.1 0.5 0.6 0.4\n1 0.9 0.5 0.6 0.4", None),  # objects that the frame cuts off
    ],
)
def test_yolo_s_boxes_in_another_form_are_refused(cli, here, lines, cause):
    detector("yolov8").save("net.cnna")
    write("set/a.jpg", picture(200, 100))
    write("set/a.txt", lines)
    done = cli("eval", "net.cnna", "set", "--backend", "ref")
    assert cause in done.refusal if cause else "mAP" in done.out


def test_a_folder_of_pictures_that_does_not_serve_is_named(cli, here):
    detector("yolov8").save("net.cnna")
    write("set/a.jpg", picture(200, 100))
    write("set/a.txt", LINES)
    write("x.json", json.dumps(coco()))
    assert "in elsewhere" in cli("eval", "net.cnna", "x.json", "--images", "elsewhere").refusal
    assert "for COCO's JSON" in cli("eval", "net.cnna", "set", "--images", "set").refusal


def test_the_evaluator_is_named_if_it_is_missing(cli, here, monkeypatch):
    detector("yolov8").save("net.cnna")
    monkeypatch.setattr("cnna.vision.precision.find_spec", lambda name: None)
    assert "[coco]" in cli("eval", "net.cnna", ".").refusal


def with_palette(values, colours):
    image = Image.fromarray(values)
    image.putpalette(np.ravel(colours).tolist())
    return image


@pytest.mark.parametrize(
    "saved",
    [
        Image.fromarray,
        lambda values: Image.fromarray(values).convert("RGBA"),
        lambda values: Image.fromarray(values.astype(np.uint16)),
        lambda values: with_palette(values, [(n, 128, 0) for n in range(256)]),
        lambda values: with_palette(255 - values, [(255 - n,) * 3 for n in range(256)]),
    ],
)
def test_mean_iou_from_masks_however_they_were_saved(cli, here, saved):
    segmenter().save("net.cnna")
    classes, image = stripes()
    truth = classes.astype(np.uint8)
    truth[:, 30:45], truth[:, 100:] = 0, 255
    write("set/images/a.png", image)
    write("set/masks/a.png", saved(truth))
    result = cli("eval", "net.cnna", "set", "--json").json
    assert result["class_iou"] == pytest.approx([30 / 45, 15 / 30, 1])
    assert (result["mean_iou"], result["pixel_accuracy"]) == pytest.approx((13 / 18, 0.85))


@pytest.mark.parametrize("mode", ["1", "L", "P"])
def test_black_and_white_masks_have_two_classes(cli, here, mode):
    segmenter(argmax=False, classes=1).save("net.cnna")
    _, image = stripes()
    white = np.broadcast_to(np.arange(120) < 60, (60, 120))
    write("set/images/a.png", image)
    write("set/masks/a_mask.png", Image.fromarray(white).convert("L").convert(mode))
    result = cli("eval", "net.cnna", "set", "--json").json
    assert result["class_iou"] == pytest.approx([60 / 90, 30 / 60])
    assert "Mean IoU 58.33%" in cli("eval", "net.cnna", "set").out


@pytest.mark.parametrize(
    ("name", "mask", "cause"),
    [
        ("a.jpg", Image.new("L", (120, 60)), "JPEG"),
        ("a.png", stripes()[1], "colours"),
        (
            "a.png",
            Image.fromarray(np.eye(60, 120, dtype="u1")[..., None] * np.uint8([0, 255])),
            "transparency",
        ),
        ("a.png", Image.new("L", (120, 60), 3), "value 3"),
        ("a.png", Image.new("L", (120, 60), 255), "every pixel"),
        ("a.png", Image.new("L", (60, 120)), "60x120"),
        ("b.png", Image.new("L", (120, 60)), "no picture with a mask"),
    ],
)
def test_a_bad_mask_is_refused_with_the_cause(cli, here, name, mask, cause):
    segmenter().save("net.cnna")
    write("set/images/a.png", stripes()[1])
    write(f"set/masks/{name}", mask)
    assert cause in cli("eval", "net.cnna", "set").refusal
