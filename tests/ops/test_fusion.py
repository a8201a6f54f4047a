"""Which layers a model becomes. Every case is also held to onnxruntime's numbers."""

import numpy as np
import pytest

from cnna.graph import floats
from cnna.importers.sources import import_model
from cnna.ops import Host
from cnna.quantize.quality import signal_to_noise
from tests.onnx_models import Model, source_outputs

TO_FIRST, TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
POOL = {"kernel_shape": [2, 2], "strides": [2, 2]}
BORDER = [0, 0, 1, 2, 0, 0, 1, 0]


def imported(m, *outputs):
    model, samples = m.finish(*outputs), m.samples(2)
    graph = import_model(model).graph
    pairs = zip(source_outputs(model, samples), floats.predict(graph, samples), strict=True)
    for expected, found in pairs:
        assert found.shape == expected.shape
        assert signal_to_noise(expected, found) > 100
    return graph


def ops(m, *outputs):
    layers = imported(m, *outputs).layers
    return " ".join(f"host:{x.op}" if isinstance(x, Host) else x.op for x in layers)


@pytest.fixture
def m():
    return Model()


@pytest.fixture
def x(m):
    return m.conv(m.input(3, 8, 6), 3, 4)


def test_batch_norm_bias_and_activations_fold_into_the_convolution(m, x):
    y = m.Relu(m.Add(m.batch_norm(x, 4), np.ones((4, 1, 1))))
    assert ops(m, m.Mul(m.Min(y, 2.0), 0.5)) == "conv"


def test_a_tensor_with_two_readers_is_not_changed(m, x):
    assert ops(m, m.Relu(x), x) == "conv activation"


def test_a_residual_joins_the_convolution_that_runs_last(m, x):
    skip, main = m.conv(x, 4, 4, side=1), m.conv(m.Relu(m.conv(x, 4, 4)), 4, 4)
    layers = imported(m, m.Relu(m.Add(skip, main))).layers
    assert [len(layer.inputs) for layer in layers] == [1, 1, 1, 2]
    assert (layers[-1].name, layers[-1].activation.low) == (main, 0)


def test_an_add_after_activations_stands_alone(m, x):
    x = m.Relu(x)
    assert ops(m, m.Add(x, m.Relu(m.conv(x, 4, 4)))) == "conv conv add"


@pytest.mark.parametrize(("slope", "expected"), [(0.1, ""), (-0.5, " activation")])
def test_only_a_rising_activation_moves_before_a_max_pool(m, x, slope, expected):
    assert ops(m, m.LeakyRelu(m.MaxPool(x, **POOL), alpha=slope)) == "conv maxpool" + expected


@pytest.mark.parametrize(("side", "expected"), [(1, "conv conv"), (3, "conv scale conv")])
def test_a_shift_folds_forwards_only_where_there_is_no_padding(m, x, side, expected):
    assert ops(m, m.conv(m.batch_norm(m.Relu(x), 4), 4, 2, side)) == expected


def test_zero_padding_folds_into_a_convolution_and_other_padding_does_not(m, x):
    zero, one = (m.conv(m.Pad(x, BORDER, value), 4, 2) for value in (0.0, 1.0))
    assert ops(m, zero, one) == "conv conv host:pad conv"


@pytest.mark.parametrize("rectified", [False, True])
def test_zero_padding_folds_into_a_max_pool_only_after_relu(m, x, rectified):
    y = m.MaxPool(m.Pad(m.Relu(x) if rectified else x, BORDER), kernel_shape=[3, 3])
    assert ops(m, y) == ("conv maxpool" if rectified else "conv pad maxpool")


def test_zero_padding_counts_in_the_average_pool_that_it_joins(m, x):
    assert ops(m, m.AveragePool(m.Pad(x, BORDER), kernel_shape=[3, 3])) == "conv avgpool"


@pytest.mark.parametrize("channels", [1, 3, 7])
def test_channels_last_needs_no_host(m, channels):
    x = m.Sub(m.input(4, 6, channels), np.arange(channels) + 0.5)
    x = m.Pad(x, [0, 1, 1, 0, 0, 1, 1, 0])
    for before in (channels, 5):
        x = m.Transpose(m.conv(m.Transpose(x, perm=TO_FIRST), before, 5), perm=TO_LAST)
        x = m.Relu(m.Mul(x, np.arange(5.0) - 2))
    assert ops(m, x, m.MatMul(m.Flatten(x), m.weights(240, 3))) == "scale conv conv dense"


def test_a_flat_input_takes_the_shape_that_the_model_gives_it(m):
    x = m.Reshape(m.Div(m.input(60), 255.0), [-1, 2, 5, 6])
    assert ops(m, m.conv(x, 2, 3)) == "conv"


def test_a_batch_norm_between_flatten_and_dense_folds(m, x):
    y = m.batch_norm(m.Flatten(m.Transpose(m.Relu(x), perm=TO_LAST)), 192)
    assert ops(m, m.Gemm(y, m.weights(192, 3))) == "conv dense"


def test_split_and_shuffle_run_in_the_core(m, x):
    y = m.Reshape(m.Concat(x, m.conv(x, 4, 4), axis=1), [-1, 2, 4, 8, 6])
    y = m.Reshape(m.Transpose(y, perm=[0, 2, 1, 3, 4]), [-1, 8, 8, 6])
    left, right = m.Split(y, [4, 4], axis=1, outputs=2)
    assert ops(m, m.conv(left, 4, 2), right) == "conv conv concat split conv split"


def test_upsampling_is_recognised_when_it_is_spelt_as_a_tile(m, x):
    y = m.Tile(m.Reshape(x, [-1, 4, 8, 1, 6, 1]), [1, 1, 1, 2, 1, 3])
    assert ops(m, m.conv(m.Reshape(y, [-1, 4, 16, 18]), 4, 2)) == "conv upsample conv"


def test_a_mean_over_the_map_is_a_pool(m, x):
    y = m.ReduceMean(m.Transpose(x, perm=TO_LAST), [1, 2], keepdims=0)
    assert ops(m, y) == "conv avgpool"


def test_a_transposed_convolution_multiplies_in_the_core(m, x):
    y = m.Relu(m.ConvTranspose(x, m.weights(4, 3, 2, 2), strides=[2, 2]))
    assert ops(m, y) == "conv conv host:pixel_shuffle"


def test_arithmetic_between_host_layers_is_not_rounded(m, x):
    y = m.Log(m.Add(m.Softmax(x, axis=1), 1e-6))
    assert ops(m, y) == "conv host:softmax host:scale host:log"
