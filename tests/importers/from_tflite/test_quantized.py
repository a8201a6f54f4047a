"""Quantized TFLite files keep their weights and scales, and need no calibration."""

import numpy as np
import pytest

import cnna
from cnna.errors import CnnaError
from cnna.importers.sources import import_model
from cnna.quantize import emulation
from cnna.quantize.quality import signal_to_noise
from tests.cores import CONFIGS, assert_exact, driver_for
from tests.shared_data import shared_case
from tests.tflite_models import Model, source_outputs


class Quantized(Model):
    """int8 and int16 maps have a scale for each channel of int8 weights, and uint8 has one."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype

    def grid(self, low, high):
        if self.dtype == "int16":
            return {"dtype": "int16", "scale": max(-low, high) / 32767}
        scale = (high - low) / 255
        zero = np.iinfo(self.dtype).min - round(low / scale)
        return {"dtype": self.dtype, "scale": scale, "zero": zero}

    def terms(self, x, shape, axis=0):
        """The weights and the bias of a layer that reads x."""
        outputs, integers = shape[axis], self.rng.integers(-100, 101, shape)
        scale = (np.prod(shape) / outputs) ** -0.5 / 60
        if self.dtype == "uint8":
            weights = self.constant((integers + 110).astype(np.uint8), scale=scale, zero=110)
        else:
            scale = scale * self.rng.uniform(0.5, 1, outputs)
            weights = self.constant(integers.astype(np.int8), scale=scale, axis=axis)
        step = scale * self.graph.tensors[x].quantization.scale[0]
        dtype = "int64" if self.dtype == "int16" else "int32"
        bias = np.rint(self.rng.normal(0, 0.2, outputs) / step).astype(dtype)
        bias = self.constant(bias, dtype=dtype, scale=step)
        return weights, bias


def network(dtype, float_ends=False):
    m = Quantized(dtype)
    if float_ends:
        x = m.QUANTIZE(m.input(8, 8, 3), **m.grid(-3, 3.5))
    else:
        x = m.input(8, 8, 3, **m.grid(-3, 3.5))
    # This ReLU is only in the range, if that has a zero point.
    x = m.CONV_2D(x, *m.terms(x, (8, 3, 3, 3)), **m.grid(0, 3))
    padded = m.PAD(x, [[0, 0], [1, 1], [1, 1], [0, 0]], **m.grid(0, 3))
    terms = m.terms(x, (1, 3, 3, 8), axis=3)
    options = {"padding": 1, "depthMultiplier": 1, "fusedActivationFunction": 3}
    y = m.DEPTHWISE_CONV_2D(padded, *terms, **options, **m.grid(0, 6))
    y = m.ADD(x, y, potScaleInt16=False, **m.grid(-1, 5))
    y = m.MAX_POOL_2D(y, filterHeight=2, filterWidth=2, stride=(2, 2), **m.grid(-1, 5))
    y = m.FULLY_CONNECTED(y, *m.terms(y, (16, 128)), **m.grid(-4, 5))
    return m, m.DEQUANTIZE(y) if float_ends else y


@pytest.mark.parametrize("float_ends", [False, True])
@pytest.mark.parametrize(
    ("dtype", "bits", "least"), [("int8", 8, 30), ("uint8", 8, 30), ("int16", 16, 70)]
)
def test_each_kind_of_file(tmp_path, dtype, bits, least, float_ends):
    m, y = network(dtype, float_ends)
    path, samples = m.save(tmp_path, y), m.samples()
    net = cnna.export(path)
    assert net.graph.format.bits == bits and not net.provenance["warnings"]
    assert net.provenance["check"]["against"] == "LiteRT"
    assert all(layer.is_integer for layer in net.graph.layers)
    assert signal_to_noise(source_outputs(path, samples)[0], net.predict(samples)) > least
    stored = m.model.buffers[1].data.view("uint8" if dtype == "uint8" else "int8")
    integers = stored.reshape(8, 3, 3, 3).astype(int) - (110 if dtype == "uint8" else 0)
    np.testing.assert_array_equal(net.graph.layers[0].weights, integers.transpose(0, 3, 1, 2))


def assert_emulates(m, outputs, folder, step):
    path, samples = m.save(folder, outputs), m.samples()
    found = emulation.predict(import_model(path).graph, samples)
    for ours, theirs in zip(found, source_outputs(path, samples), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1.01 * step)
        assert np.isclose(ours, theirs, atol=step / 10).mean() > 0.9


def test_uint8_ends_around_int8_and_quantized_constants(tmp_path):
    m = Quantized("int8")
    x = m.QUANTIZE(m.input(4, 4, 2, **Quantized("uint8").grid(-3, 3)), **m.grid(-3, 3))
    x = m.MUL(x, m.constant(np.int8([-100, 77]), scale=0.01, zero=7), **m.grid(-3, 3))
    border = m.constant(np.int8(50), **m.grid(-3, 3))
    x = m.PADV2(x, [[0, 0], [1, 0], [0, 1], [0, 0]], border, **m.grid(-3, 3))
    assert_emulates(m, m.QUANTIZE(x, **Quantized("uint8").grid(-3, 3)), tmp_path, 6 / 255)


def test_a_bias_has_the_steps_of_its_sum(tmp_path):
    m = Quantized("int8")
    x = m.input(4, 4, 2, **m.grid(-3, 3))
    weights, bias = m.terms(x, (8, 1, 1, 2))
    y = m.CONV_2D(x, weights, bias, **m.grid(-3, 3))
    m.graph.tensors[bias].quantization.scale[0] *= 2
    assert_emulates(m, y, tmp_path, 6 / 255)
    m.graph.tensors[weights].quantization.scale[1] *= 256
    with pytest.raises(CnnaError, match="its bias's scale is far from"):
        import_model(m.save(tmp_path, y))


def test_a_cast_gives_the_integers(tmp_path):
    m = Quantized("uint8")
    assert_emulates(m, m.CAST(m.input(4, 4, 2, **m.grid(-3, 2))), tmp_path, 0.01)


@pytest.mark.parametrize("bits", [4, 8])
def test_fake_quantization(tmp_path, bits):
    m = Model()
    weights = m.FAKE_QUANT(m.weights(5, 32), min=-0.3, max=0.4, numBits=bits, shape=(5, 32))
    y = m.FULLY_CONNECTED(m.input(32), weights, None)
    y = m.FAKE_QUANT(y, min=-1.0, max=2.2, numBits=bits)
    assert_emulates(m, y, tmp_path, 3.2 / (2**bits - 1))


def test_weights_of_four_bits(tmp_path):
    m = Quantized("int8")
    pairs = m.rng.integers(0, 256, 96, np.uint8)
    weights = m.constant(pairs, dtype="int4", shape=(6, 32), scale=0.05)
    y = m.FULLY_CONNECTED(m.input(32, **m.grid(-3, 3)), weights, None, **m.grid(-4, 4))
    assert_emulates(m, y, tmp_path, 8 / 255)


def test_tensorflow_1_calls_signed_weights_unsigned(tmp_path):
    m = Model()
    weights = m.constant(m.rng.integers(-127, 128, (6, 32), np.int8), dtype="uint8", scale=0.01)
    path, samples = m.save(tmp_path, m.FULLY_CONNECTED(m.input(32), weights, None)), m.samples()
    found = cnna.export(path, samples).predict(samples)
    assert signal_to_noise(source_outputs(path, samples)[0], found) > 35


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ({"dtype": "int32", "scale": 0.1}, "map of 32 bits"),
        ({"dtype": "int2", "scale": 0.1}, "type INT2"),
        ({"dtype": "int8", "scale": -0.1}, "scale is negative"),
        ({"dtype": "int8", "scale": 1e30}, "absurdly large"),
        ({"dtype": "int8", "scale": 0.1, "zero": 300}, "zero point lies outside int8"),
        ({"dtype": "int32", "scale": 0.1, "zero": 5}, "int32 has a zero point"),
    ],
)
@pytest.mark.parametrize("at_the_input", [False, True])
def test_refusals(tmp_path, kind, message, at_the_input):
    m = Model()
    y = m.DEQUANTIZE(m.input(4, **kind)) if at_the_input else m.QUANTIZE(m.input(4), **kind)
    with pytest.raises(CnnaError, match=message):
        import_model(m.save(tmp_path, y))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("resnet8_float", 45), ("resnet8_int8", 20)])
def test_mlperf_tinys_resnet(name, least):
    model, x, (y,) = shared_case("quantized", name)
    net = cnna.export(model, x, "q2.14") if "float" in name else cnna.export(model)
    assert net.provenance["check"]["against"] == "LiteRT" and not net.provenance["warnings"]
    assert signal_to_noise(y, net.predict(x)) >= least
    with driver_for(CONFIGS["default" if net.graph.format.bits == 16 else "8x24-8bit"]) as driver:
        assert_exact(driver, net, x[:1], keep_all=False)
        on_core = filter(driver.program.partition.on_core, net.graph.layers)
        assert sum(map(net.graph.macs, on_core)) >= 0.99 * net.graph.total_macs
