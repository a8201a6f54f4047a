"""Users' models, from their files to the RTL."""

import re
from dataclasses import replace

import numpy as np
import onnx
import pytest

import cnna
from cnna.compiler import paging
from cnna.hardware import isa
from cnna.ops import Host
from cnna.quantize.quality import signal_to_noise
from tests import onnx_models
from tests.cores import CONFIGS, assert_exact, driver_for
from tests.shared_data import TODAYS, shared_case, shared_folders

pytestmark = pytest.mark.slow


def check_shared(part, name):
    model, x, (y,) = shared_case(part, name)
    net = cnna.export(model, x)
    assert net.provenance["check"]["snr_db"] > 70  # one of them is in float16
    ours = net.predict(x)
    assert ours.shape == y.shape
    assert signal_to_noise(y, ours) >= 45
    on_host = {layer.op for layer in net.graph.layers if isinstance(layer, Host)}
    assert on_host <= {"softmax", "pixel_shuffle"}
    with driver_for(CONFIGS["default"]) as driver:
        assert_exact(driver, net, x[:1])


@pytest.mark.parametrize("name", shared_folders("models"))
def test_published_models(name):
    check_shared("models", name)


@pytest.mark.parametrize("name", shared_folders("cases"))
def test_hard_cases(name):
    check_shared("cases", name)


@pytest.mark.parametrize(("part", "name"), TODAYS)
def test_todays_networks_take_one_start(part, name):
    model, x, answers = shared_case(part, name)
    net = cnna.export(model, x)
    assert not net.provenance["warnings"]
    ours = net.predict(x)
    assert min(map(signal_to_noise, answers, ours if len(answers) > 1 else [ours])) >= 45
    with driver_for(CONFIGS["default"]) as driver:
        assert_exact(driver, net, x[:1], keep_all=False)
        assert driver.program.starts == 1


def test_tables_outlive_the_cuts_of_paging():
    """Each start loads its table anew, though the layers share one."""
    m = onnx_models.Model()
    y = m.input(8, 5, 5)
    for _ in range(4):
        y = m.Mish(m.conv(y, 8, 8))
    (x,) = m.samples(2)
    net = cnna.export(m.finish(y), x)
    with driver_for(CONFIGS["4x8"]) as driver:
        driver.install(paging.Pager(driver.compilation(net.graph), 256).program(budget=0))
        for run in driver.program.runs:
            codes = run.linked([0] * 100).reshape(-1, isa.INSTRUCTION_BYTES)
            stores = [isa.STORE.unpack(c.tobytes()) for c in codes if c[0] == isa.Opcode.STORE]
            assert all([store["load_table"] for store in stores if store["gate"]][:1])
        assert len(driver.program.runs) > 2
        np.testing.assert_equal(net.decode(driver.infer(net.encode(x[:1]))), net.predict(x[:1]))


def test_a_core_without_gates_leaves_them_to_the_host():
    model, x, _ = shared_case("hard", "squeeze_excite")
    with driver_for(replace(CONFIGS["4x8"], gating=0)) as driver:
        assert_exact(driver, cnna.export(model, x), x[:1], keep_all=False)
        assert re.search("lacks smooth activations.* with gating=1", *driver.program.warnings)
        assert driver.program.starts > 1


def check_on_two_cores(model, samples):
    for core, fmt in (("4x8", "q2.14"), ("8x24-8bit", "q2.6")):
        with driver_for(CONFIGS[core]) as driver:
            net = cnna.export(model, samples, fmt)
            assert_exact(driver, net, [x[:2] for x in samples], keep_all=False)


@pytest.mark.parametrize("seed", range(12))
def test_random_onnx_graphs(seed, tmp_path):
    model, samples = onnx_models.random_model(seed, host=seed % 2 == 0)
    onnx.save(model, tmp_path / "model.onnx")
    check_on_two_cores(tmp_path / "model.onnx", samples)


@pytest.mark.parametrize("seed", range(6))
def test_random_keras_graphs(seed):
    from tests import keras_models

    check_on_two_cores(*keras_models.random_model(seed, host=seed % 2 == 0))
