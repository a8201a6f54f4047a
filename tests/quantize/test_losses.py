"""Export tells of a part of an output that is lost, however good the average is."""

import numpy as np
import pytest
from onnxruntime.quantization import QuantFormat, QuantType

import cnna
from cnna.quantize.quality import signal_to_noise
from tests.onnx_models import Model, random_model
from tests.quantized_models import runtime_outputs, statically_quantized
from tests.shared_data import shared_case

pytestmark = pytest.mark.filterwarnings("ignore::cnna.ExportWarning")


@pytest.mark.parametrize(("format", "least_db"), [("q2.14", 45), ("q2.6", 20)])
def test_scores_survive_beside_boxes_in_pixels(format, least_db):
    model, x, (y,) = shared_case("hard", "pixel_boxes_and_scores")
    net = cnna.export(model, x, format)
    assert signal_to_noise(y[:, 4:], net.predict(x)[:, 4:]) >= least_db
    assert not net.provenance["warnings"]


@pytest.mark.parametrize(("format", "apart"), [("q2.14", 1e-4), ("q2.6", 1e-2)])
def test_a_lost_channel_is_named(format, apart):
    """Channel 2 is the small difference of two inputs."""
    m = Model()
    weights = np.float32([[1, 0], [0, 1], [1, -1]]).reshape(3, 2, 1, 1)
    model = m.finish(m.Conv(m.input(2, 8, 8), weights))
    (x,) = m.samples()
    x[:, 1] = x[:, 0] + apart * x[:, 1]
    provenance = cnna.export(model, x, format).provenance
    (warning,), (output,) = provenance["warnings"], provenance["quality"]["outputs"]
    assert "far less in 1 of its 3 channels: channel 2 has" in warning
    assert (
        output["channel_snr_db"][2] < 10 < 30 < min(output["snr_db"], *output["channel_snr_db"][:2])
    )


@pytest.mark.parametrize(("format", "gain"), [("q2.14", 1e-4), ("q2.6", 1e-2)])
def test_one_lost_sample_is_named_but_a_blank_one_is_not(format, gain):
    m = Model()
    model = m.finish(m.Conv(m.input(3, 8, 8), m.weights(4, 3, 3, 3)))
    (x,) = m.samples(16)
    x[3], x[11] = 1e-6, x[11] * gain
    (warning,) = cnna.export(model, x, format).provenance["warnings"]
    assert "far less on 1 of 16 samples: sample 11 " in warning


@pytest.mark.parametrize("samples", [1, 2, 16])
def test_many_logits_raise_no_false_alarm(samples):
    m = Model()
    model = m.finish(m.Gemm(m.input(64), m.weights(1000, 64), transB=1))
    assert not cnna.export(model, m.samples(samples), "q2.6").provenance["warnings"]


def test_nor_does_a_single_answer_that_lies_near_zero():
    m = Model()
    model = m.finish(m.Gemm(m.input(3), np.float32([[1, -1, 0.3]]), transB=1))
    (x,) = m.samples(16)
    x[5] = 1, 1.0003, 0
    provenance = cnna.export(model, x, "q2.6").provenance
    assert provenance["quality"]["sample_snr_db"][5] < 5 and not provenance["warnings"]


def test_a_lost_field_of_a_detectors_table():
    m = Model()
    x = m.input(2, 2, 4)
    fields = m.Concat(m.Sigmoid(m.conv(x, 2, 5)), m.Conv(x, np.float32([[[[1]], [[-1]]]])), axis=1)
    model = m.finish(m.Transpose(m.Reshape(fields, [0, 6, 8]), perm=[0, 2, 1]))
    (x,) = m.samples()
    x[:, 1] = x[:, 0] + 1e-4 * x[:, 1]
    (warning,) = cnna.export(model, x).provenance["warnings"]
    assert "1 of its 6 channels: channel 5 has" in warning


def test_a_model_that_rounds_too_coarsely_to_be_matched_says_so():
    """It ends in a softmax whose scores are a few steps of 1/256."""
    source, x = random_model(1)
    options = {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8}
    model = statically_quantized(source, x, **options)
    net = cnna.export(model, x)
    (warning,) = net.provenance["warnings"]
    assert signal_to_noise(runtime_outputs(model, x)[0], net.predict(x)) < 20
    assert "two correct runtimes may differ this much" in warning
