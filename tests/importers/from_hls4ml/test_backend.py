"""The hls4ml backend, with the real package. cnna must be installed, for its entry point."""

import subprocess
import sys

import hls4ml
import numpy as np
import pytest

import cnna
from cnna.errors import CnnaError
from cnna.quantize.quality import signal_to_noise
from tests.keras_models import keras, layers, randomized, samples_for, source_outputs

X = np.random.default_rng(0).uniform(0, 255, (6, 12, 12, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def model():
    steps = [
        layers.Conv2D(4, 3, padding="same", dilation_rate=2, activation="relu"),
        layers.BatchNormalization(),
        layers.DepthwiseConv2D(3),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(4),
    ]
    return randomized(keras.Sequential([keras.Input(X.shape[1:]), *steps]))


def convert(model, folder, **options):
    return hls4ml.converters.convert_from_keras_model(
        model, backend="CNNA", output_dir=str(folder / "out"), project_name="net", **options
    )


@pytest.mark.parametrize("granularity", ["model", "name"])
def test_convert_compile_predict_and_build(model, granularity, tmp_path):
    config = hls4ml.utils.config_from_keras_model(model, granularity, backend="CNNA")
    converted = convert(model, tmp_path, hls_config=config, calibration=X, io_type="io_stream")
    converted.compile()
    converted.compile()
    y = converted.predict(X)
    assert signal_to_noise(source_outputs(model, [X])[0], y) > 60  # so the dilation is there
    np.testing.assert_array_equal(converted.predict(X.reshape(len(X), -1)), y)
    np.testing.assert_array_equal(converted.predict(X[0]), y[0])
    (tmp_path / "out" / "net.cnna").unlink()
    report = converted.build(csim=False)
    assert report["check"]["against"] == "Keras"
    np.testing.assert_array_equal(cnna.load(report["path"]).predict(X), y)


def test_without_calibration_the_first_prediction_gives_it(model, tmp_path):
    converted = convert(model, tmp_path)
    with pytest.raises(CnnaError, match="compile"):
        converted.predict(X)
    with pytest.warns(UserWarning, match="timing only"):
        converted.compile()
    with pytest.warns(UserWarning, match="now calibrated"):
        y = converted.predict(X)
    assert signal_to_noise(source_outputs(model, [X])[0], y) > 60
    converted.predict(10 * X)
    converted.write()
    np.testing.assert_array_equal(cnna.load(tmp_path / "out" / "net.cnna").predict(X), y)


@pytest.mark.parametrize("name", ["x.npy", "x.dat"])
def test_the_test_bench_inputs_calibrate(model, name, tmp_path):
    np.save(tmp_path / "x.npy", X)
    np.savetxt(tmp_path / "x.dat", X.reshape(len(X), -1))
    convert(model, tmp_path, input_data_tb=str(tmp_path / name), format="q2.6").write()
    expected = cnna.export(model, X, "q2.6").predict(X)
    np.testing.assert_array_equal(cnna.load(tmp_path / "out" / "net.cnna").predict(X), expected)


def test_the_options_for_a_core_reach_the_export(tmp_path):
    model = randomized(
        keras.Sequential([keras.Input((6,)), layers.Dense(5, "relu"), layers.Dense(3)])
    )
    options = {"format": "q2.6", "dense_bits": 4, "first_core": True}
    convert(model, tmp_path, calibration=samples_for(model)[0], **options).write()
    graph = cnna.load(tmp_path / "out" / "net.cnna").graph
    assert [layer.weight_bits for layer in graph.layers] == [4, 4]
    assert not any(tensor.zero_points.any() for tensor in graph.tensors.values())


def test_several_inputs_and_outputs(tmp_path):
    a, b = keras.Input((8, 2)), keras.Input((8, 2))
    x = layers.Add()([layers.Conv1D(2, 3, padding="same")(a), b])
    outputs = [layers.ReLU()(x), layers.Dense(3, "softmax")(layers.GlobalAveragePooling1D()(x))]
    model = randomized(keras.Model([a, b], outputs))
    samples = samples_for(model)
    converted = convert(model, tmp_path, calibration=samples)
    converted.compile()
    for expected, y in zip(source_outputs(model, samples), converted.predict(samples), strict=True):
        assert signal_to_noise(expected.reshape(len(y), -1), y) > 60


def test_an_onnx_model(tmp_path):
    from onnx import TensorProto, helper, numpy_helper, shape_inference

    weights, x = np.random.default_rng(0).normal(size=(2, 5, 5)).astype(np.float32)
    given, wanted = (helper.make_tensor_value_info(n, TensorProto.FLOAT, (1, 5)) for n in "xy")
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["sums"], "dense"),
        helper.make_node("Relu", ["sums"], ["y"], "relu"),
    ]
    graph = helper.make_graph(
        nodes, "g", [given], [wanted], [numpy_helper.from_array(weights, "w")]
    )
    graph.value_info.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, (5, 5)))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    converted = hls4ml.converters.convert_from_onnx_model(
        shape_inference.infer_shapes(model), str(tmp_path), backend="CNNA", calibration=x
    )
    converted.compile()
    assert signal_to_noise(np.maximum(x @ weights, 0), converted.predict(x)) > 60


def test_a_misspelt_option_is_refused(model, tmp_path):
    with pytest.raises(CnnaError, match="no option 'calib'"):
        convert(model, tmp_path, calib=X)


def test_importing_hls4ml_loads_little_of_cnna(tmp_path):
    code = "import hls4ml, sys; hls4ml.backends.get_backend('CNNA'); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "failed" not in printed
    assert not {"cnna.network", "cnna.quantize", "tensorflow"} & set(printed.split())
