"""A detector's mean average precision, by COCO's own evaluator."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cnna.errors import CnnaError
from cnna.network import Network
from cnna.vision.annotated import TrueBoxes, split_folder
from cnna.vision.coco_files import coco_file, read_coco
from cnna.vision.results import Detection
from cnna.vision.yolo_files import holds_text_files, read_yolo

# Precision is averaged over all recalls, so even unlikely boxes count.
SCORE, MOST_BOXES = 0.001, 300
_MOST_OF_A_CLASS = 100  # in one picture, by COCO's rule


@dataclass(frozen=True)
class Precision:
    """`map` is the mean over IoUs of 0.5 to 0.95, and `map50` is at 0.5."""

    samples: int
    map: float
    map50: float


def require_evaluator() -> None:
    if not find_spec("pycocotools"):
        raise CnnaError("mAP needs the package pycocotools. In a clone, run: pip install '.[coco]'")


def read_true_boxes(
    network: Network, data: Path, pictures: Path | None, split: str | None, notes: list[str]
) -> list[TrueBoxes]:
    """`data` is COCO's JSON, or a folder with that or with YOLO's text files."""
    assert network.detector
    classes = range(network.detector.first_class, network.detector.classes(network.graph))
    labels = network.labels and network.labels[classes.start :]
    file: Path | None = data
    if data.is_dir():
        folder = split_folder(data, split, [])
        # Some tools put a JSON file of their own notes beside YOLO's.
        file = None if holds_text_files(folder) else coco_file(folder, split, notes)
    elif data.suffix.lower() in (".yaml", ".yml", ".txt", ".xml", ".npz", ".npy"):
        raise CnnaError(
            f"a detector cannot be scored on {data}. Name a file of COCO's JSON, or the folder "
            "that holds the pictures and YOLO's text files."
        )
    if file:
        truth = read_coco(file, pictures, classes, labels, notes)
    elif pictures:
        raise CnnaError(
            f"--images is for COCO's JSON, and {data} holds none that would be read. Name that "
            "file, or leave --images out: YOLO's text files find their pictures by their place."
        )
    else:
        truth = read_yolo(data, classes, labels, split, notes)
    if all(it.rows[:, -1].all() for it in truth):
        raise CnnaError(f"{data} has no box to find. Name data with annotated objects.")
    return truth


def mean_average_precision(
    truth: Sequence[TrueBoxes], found: Iterable[Sequence[Detection]]
) -> Precision:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    true = [
        {"image_id": n, "bbox": box, "category_id": int(kind), "area": area, "iscrowd": int(crowd)}
        for n, picture in enumerate(truth)
        for *box, kind, area, crowd in picture.rows.tolist()
    ]
    ours = [_entry(n, detection) for n, boxes in enumerate(found) for detection in boxes]

    def indexed(entries: list[dict[str, Any]]) -> Any:
        coco = COCO()
        coco.dataset = {
            "images": [{"id": n} for n in range(len(truth))],
            "categories": [{"id": n} for n in {entry["category_id"] for entry in true}],
            # To the evaluator, an id of 0 means no match.
            "annotations": [entry | {"id": n} for n, entry in enumerate(entries, 1)],
        }
        coco.createIndex()
        return coco

    with redirect_stdout(io.StringIO()):
        judge = COCOeval(indexed(true), indexed(ours), "bbox")
        judge.params.areaRng, judge.params.maxDets = judge.params.areaRng[:1], [_MOST_OF_A_CLASS]
        judge.evaluate()
        judge.accumulate()
    by_iou = judge.eval["precision"]  # with -1 for a class that has only crowds
    return Precision(len(truth), *(float(it[it >= 0].mean()) for it in (by_iou, by_iou[0])))


def _entry(picture: int, detection: Detection) -> dict[str, Any]:
    left, top, right, bottom = detection.box
    return {
        "image_id": picture,
        "bbox": [left, top, right - left, bottom - top],
        "category_id": detection.class_id,
        "area": (right - left) * (bottom - top),
        "score": detection.score,
    }
