"""A model may end in class numbers, which nothing rounds or takes for scores."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto

import cnna
from cnna.errors import CheckError, CnnaError
from cnna.importers.sources import import_model
from cnna.quantize.source_check import check_against_source
from tests.keras_models import keras, layers, ops
from tests.onnx_models import Model, source_outputs
from tests.shared_data import shared_path


def segmenter(end=lambda m, mask: mask, **attributes):
    m = Model()
    scores = m.conv(m.Relu(m.conv(m.input(3, 16, 12), 3, 8)), 8, 7, 1)
    return m.finish(end(m, m.ArgMax(scores, **{"axis": 1, **attributes}))), m.samples()


def assert_same_classes(model, x, expected):
    with warnings.catch_warnings():
        warnings.simplefilter("error", cnna.ExportWarning)
        net = cnna.export(model, x)
    found = net.predict(x)
    assert net.provenance["check"] and found.shape == expected.shape
    assert len(np.unique(expected)) > 2 and np.mean(found == expected) >= 0.995
    return net


@pytest.mark.parametrize(
    ("end", "attributes"),
    [
        (lambda m, y: y, {"keepdims": 0}),
        (lambda m, y: y, {"axis": -1, "select_last_index": 1}),
        (lambda m, y: m.Cast(m.Transpose(y, perm=[0, 3, 2, 1]), to=TensorProto.UINT8), {}),
        (lambda m, y: m.Resize(m.Cast(y, to=TensorProto.FLOAT), "", [1.0, 1, 2, 2]), {}),
    ],
    ids=["plain", "along columns", "cast", "upsampled"],
)
def test_from_onnx(end, attributes, tmp_path):
    model, x = segmenter(end, **attributes)
    net = assert_same_classes(model, x, source_outputs(model, x)[0])
    net.save(tmp_path / "net.cnna")
    np.testing.assert_array_equal(cnna.load(tmp_path / "net.cnna").predict(x), net.predict(x))


def test_a_segmenter_that_ends_in_a_resize_and_a_softmax():
    folder = shared_path("hard", "segmentation_argmax")
    assert_same_classes(folder / "model.onnx", np.load(folder / "x.npy"), np.load(folder / "y.npy"))


def test_from_keras(tmp_path):
    keras.utils.set_random_seed(0)
    image = keras.Input((16, 12, 3))
    scores = layers.Conv2D(7, 3, activation="softmax")(image)
    model = keras.Model(image, ops.cast(ops.argmax(scores, axis=-1), "uint8"))
    model.save(tmp_path / "model.keras")
    x = np.random.default_rng(0).standard_normal((8, 16, 12, 3), np.float32)
    assert_same_classes(tmp_path / "model.keras", x, model(x).numpy())
    with pytest.raises(CnnaError, match="mixes the samples"):
        cnna.export(keras.Model(image, ops.argmax(scores, axis=0)), x)


def test_arithmetic_after_it_is_refused():
    with pytest.raises(CnnaError, match=r"\(Conv\): it computes with the class numbers"):
        cnna.export(*segmenter(lambda m, y: m.conv(m.Cast(y, to=TensorProto.FLOAT), 1, 2)))


def test_a_cast_that_would_change_them_is_refused():
    m = Model()
    with pytest.raises(CnnaError, match="type that is not float"):
        cnna.export(m.finish(m.Cast(m.ArgMax(m.input(257), axis=1), to=TensorProto.UINT8)))


def test_the_imports_check_allows_a_near_tie_but_no_more():
    model, x = segmenter()
    imported, (expected,) = import_model(model), source_outputs(model, x)

    def with_wrong_pixels(count):
        wrong = expected.copy()
        wrong.flat[:count] += 6
        return replace(imported, run_source=lambda _: [wrong])

    assert check_against_source(with_wrong_pixels(1), x) > 50
    with pytest.raises(CheckError):
        check_against_source(with_wrong_pixels(10), x)


def test_the_report_counts_the_pixels_that_differ():
    model, x = segmenter()
    net = cnna.export(model, x, "q2.6")
    shares = np.mean(net.predict(x) != source_outputs(model, x)[0], axis=(1, 2, 3))
    report = net.provenance["quality"]
    assert report["snr_db"] == pytest.approx(-10 * np.log10(np.mean(shares**2)), abs=0.1)
    assert "argmax" not in report["worst_layer"]


def test_labels_name_the_classes_and_eval_takes_no_number_for_a_score(cli, tmp_path):
    m = Model()
    model = m.finish(m.ArgMax(m.Gemm(m.input(5), m.weights(5, 3)), axis=1, keepdims=0))
    (x,) = m.samples()
    with pytest.raises(CnnaError, match="2 labels.*3 classes"):
        cnna.export(model, x, labels=["a", "b"])
    cnna.export(model, x, labels=["a", "b", "c"]).save(tmp_path / "net.cnna")
    np.savez(tmp_path / "data.npz", x=x, y=np.arange(len(x)) % 2)
    assert "ends in an argmax" in cli("eval", tmp_path / "net.cnna", tmp_path / "data.npz").refusal
