"""Models that are quantized already, from their files to the RTL."""

import pytest
from onnxruntime.quantization import QuantFormat, QuantType

import cnna
from cnna.compiler.partition import partition
from cnna.quantize.quality import signal_to_noise
from tests.cores import CONFIGS, assert_exact, driver_for
from tests.onnx_models import random_model
from tests.quantized_models import few_bits, statically_quantized
from tests.shared_data import shared_case

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::cnna.quantize.ExportWarning")]


def assert_in_the_core(net, x, core):
    graph = net.graph
    assert not any(map(graph.macs, partition(graph).on_host))
    with driver_for(CONFIGS[core]) as driver:
        assert_exact(driver, net, x)


@pytest.mark.parametrize(("name", "fmt"), [("qdq_int8", "q2.6"), ("espcn_qonnx", "q2.14")])
def test_published_models(name, fmt):
    model, x, (y,) = shared_case("quantized", name)
    net = cnna.export(model)
    assert str(net.graph.format) == fmt and not net.provenance["timing_only"]
    notes = [note for note in net.provenance["warnings"] if "not checked" not in note]
    assert ["range of Q2.14" in note for note in notes] == [True] * (fmt == "q2.14")
    assert signal_to_noise(y, net.predict(x)) >= 40
    assert_in_the_core(net, x[:1], "default")


@pytest.mark.parametrize("seed", range(12, 20))
def test_random_models(seed):
    model, samples = random_model(seed)
    options = {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8}
    model = statically_quantized(model, samples, **options if seed % 2 else {})
    net, x = cnna.export(model), [array[:2] for array in samples]
    core = "4x8-paired" if net.graph.format.bits == 8 else "4x8"
    assert_in_the_core(net, x if len(x) > 1 else x[0], core)


@pytest.mark.parametrize("bits", [1, 4])
def test_fitted_thresholds(bits):
    model, x = few_bits(bits)
    assert_in_the_core(cnna.export(model), x[:1], "4x8-paired")
