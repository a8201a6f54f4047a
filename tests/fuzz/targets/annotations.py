"""COCO's JSON and YOLO's text files. The boxes must be the files', and `cnna eval` must work."""

import io
import json
import re
from pathlib import Path

import numpy as np

import cnna
from cnna.vision.precision import read_true_boxes
from tests.detectors import picture
from tests.fuzz import mutate
from tests.fuzz.toml import STORED
from tests.fuzz.verdicts import expect, expect_equal, json_of, no_refusal, text_of
from tests.vision.test_eval import LINES, coco

_PATH = STORED.parent / "version3/version3.cnna"
_NET = cnna.load(_PATH)
_SIZE = (200, 100)
COCO = coco()
COCO["images"].append({"id": 7, "file_name": "b.jpg"})
COCO["categories"].append({"id": 4, "name": "dog"})
COCO["annotations"].append({"image_id": 7, "category_id": 4, "bbox": [5, 5.5, 9, 9], "iscrowd": 1})
_TEXTS = [LINES, LINES.replace(" ", ","), LINES.replace(".", ","), "1 0.5 0 1 0.1 0.9 0.5\n"]
_WORDS = [*mutate.words_in(COCO), "area", "e9", "0.5 ", "-"]
_JPEG = io.BytesIO()
picture(*_SIZE).save(_JPEG, "JPEG")
PICTURE = _JPEG.getvalue()


def make(rng):
    files = {f"set/images/{name}.jpg": PICTURE for name in "ab"}
    if rng.random() < 0.6:
        return files | {"set/boxes.json": mutate.document(rng, COCO, words=_WORDS)}
    texts = {"a": rng.choice(_TEXTS), "b": rng.choice(_TEXTS)}
    if rng.random() < 0.3:
        texts["classes"] = "\n".join(rng.sample(_NET.labels, len(_NET.labels)))
    changed = rng.choice(list(texts))
    texts[changed] = mutate.in_text(rng, texts[changed], _WORDS)
    files |= {f"set/labels/{name}.txt": mutate.saved(rng, text) for name, text in texts.items()}
    if rng.random() < 0.1:
        files["set/labels/a.txt"] = mutate.in_bytes(rng, files["set/labels/a.txt"])
    return files


def judge():
    truth = read_true_boxes(_NET, Path("set"), None, None, [])
    wanted = _coco_boxes() if Path("set/boxes.json").exists() else _yolo_boxes()
    expect_equal([it.picture.name for it in truth], [name for name, _ in wanted], "the pictures")
    for found, (name, rows) in zip(truth, wanted, strict=True):
        expect_equal(len(found.rows), len(rows), f"the count of boxes in {name}")
        expect(np.isfinite(found.rows).all(), f"the boxes of {name} are {found.rows}")
        for ours, (box, label, crowd) in zip(found.rows, rows, strict=True):
            expect(np.allclose(ours[:4], box), f"a box is {ours[:4]}, and not {box}")
            expect_equal(ours[6], crowd, "whether it is a crowd")
            if label in _NET.labels:
                expect_equal(_NET.labels[int(ours[4])], label, "a box's class")
    with no_refusal("`cnna eval`"):
        result = json_of("eval", _PATH, "set", "--backend", "ref", "--score", 0.3)
    expect_equal(result["samples"], len(wanted), "the count of samples")
    expect(0 <= result["map"] <= result["map50"] + 1e-9 < 1.001, f"the result is {result}")


def _coco_boxes():
    def key(value):
        # Adding 0 turns -0.0 into 0.0.
        return str(value + 0).removesuffix(".0") if isinstance(value, float) else str(value)

    whole = json.loads(text_of(Path("set/boxes.json").read_bytes()))
    names = {key(entry["id"]): str(entry.get("name")).lower() for entry in whole["categories"]}
    found = {key(it["id"]): (re.split(r"[/\\]", it["file_name"])[-1], []) for it in whole["images"]}
    for entry in whole["annotations"]:
        box, crowd = entry["bbox"], entry.get("iscrowd")
        expect(isinstance(box, list) and bool not in map(type, box), f"{box} is no box")
        crowd = {"true": 1, "false": 0}.get(str(crowd).lower(), crowd or 0)
        row = list(map(float, box)), names[key(entry["category_id"])], float(crowd)
        found[key(entry["image_id"])][1].append(row)
    return list(found.values())


def _yolo_boxes():
    names, listed = _NET.labels, Path("set/labels/classes.txt")
    if listed.exists():
        lines = [it.strip() for it in text_of(listed.read_bytes()).split("\n") if it.strip()]
        names = lines if sorted(lines) == sorted(names) else [None] * 1000
    return [(f"{it}.jpg", _yolo_rows(Path(f"set/labels/{it}.txt"), names)) for it in "ab"]


def _yolo_rows(file, names):
    rows = {}
    for line in text_of(file.read_bytes()).strip("\ufeff\x1a").split("\n"):
        if line := line.partition("#")[0].strip():
            fields = re.findall(r"[^\s;]+" if re.search(r"[\s;]", line) else "[^,]+", line)
            number, *values = (
                float(it.rstrip(",").replace(",", ".")) for it in fields if it != ","
            )
            points = np.reshape(values, (-1, 2))
            if len(points) > 2:
                points = np.array([(points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0)])
            box = np.ravel([(points[0] - points[1] / 2) * _SIZE, points[1] * _SIZE])
            rows[(number, *points.flat)] = box, names[int(number)], 0
    return list(rows.values())
