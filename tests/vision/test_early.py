"""Sifting the core's integers first changes no box, and spares the work on all the others."""

from functools import cache

import numpy as np
import pytest
from PIL import Image

import cnna
from bench import float_detectors
from cnna.compiler.layout import write_map
from cnna.data import images
from cnna.graph import reference
from cnna.network import Preprocessing
from cnna.ops import Tail, float_tail
from cnna.vision import BoxDecoder, EarlyDecoder, Thresholds
from cnna.vision.boxes import suppress
from cnna.vision.heads import Map, Reader
from tests import detectors
from tests.detectors import COLUMNS, ROWS
from tests.onnx_models import Model
from tests.quantized_models import statically_quantized
from tests.vision.conftest import detector

KINDS = ["yolov5", "yolov8", "yolox", "ssd"]


def all_tensors(net):
    x = np.random.default_rng(0).random((1, 3, ROWS, COLUMNS))
    values = reference.evaluate(net.graph, net.encode(x), keep_all=True)
    y = net.decode(values)
    outputs = [it[0] for it in (y if isinstance(y, list) else [y])]
    return {name: it[0] for name, it in values.items()}, outputs


def on_host(values, bits):
    return Map.of(values)


def on_core(values, bits, lanes=4):
    """As the second sample on an 8-bit core, amid words that would pass any score."""

    def words(part):
        laid = np.full((-(-len(part) // lanes), 2, *part.shape[1:], lanes), 127, np.int8)
        write_map(laid[:, 1:], part[None].astype(np.int8))
        return laid

    return Map(words(values), words(values >> 8) if bits > 8 else None, 1)


def early_boxes(net, values, thresholds, held=on_host):
    early, tensors = EarlyDecoder(net), net.graph.tensors
    names = [port.tensor for port in early.front.outputs]
    heads = {
        it: held(values[it], tensors[it].quantization and tensors[it].format.bits) for it in names
    }
    taken = early.candidates(heads, thresholds.score)
    return early.from_candidates(taken, None, thresholds), len(taken.boxes)


@cache
def quantized_elsewhere(kind):
    """Its tail rounds after every layer."""
    x = np.random.default_rng(1).random((8, 3, ROWS, COLUMNS), np.float32)
    model = getattr(detectors, kind)(**({"fractions": True} if kind != "yolox" else {}))
    return cnna.export(statically_quantized(model, [x]), detector=kind)


def assert_same(found, expected):
    assert [it.class_id for it in found] == [it.class_id for it in expected]
    assert np.allclose([it.box for it in found], [it.box for it in expected], atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fmt", ["q2.14", "q2.6"])
@pytest.mark.parametrize("held", [on_host, on_core])
def test_sifting_integers_first_changes_no_box(kind, fmt, held):
    net = detector(kind, fmt)
    (values, outputs), late = all_tensors(net), BoxDecoder(net)
    assert EarlyDecoder(net).sifts == (kind != "ssd")
    every = late.from_outputs(outputs, None, Thresholds(0, 1))
    just_below = [float(np.nextafter(np.float32(it.score), 0)) - 1e-7 for it in every[:40:8]]
    for score in (0, 0.25, 1, *just_below):
        found, _ = early_boxes(net, values, Thresholds(score, 1), held)
        assert_same(found, late.from_outputs(outputs, None, Thresholds(score, 1)))
    if kind in ("yolov8", "ssd"):  # the others sift by objectness, which here is mostly high
        assert early_boxes(net, values, Thresholds(just_below[0]), held)[1] < len(every) / 2


@pytest.mark.parametrize("kind", KINDS[:3])
def test_the_tail_of_a_quantized_model_is_spared_too(kind):
    net = quantized_elsewhere(kind)
    (values, outputs), early, late = all_tensors(net), EarlyDecoder(net), BoxDecoder(net)
    assert any(net.graph.tensors[name].quantization for name in early.skipped)
    assert early.sifts
    assert "sigmoid" not in [layer.op for layer in early.front.layers]
    scores = sorted({it.score for it in late.from_outputs(outputs, None, Thresholds(0, 1))})
    assert len(scores) > 10
    for score in (0, *(it - 1e-6 for it in scores[::3]), 1):
        found, _ = early_boxes(net, values, Thresholds(score, 1), on_core)
        assert_same(found, late.from_outputs(outputs, None, Thresholds(score, 1)))


@pytest.mark.parametrize("kind", KINDS[:3])
def test_no_float_is_computed_where_no_score_passes(kind, monkeypatch):
    values, _ = all_tensors(detector(kind))
    monkeypatch.setattr("cnna.ops.host.tail.Recipe.compute", None)
    assert early_boxes(detector(kind), values, Thresholds(1)) == ([], 0)


def test_a_tail_that_mixes_the_boxes_is_computed_in_full():
    model = Model(1)
    x = model.AveragePool(
        model.input(3, ROWS, COLUMNS, batch=1), kernel_shape=[8, 8], strides=[8, 8]
    )
    y = model.Reshape(model.conv(x, 3, 7), [1, 7, -1])
    y = model.Mul(model.Softmax(y, axis=2), np.array([[4000.0]] * 4 + [[20.0]] * 3))
    net = cnna.export(model.finish(y), detectors.frames(), detector="yolov8")
    values, outputs = all_tensors(net)
    expected = BoxDecoder(net).from_outputs(outputs, None, Thresholds(0.1))
    assert expected
    assert not EarlyDecoder(net).skipped
    assert_same(early_boxes(net, values, Thresholds(0.1))[0], expected)


@pytest.mark.parametrize("kind", KINDS)
def test_any_values_of_a_tail_can_be_made(kind):
    graph, rng = detector(kind).graph, np.random.default_rng(0)
    values, _ = all_tensors(detector(kind))
    tail, made = Tail(graph, float_tail(graph)), 0
    heads = {name: Map.of(values[name]) for name in tail.heads}
    for name in sorted(tail.made):
        for items in (1, 5):
            places = rng.integers(values[name].size, size=(2, items))
            if recipes := tail.recipes([(name, places)]):
                reader, made = Reader(graph, tail, recipes), made + 1
                found = reader.outputs(reader.take(heads, np.arange(items)))
                assert np.allclose(found, values[name].ravel()[places], atol=1e-4)
    assert made > len(tail.made)


@pytest.mark.parametrize("overlap", [0, 0.3, 1])
def test_suppression_is_the_greedy_one_across_blocks(overlap):
    rng = np.random.default_rng(0)
    starts, classes = rng.uniform(0, 100, (300, 2)), rng.integers(3, size=300)
    corners, kept = np.hstack([starts, starts + rng.uniform(1, 40, (300, 2))]), []
    for n, box in enumerate(corners.tolist()):
        rivals = [corners[k].tolist() for k in kept if classes[k] == classes[n]]
        if all(float_detectors.iou(box, it) <= overlap for it in rivals):
            kept.append(n)
    assert suppress(corners.T, classes, Thresholds(overlap=overlap)) == kept
    assert suppress(corners.T, classes, Thresholds(overlap=overlap, most=7)) == kept[:7]


@pytest.mark.parametrize("letterbox", ["centre", "corner"])
@pytest.mark.parametrize("shape", [(21, 40), (30, 17), (30, 40)])
def test_a_frame_that_fits_only_gets_borders(letterbox, shape):
    steps = Preprocessing((30, 40), letterbox=letterbox)
    whole = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    for frame in (whole, whole[..., ::-1]):
        assert images.needs_only_borders(frame, steps)
        pixels, own = images.with_borders(frame, steps)
        assert np.array_equal(pixels, images.fit_image(Image.fromarray(frame), steps, "a"))
        assert np.array_equal(own, frame)
    assert not images.needs_only_borders(whole[1:, 1:], steps)
