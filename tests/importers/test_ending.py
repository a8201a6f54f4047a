"""`--outputs` ends a model early, and a refusal says where."""

import shlex

import numpy as np
import onnx
import pytest

import cnna
from cnna.errors import CnnaError
from tests import keras_models, onnx_models
from tests.keras_models import keras, layers, ops, randomized
from tests.shared_data import shared_path

X = np.random.default_rng(0).normal(size=(4, 6, 6, 2)).astype(np.float32)


def advised(message):
    return shlex.split(str(message).splitlines()[-1].split("--outputs")[1])


def assert_ends_as(expected, model, outputs, x=X, checked=True):
    net = cnna.export(model, x, outputs=outputs)
    assert bool(net.provenance["check"]) == checked
    found = net.predict(x)
    for y, wanted in zip(found if len(expected) > 1 else [found], expected, strict=True):
        np.testing.assert_allclose(y, wanted, atol=2e-3 * np.abs(wanted).max())
    return net


def detector():
    m = onnx_models.Model()
    stem = m.Relu(m.conv(m.input(2, 6, 6), 2, 4))
    boxes = m.Transpose(m.Reshape(m.conv(stem, 4, 4), [0, 4, 36]), perm=[0, 2, 1])
    scores = m.Reshape(m.Sigmoid(m.conv(stem, 4, 3)), [0, 3, 36])
    return m, stem, boxes, scores


def test_the_advice_of_a_refusal_exports_all_before_it(cli, tmp_path):
    m, stem, boxes, scores = detector()
    kept = m.Gather(boxes, m.NonMaxSuppression(boxes, scores, [10]), axis=1)
    onnx.save(m.finish(stem, kept), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", m.samples()[0])
    command = ("export", tmp_path / "m.onnx", "--calib", tmp_path / "x.npy", "-o", tmp_path / "n")
    refused = cli(*command)
    assert (refused.status, advised(refused.err)) == (2, [boxes, scores, stem])
    done = cli(*command, "--outputs", boxes, "--outputs", scores, stem)
    assert done.status == 0 and "agrees with onnxruntime" in done.out
    assert [port.name for port in cnna.load(tmp_path / "n").graph.outputs] == [boxes, scores, stem]


def test_an_onnx_model_loses_the_inputs_and_operators_after_its_ends():
    whole, _, boxes, scores = detector()
    x = whole.samples()
    expected = onnx_models.source_outputs(whole.finish(scores, boxes), x)
    m, *_ = detector()
    model = m.finish(m.Unheard(boxes, scores, m.input(1, kind=onnx.TensorProto.INT64)))
    next(node for node in model.graph.node if node.output[0] == boxes).name = "/head/Transpose"
    before = model.SerializeToString()
    assert_ends_as(expected, model, [scores, "/head/Transpose", boxes], x[0])
    assert model.SerializeToString() == before


def test_the_advice_can_be_pasted_into_a_shell():
    m = onnx_models.Model()
    model = m.finish(m.NonZero(m.Relu(m.input(4))))
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = "it's $(odd); 1"
    with pytest.raises(CnnaError) as refusal:
        cnna.export(model, m.samples()[0])
    assert advised(refusal.value) == ["it's $(odd); 1"]


def test_no_advice_where_nothing_comes_first():
    m = onnx_models.Model()
    lambda_first = keras.Sequential([keras.Input((4,)), layers.Lambda(ops.abs), layers.Dense(2)])
    for model in (m.finish(m.NonZero(m.input(4))), lambda_first):
        with pytest.raises(CnnaError, match="cannot run") as refusal:
            cnna.export(model, m.samples()[0])
        assert "--outputs" not in str(refusal.value)


def test_the_shared_detector_with_suppression_inside():
    folder = shared_path("hard", "nms_inside")
    with pytest.raises(CnnaError, match=r"--outputs add28 reshape36$"):
        cnna.export(folder / "model.onnx", folder / "x.npy")
    net = cnna.export(folder / "model.onnx", folder / "x.npy", outputs=["add28", "reshape36"])
    assert net.provenance["quality"]["snr_db"] > 45


def sequence(*tail):
    steps = [
        layers.Conv2D(3, 3, name="conv"),
        layers.ReLU(name="relu"),
        layers.Flatten(name="flat"),
    ]
    return randomized(keras.Sequential([keras.Input((6, 6, 2)), *steps, *tail]))


def as_given(model, form, folder):
    if form == "live":
        return model
    model.save(folder / f"model.{form}")
    return folder / f"model.{form}"


@pytest.mark.parametrize("form", ["live", "keras", "h5"])
def test_a_sequential_model_ends_at_several_layers(tmp_path, form):
    model = sequence(layers.Dense(2))
    conv = np.asarray(model.layers[0](X))
    expected = [np.maximum(conv, 0).reshape(len(X), -1), conv]
    net = assert_ends_as(expected, as_given(model, form, tmp_path), ["flat", "conv"])
    assert [port.name for port in net.graph.outputs] == ["flat", "conv"]


@pytest.mark.parametrize("form", ["live", "keras", "h5"])
def test_a_functional_model_ends_at_an_operator_and_loses_an_input(tmp_path, form):
    other, image = keras.Input((4, 4, 2)), keras.Input((6, 6, 2))
    halves = ops.split(layers.Conv2D(4, 3)(image), 2, axis=-1)
    model = randomized(keras.Model([other, image], layers.Add()([*halves, other])))
    expected = keras_models.source_outputs(keras.Model(image, halves), [X])
    (split,) = (it.name for it in model.operations if type(it).__name__ == "Split")
    assert_ends_as(expected, as_given(model, form, tmp_path), split)


@pytest.mark.filterwarnings("ignore::cnna.ExportWarning")
@pytest.mark.parametrize("form", ["live", "keras", "h5"])
def test_a_keras_refusal_names_the_layer_before(tmp_path, form):
    model = sequence(layers.Lambda(ops.abs), layers.Dense(2))
    given = as_given(model, form, tmp_path)
    with pytest.raises(CnnaError, match="Lambda") as refusal:
        cnna.export(given, X)
    assert advised(refusal.value) == ["flat"]
    expected = np.maximum(model.layers[0](X), 0).reshape(len(X), -1)
    assert_ends_as([expected], given, "flat", checked=form == "live")


def test_names_that_are_not_there():
    m, stem, *_ = detector()
    with pytest.raises(CnnaError, match=r"no tensor named 'Relu1'.* such as 'relu1'"):
        cnna.export(m.finish(stem), outputs="Relu1")
    with pytest.raises(CnnaError, match=r"no layer named 'flatt'.* such as 'flat'"):
        cnna.export(sequence(), outputs="flatt")
    with pytest.raises(CnnaError, match="is not for built-in models"):
        cnna.export("zoo:vgg16", random_weights=True, outputs="fc7")


def test_training_starts_from_the_part():
    import cnna.train

    trainable = cnna.train.prepare(sequence(layers.Lambda(ops.abs)), X, outputs="relu")
    assert trainable.to_network().predict(X).shape == (4, 4, 4, 3)
