"""ONNX models that are quantized already, against their runtimes."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnxruntime.quantization import QuantFormat, QuantType

import cnna
from cnna import CnnaError
from cnna.errors import CheckError
from cnna.importers.from_onnx import integers, runtimes
from cnna.importers.from_onnx.node import QUANTIZED_OPERATORS
from cnna.quantize.quality import signal_to_noise
from tests.onnx_models import Model, random_model
from tests.quantized_models import Quantized, runtime_outputs, statically_quantized

pytestmark = pytest.mark.filterwarnings("ignore::cnna.quantize.ExportWarning")

_OPERATORS = {"quant_format": QuantFormat.QOperator}
_UNSIGNED = {"activation_type": QuantType.QUInt8}
_CONTRIB = {"per_channel": True, "extra_options": {"UseQDQContribOps": True}}
_PAIRS = {"ActivationSymmetric": True, "AddQDQPairToWeight": True, "DedicatedQDQPair": True}
WAYS = {
    "qdq": ({"per_channel": True}, 8),
    "qdq uint8 weights": ({**_UNSIGNED, "weight_type": QuantType.QUInt8}, 8),
    "qdq float weights": ({"per_channel": True, "extra_options": _PAIRS}, 8),
    "qdq int4 weights": ({**_CONTRIB, "weight_type": QuantType.QInt4}, 8),
    "qdq uint16": ({**_CONTRIB, "activation_type": QuantType.QUInt16}, 16),
    "qoperator": (_OPERATORS, 8),
    "qoperator uint8": ({**_OPERATORS, **_UNSIGNED, "per_channel": True}, 8),
}


def agreement(net, model, samples):
    ours = net.predict(samples if len(samples) > 1 else samples[0])
    ours = ours if isinstance(ours, list) else [ours]
    return min(map(signal_to_noise, runtime_outputs(model, samples), ours))


def every_operator():
    m = Model(opset=17)
    x = m.Relu(m.conv(m.input(3, 12, 12), 3, 8))
    x = m.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    x = m.Add(m.LeakyRelu(m.conv(x, 8, 8), alpha=0.1), x)
    x = m.Concat(
        m.Mul(x, m.Sigmoid(x)), m.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4), axis=1
    )
    x = m.Resize(m.Pad(x, [0, 0, 1, 1] * 2), "", [1.0, 1.0, 2.0, 2.0])
    x = m.Flatten(m.GlobalAveragePool(m.Relu(m.conv(x, 16, 12))))
    x = m.Gemm(x, m.weights(10, 12), m.rng.normal(0, 0.3, 10), transB=1)
    return m.finish(m.Softmax(m.MatMul(x, m.weights(9, 10).T))), m.samples(16)


@pytest.mark.parametrize("way", WAYS)
def test_what_onnxruntime_writes(way):
    (options, bits), (model, samples) = WAYS[way], every_operator()
    model = statically_quantized(model, samples, **options)
    net = cnna.export(model)
    assert net.graph.format.bits == bits
    assert net.provenance["check"]["snr_db"] > 35
    assert not net.provenance["warnings"] and not net.provenance["timing_only"]
    assert {it.op for it in net.graph.layers if not it.is_integer} <= {"softmax", "activation"}
    assert agreement(net, model, samples) > 30


def test_that_model_has_every_qlinear_operator():
    model = statically_quantized(*every_operator(), **_OPERATORS)
    wanted = {op for op in QUANTIZED_OPERATORS if op.startswith(("QLinear", "QGemm"))}
    wanted.remove("QLinearWhere")  # which is the host's, and has a test of its own
    assert wanted <= {node.op_type for node in model.graph.node}


@pytest.mark.parametrize("op", ["QLinearLeakyRelu", "QLinearSigmoid"])
def test_a_table_without_its_last_zero_point_is_checked(op):
    m, zero = Quantized(), np.array(0, np.uint8)
    x = m.QuantizeLinear(m.input(3, 8, 8), 0.03, zero)
    y = getattr(m, op)(x, 0.03, zero, 0.01, domain="com.microsoft")
    net = cnna.export(m.finish(m.DequantizeLinear(y, 0.01, zero)))
    assert net.provenance["check"]["snr_db"] > 50


@pytest.mark.parametrize("seed", range(12, 36))
def test_random_models(seed):
    model, samples = random_model(seed)
    model = statically_quantized(model, samples, **list(WAYS.values())[seed % 5][0])
    net = cnna.export(model)
    assert net.provenance["check"]
    assert agreement(net, model, samples) > 25


def test_integer_inputs_and_outputs_are_real_values():
    m = Quantized()
    x = m.Transpose(m.input(5, 6, 3, kind=TensorProto.UINT8), perm=[0, 3, 1, 2])
    x = m.integer_conv(m.DequantizeLinear(x, 0.02, np.uint8(100)), 3, 4)
    model = m.finish(m.Flatten(m.QuantizeLinear(x, 0.03, np.int8(-20))))
    whole = m.rng.integers(0, 256, (4, 5, 6, 3), np.uint8)
    net = cnna.export(model)
    expected = (runtime_outputs(model, [whole])[0] + 20.0) * 0.03
    assert net.provenance["check"]["snr_db"] > 50
    assert signal_to_noise(expected, net.predict((whole - 100.0) * 0.02)) > 50


def test_sums_of_integers_with_constant_scales():
    m = Quantized()

    def real(sums, scale):
        return m.Mul(m.Cast(sums, to=TensorProto.FLOAT), scale)

    zero, kernel = np.uint8(120), m.rng.integers(0, 200, (4, 3, 3, 3), np.uint8)
    x = m.QuantizeLinear(m.input(3, 6, 6), 0.03, zero)
    x = m.ConvInteger(x, kernel, zero, np.uint8(100), pads=[1] * 4)
    x = m.Flatten(m.QuantizeLinear(m.Relu(real(x, 1e-4)), 0.02, np.uint8(0)))
    matrix = m.rng.integers(-127, 128, (144, 5), np.int8)
    model = m.finish(real(m.MatMulInteger(x, matrix), 1e-5))
    net = cnna.export(model)
    conv, dense = net.graph.layers
    np.testing.assert_array_equal(conv.weights, kernel.astype(int) - 100)
    np.testing.assert_array_equal(dense.weights.reshape(5, -1), matrix.T)
    assert net.graph.format.bits == 8 and agreement(net, model, m.samples()) > 45


def test_a_clip_between_the_pair_narrows_the_map():
    m = Quantized()
    terms = 0.25, np.int8(0)
    x = m.QuantizeLinear(m.integer_conv(m.pair(m.input(3, 8, 8), 0.03), 3, 4, largest=7), *terms)
    model = m.finish(m.DequantizeLinear(m.Clip(x, np.int8(-4), np.int8(3)), *terms))
    net, (x,) = cnna.export(model), m.samples()
    assert [layer.weight_bits for layer in net.graph.layers] == [4]
    assert set(np.unique(net.predict(x))) == set(np.arange(-4, 4) / 4)
    assert agreement(net, model, [x]) > 40


def test_pytorchs_form_takes_no_layers_of_its_own():
    """It casts between the pair, and puts each ReLU and pool between two pairs that are alike."""
    m = Quantized()

    def pair(x, scale, zero):
        scale = m.Constant(value=onnx.numpy_helper.from_array(np.array(scale, np.float32)))
        x = m.Cast(m.QuantizeLinear(x, scale, np.uint8(zero)), to=TensorProto.UINT8)
        return m.DequantizeLinear(x, scale, np.uint8(zero))

    x = pair(m.integer_conv(pair(m.input(3, 8, 8), 0.03, 128), 3, 4), 0.02, 90)
    x = pair(m.MaxPool(pair(m.Relu(x), 0.02, 90), kernel_shape=[2, 2]), 0.02, 90)
    model = m.finish(pair(m.integer_conv(x, 4, 4), 0.04, 128))
    net = cnna.export(model)
    assert [layer.op for layer in net.graph.layers] == ["conv", "maxpool", "conv"]
    assert agreement(net, model, m.samples()) > 40


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("fmt", [None, "q2.6"])
def test_scales_and_zero_points_along_an_axis(axis, fmt):
    m = Quantized()
    x = m.integer_conv(m.pair(m.input(3, 4, 5), 0.03), 3, 4)
    x = m.pair(x, [0.01, 0.02, 0.04, 0.03], [0, -10, 20, 5], axis=axis)
    model = m.finish(m.pair(m.integer_conv(x, 4, 4), 0.03))
    assert agreement(cnna.export(model, format=fmt), model, m.samples()) > 25


def test_padding_of_integers_means_the_integer():
    m = Quantized()
    terms = 0.03, np.uint8(100)
    x = m.Pad(m.QuantizeLinear(m.input(3, 4, 4), *terms), [0, 0, 1, 1] * 2)
    model = m.finish(m.pair(m.integer_conv(m.DequantizeLinear(x, *terms), 3, 4), 0.05))
    assert agreement(cnna.export(model), model, m.samples()) > 40


@pytest.mark.parametrize("fault", ["zero point", "scale"])
def test_the_check_catches_a_wrong_import(fault, monkeypatch):
    model = statically_quantized(*every_operator(), per_channel=True)
    right = integers.terms

    def wrong(node, place, shape, axis):
        scale, zero_point = right(node, place, shape, axis)
        if fault == "scale":
            return (scale[::-1] if len(shape) == 4 and scale.ndim else scale), zero_point
        return scale, zero_point * 0

    monkeypatch.setattr(integers, "terms", wrong)
    with pytest.raises(CheckError, match="differs from onnxruntime"):
        cnna.export(model)


def _float8(m, x):
    zero = helper.make_tensor("zero", TensorProto.FLOAT8E4M3FN, [], [0])
    return m.DequantizeLinear(m.QuantizeLinear(x, 0.1, m.Constant(value=zero)), 0.1)


@pytest.mark.parametrize(
    ("describe", "words"),
    [
        (
            lambda m, x: m.DynamicQuantizeLinear(x, outputs=3)[0],
            "DynamicQuantizeLinear.*statically",
        ),
        (_float8, "QuantizeLinear.*float8"),
        (lambda m, x: m.quant(x, 0.1, 24), "Quant.*map of 24 bits"),
        (lambda m, x: m.quant(x, 0.1, 2.5), "Quant.*2.5 bits"),
        (lambda m, x: m.MatMul(x, m.quant(np.eye(4), 2.0**-18, 20)), "MatMul.*weight of 20 bits"),
        (lambda m, x: m.quant(x, 0.1, 4, rounding_mode="UP"), "mode UP"),
        (lambda m, x: m.QLinearWhere(x, domain="com.microsoft"), "QLinearWhere"),
        (lambda m, x: m.MultiThreshold(x, domain="qonnx.custom_op.general"), "MultiThreshold"),
        (lambda m, x: m.Mul(m.integer_conv(m.pair(x, 0.1), 3, 2), np.nan), "NaN or infinite"),
        (lambda m, x: m.pair(x, 0.0), "scale is not a positive number"),
        (lambda m, x: m.pair(x, [0.1, 0.2], [0, 0]), "does not fit its inputs"),
        (lambda m, x: m.QuantizeLinear(x, m.ReduceMax(x)), "computed from the data"),
        (lambda m, x: m.QLinearConv(x, 0.1), "does not fit its inputs"),
    ],
)
def test_refusals_name_the_cause(describe, words):
    m = Quantized()
    with pytest.raises(CnnaError, match=f"(?s){words}"):
        cnna.export(m.finish(describe(m, m.input(3, 4, 4))))


# For inputs that are whole numbers of 1/16, from the QONNX specification.
@pytest.mark.parametrize(
    ("describe", "expected"),
    [
        (lambda m, x: m.quant(x, 0.31, 3), lambda x: np.clip(np.rint(x / 0.31), -4, 3) * 0.31),
        (
            lambda m, x: m.quant(x, 0.31, 3, narrow=1),
            lambda x: np.clip(np.rint(x / 0.31), -3, 3) * 0.31,
        ),
        (
            lambda m, x: m.quant(x, 0.31, 3, 2.25, signed=0, narrow=1),
            lambda x: (np.clip(np.rint(x / 0.31 + 2.25), 0, 6) - 2.25) * 0.31,
        ),
        (
            lambda m, x: m.quant(x, 0.25, 4, rounding_mode="FLOOR"),
            lambda x: np.clip(np.floor(x * 4), -8, 7) / 4,
        ),
        (
            lambda m, x: m.quant(x, 0.25, 4, rounding_mode="CEIL"),
            lambda x: np.clip(np.ceil(x * 4), -8, 7) / 4,
        ),
        (lambda m, x: m.quant(x, 0.5, 1), lambda x: np.where(x >= 0, 0.5, -0.5)),
        (lambda m, x: m.signs(x, 2.0), lambda x: np.where(x >= 0, 2, -2)),
        (lambda m, x: m.trunc(x, 1 / 16, 0.0, 8.0, 6.0), lambda x: np.floor(x * 4) / 16),
        (
            lambda m, x: m.trunc(x, 1 / 16, 0.0, 8.0, 0.25, 4.0),
            lambda x: np.clip(np.floor(x * 4), -8, 7) / 4,
        ),
    ],
)
def test_qonnx_quantizers(describe, expected):
    m = Quantized()
    x = np.arange(-64, 64, dtype=np.float32).reshape(1, 2, 8, 8) / 16
    net = cnna.export(m.finish(describe(m, m.quant(m.input(2, 8, 8), 1 / 16, 8))))
    np.testing.assert_allclose(net.predict(x), expected(x), atol=1e-3)


def test_qonnx_checks_the_import_where_it_is_installed():
    pytest.importorskip("qonnx")
    m = Quantized()
    weights = m.quant(m.weights(4, 3, 3, 3), m.rng.uniform(0.05, 0.1, (4, 1, 1, 1)), 4, narrow=1)
    x = m.Conv(m.quant(m.input(3, 6, 6), 0.03, 8), weights, kernel_shape=[3, 3])
    model, (x,) = m.finish(m.quant(m.Relu(x), 0.21, 4, signed=0)), m.samples(1)
    net = cnna.export(model)
    assert net.provenance["check"]["against"] == "qonnx"
    assert signal_to_noise(runtimes.in_qonnx(model)({"x0": x})[0], net.predict(x)) > 50
