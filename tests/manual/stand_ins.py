"""What the manual takes a reader to have: a trained model, and data for it. All are tiny."""

import json
import shutil

import numpy as np
import onnx
from PIL import Image

import cnna
from tests import detectors
from tests.keras_models import keras, layers
from tests.quantized_models import statically_quantized

CLASSES = ("cat", "dog", "hen")
_SIDE = 8


def make(folder):
    """Write the reader's files, and return the reader's variables."""
    rng = np.random.default_rng(0)
    classes = np.arange(24) % len(CLASSES)
    # Noise, with a colour for each class.
    pixels = rng.integers(128, size=(len(classes), _SIDE, _SIDE, 3), dtype=np.uint8)
    pixels[np.arange(len(classes)), :, :, classes] += 127
    x = pixels / np.float32(255)

    for number, (image, label) in enumerate(zip(pixels, classes, strict=True)):
        (folder / "photos" / CLASSES[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / "photos" / CLASSES[label] / f"{number}.jpg")
    for name in ("cat", "dog"):
        shutil.copytree(folder / "photos" / name, folder / "pets" / name)
    for name in ("cat.jpg", "photo.jpg"):
        shutil.copy(folder / "photos/cat/0.jpg", folder / name)
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    np.save(folder / "calib.npy", x[:4])
    np.savez(folder / "test.npz", x=x[-6:], y=classes[-6:])

    _detection(folder)
    model = _model()
    model(x)  # Keras exports only a model that has been called
    model.save(folder / "model.keras")
    model.export(folder / "model.onnx", format="onnx", verbose=False)
    cnna.export(model, x, preprocessing="unit").save(folder / "net.cnna")
    onnx.save(
        statically_quantized(onnx.load(folder / "model.onnx"), [x]), folder / "quantized.onnx"
    )
    data = {"x_train": x[:-6], "y_train": classes[:-6], "x_test": x[-6:]}
    return {"model": model, "float_model": model, **data}


def _detection(folder):
    """A detector and a segmenter, with one annotated picture for each."""
    onnx.save(detectors.yolov8(), folder / "yolov8n.onnx")
    detector = cnna.export(folder / "yolov8n.onnx", folder / "photos", detector="yolov8")
    detector.save(folder / "yolo.cnna")
    onnx.save(detectors.segmenter(), folder / "unet.onnx")
    for name in ("boxes/images", "boxes/labels", "regions/images", "regions/masks"):
        (folder / name).mkdir(parents=True)
    for name in ("boxes", "regions"):
        shutil.copy(folder / "cat.jpg", folder / name / "images")
    Image.new("L", (_SIDE, _SIDE)).save(folder / "regions/masks/cat.png")
    (folder / "boxes/labels/cat.txt").write_text("0 0.5 0.5 1 1\n")
    coco = {
        "images": [{"id": 1, "file_name": "cat.jpg"}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, _SIDE, _SIDE]}],
    }
    (folder / "boxes/coco.json").write_text(json.dumps(coco))


def _model():
    """It names the strongest colour, so its answers can be checked."""
    steps = [
        layers.Conv2D(3, 1, activation="relu", name="colours"),
        layers.GlobalAveragePooling2D(),
        layers.Dense(len(CLASSES), activation="softmax"),
    ]
    model = keras.Sequential([keras.Input((_SIDE, _SIDE, 3)), *steps])
    model.set_weights([np.eye(3)[None, None], np.zeros(3), 2 * np.eye(3), np.zeros(3)])
    return model
