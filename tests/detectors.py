"""Tiny detectors with random weights, whose heads are written as their own repositories export."""

import numpy as np
from PIL import Image

from tests.onnx_models import Model

ROWS, COLUMNS, CLASSES = 64, 96, 3
LABELS = ("cat", "dog", "hen")
STRIDES = (8, 16, 32)
_BINS = 16  # of YOLOv8's distribution over each distance


def _maps(model):
    """The stride, the cells' (column, row), and the features of each level."""
    x = model.Sub(model.input(3, ROWS, COLUMNS, batch=1), 0.5)
    x, before = model.AveragePool(x, kernel_shape=[4, 4], strides=[4, 4]), 3
    for stride in STRIDES:
        x, before = model.Relu(model.conv(x, before, 8, strides=[2, 2])), 8
        cells = np.stack(np.meshgrid(range(COLUMNS // stride), range(ROWS // stride)), -1)
        yield stride, cells.astype(np.float32), x


def _head(model, x, channels, bias=0.0, gain=3):
    return model.Conv(x, gain * model.weights(channels, 8, 1, 1), np.full(channels, bias))


def yolov5(fractions=False, raw_maps=False):
    model, levels, raw = Model(5), [], []
    for stride, cells, x in _maps(model):
        shape = [1, 3, 5 + CLASSES, *cells.shape[:2]]
        y = model.Reshape(_head(model, x, 3 * (5 + CLASSES), -0.2, gain=1), shape)
        raw.append(model.Transpose(y, perm=[0, 1, 3, 4, 2]))
        xy, wh, scores = model.Split(model.Sigmoid(raw[-1]), [2, 2, 1 + CLASSES], axis=4, outputs=3)
        xy = model.Mul(model.Add(model.Mul(xy, 2.0), cells[None, None] - 0.5), float(stride))
        anchors = stride * np.array([[1.0, 2], [2, 3], [4, 2]]).reshape(1, 3, 1, 1, 2)
        wh = model.Mul(model.Pow(model.Mul(wh, 2.0), 2.0), anchors)
        if fractions:
            xy, wh = (model.Div(part, np.array([COLUMNS, ROWS], float)) for part in (xy, wh))
        levels.append(model.Reshape(model.Concat(xy, wh, scores, axis=4), [1, -1, 5 + CLASSES]))
    return model.finish(model.Concat(*levels, axis=1), *(raw if raw_maps else ()))


def yolov8(fractions=False):
    model, levels, centres, strides = Model(8), [], [], []
    for stride, cells, x in _maps(model):
        distances = model.Conv(x, model.weights(4 * _BINS, 8, 1, 1), -np.arange(64.0) % _BINS)
        y = model.Concat(distances, _head(model, x, CLASSES, -1.5), axis=1)
        levels.append(model.Reshape(y, [1, 4 * _BINS + CLASSES, -1]))
        centres.append(cells.reshape(-1, 2) + 0.5)
        strides += [float(stride)] * len(centres[-1])
    centres = np.concatenate(centres).T[None]
    box, scores = model.Split(model.Concat(*levels, axis=2), [64, CLASSES], axis=1, outputs=2)
    box = model.Transpose(model.Reshape(box, [1, 4, _BINS, -1]), perm=[0, 2, 1, 3])
    box = model.Conv(model.Softmax(box, axis=1), np.arange(16.0).reshape(1, _BINS, 1, 1))
    before, after = model.Split(model.Reshape(box, [1, 4, -1]), [2, 2], axis=1, outputs=2)
    first, last = model.Sub(centres, before), model.Add(centres, after)
    box = model.Concat(model.Div(model.Add(first, last), 2.0), model.Sub(last, first), axis=1)
    sides = np.array([[COLUMNS], [ROWS]] * 2) if fractions else 1
    box = model.Mul(box, np.array([strides]) / sides)
    return model.finish(model.Concat(box, model.Sigmoid(scores), axis=1))


def yolox(decoded=False):
    model, levels = Model(10), []
    for stride, cells, x in _maps(model):
        xy, wh = _head(model, x, 2, gain=1), _head(model, x, 2, 0.5, gain=1)
        if decoded:
            xy = model.Mul(model.Add(xy, cells.transpose(2, 0, 1)), float(stride))
            wh = model.Mul(model.Exp(wh), float(stride))
        scores = [model.Sigmoid(_head(model, x, count, -0.3)) for count in (1, CLASSES)]
        levels.append(model.Reshape(model.Concat(xy, wh, *scores, axis=1), [1, 5 + CLASSES, -1]))
    return model.finish(model.Transpose(model.Concat(*levels, axis=2), perm=[0, 2, 1]))


def ssd(boxes_first=False, softmax=True, corners=True):
    """With three classes, its scores and its boxes have the same shape."""
    model, scores, boxes = Model(3), [], []
    for stride, cells, x in _maps(model):
        for found in (scores, boxes):
            y = model.Transpose(_head(model, x, 4, gain=1), perm=[0, 2, 3, 1])
            found.append(model.Reshape(y, [1, -1, 4]))
        priors = np.concatenate([cells - 0.5, cells + 1.5], -1).reshape(1, -1, 4)
        if corners:
            steps = stride / np.array([COLUMNS, ROWS] * 2)
            boxes[-1] = model.Mul(model.Add(model.Mul(boxes[-1], 0.2), priors), steps)
    scores, boxes = model.Concat(*scores, axis=1), model.Concat(*boxes, axis=1)
    scores = (
        model.Softmax(model.Add(scores, np.array([1.0, 0, 0, 0])), axis=2) if softmax else scores
    )
    return model.finish(*((boxes, scores) if boxes_first else (scores, boxes)))


def segmenter(argmax=True, classes=3):
    """It names the strongest colour of each 2x2 pixels. With one class, it finds what is red."""
    model = Model()
    weights = np.eye(3)[:classes, :, None, None] * np.ones((2, 2))
    y = model.Conv(model.input(3, 16, 16), weights, np.full(classes, -2.0), strides=[2, 2])
    return model.finish(model.ArgMax(y, axis=1, keepdims=0) if argmax else y)


def picture(width, height, seed=0):
    """Patches of colour."""
    patches = np.random.default_rng(seed).integers(256, size=(6, 6, 3), dtype=np.uint8)
    return Image.fromarray(patches).resize((width, height), Image.NEAREST)


def frames():
    return np.stack([np.asarray(picture(80, 70, seed)) for seed in range(100, 116)])


def save_turned(image, path):
    """As a camera that is held upright stores it."""
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.ROTATE_90).save(path, exif=exif)
