"""Published detectors' boxes and a segmenter's classes, on the reference, beside float's.

    python -m bench.detection [--format F] [--photos N]

Exits with 1 unless, at 16 bits, 95% of either side's boxes are matched in every form of picture,
with the same class and an IoU of 0.9, and 99.5% of the segmenter's pixels have float's class.
Every tenth photo calibrates, and the others are tried.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

import cnna
from bench import float_detectors, pretrained

SHARED = pretrained.PHOTOS.parent
# The kind, and the mean and deviation of pixels of 0 to 255.
DETECTORS = {
    "yolox_nano": ("yolox", [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]),
    "ultraface_rfb": ("ssd", [127.0], [128.0]),
}
FORMS = ("as it is", "larger", "wide", "tall", "turned by EXIF")
LEAST_MATCHED, LEAST_PIXELS = 0.95, 0.995


def in_form(photo: Path, form: str, folder: Path) -> Path:
    if form == "as it is":
        return photo
    path, exif = folder / f"{form} {photo.name}", Image.Exif()
    with Image.open(photo) as image:
        if form == "larger":
            changed = image.resize((900, 900), Image.BICUBIC)
        elif form == "tall":
            changed = image.crop((37, 0, 187, 224)).resize((450, 672), Image.BICUBIC)
        else:
            changed = image.crop((0, 28, 224, 196)).resize((640, 480), Image.BICUBIC)
    if form == "turned by EXIF":
        changed, exif[0x0112] = changed.transpose(Image.ROTATE_90), 6
    changed.save(path, quality=92, exif=exif)
    return path


def exported(name: str, photos: Sequence[Path], fmt: str = "q2.14") -> cnna.Network:
    kind, mean, std = DETECTORS[name]
    steps = {"scale": 1, "mean": mean, "std": std}
    model = SHARED / "modern" / name / "model.onnx"
    return cnna.export(model, list(photos), fmt, preprocessing=steps, detector=kind)


def compare(name: str, net: cnna.Network, files: Sequence[Path]) -> tuple[int, int, int]:
    """How many boxes float finds, how many cnna finds, and how many pairs of them match."""
    kind, mean, std = DETECTORS[name]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(str(SHARED / "modern" / name / "model.onnx"), options)
    (port,) = session.get_inputs()

    def model(pixels: np.ndarray) -> list[np.ndarray]:
        x = ((pixels - mean) / std).transpose(2, 0, 1)[None]
        return session.run(None, {port.name: x.astype(np.float32)})

    counts = np.zeros(3, int)
    with cnna.Accelerator(backend="ref") as accelerator:
        accelerator.load(net)
        for file in files:
            expected = float_detectors.detect(kind, model, (port.shape[3], port.shape[2]), file)
            found = [(list(it.box), it.score, it.class_id) for it in accelerator.detect(file)]
            counts += len(expected), len(found), float_detectors.matches(expected, found)
    return tuple(counts.tolist())


def pixels_alike(fmt: str = "q2.14") -> float:
    folder = SHARED / "hard" / "segmentation_argmax"
    x = np.load(folder / "x.npy")
    found = cnna.export(folder / "model.onnx", x, fmt).predict(x)
    return float(np.mean(found == np.load(folder / "y.npy")))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", default="q2.14")
    parser.add_argument("--photos", type=int, help="try only so many")
    args = parser.parse_args()
    photos = sorted(pretrained.PHOTOS.glob("*.jpg"))
    calibration = photos[::10]
    tried = [photo for photo in photos if photo not in calibration][: args.photos]

    print("| network | pictures | float's boxes | cnna's, ref | matched |")
    print("| --- | --- | ---: | ---: | ---: |")
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        forms = {form: [in_form(photo, form, Path(folder)) for photo in tried] for form in FORMS}
        for name in DETECTORS:
            net = exported(name, calibration, args.format)
            for form, files in forms.items():
                expected, found, matched = compare(name, net, files)
                share = matched / max(expected, found, 1)
                print(f"| {name} | {form} | {expected} | {found} | {share:.1%} |", flush=True)
                failed |= share < LEAST_MATCHED
    alike = pixels_alike(args.format)
    print(f"\nsegmentation_argmax has float's class on {alike:.2%} of its pixels (source: ref).")
    return int(net.graph.format.bits == 16 and (failed or alike < LEAST_PIXELS))


if __name__ == "__main__":
    sys.exit(main())
