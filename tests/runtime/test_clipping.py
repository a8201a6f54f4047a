"""An input that the network cannot hold is reported, and warned of once."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import cnna
from cnna.data import read_data_for
from cnna.graph import Format, Tensor
from cnna.network import Preprocessing
from tests.builder import Builder
from tests.onnx_models import Model
from tests.runtime.test_accelerator import SMALL
from tests.shared_data import shared_folders, shared_path

DEMO = cnna.demo_folder()


@pytest.fixture
def heard():
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", cnna.RunWarning)
        yield heard


@pytest.fixture(scope="module")
def demo():
    net = cnna.load(DEMO / "fashion_vgg.cnna")
    return net, read_data_for(net, DEMO / "images").array()


def held(net):
    return net.graph.format.highest * net.graph.format.step(
        net.graph.tensors[net.graph.inputs[0].tensor].scale
    )


def loaded(net, **hardware):
    accelerator = cnna.Accelerator(**hardware)
    accelerator.load(net)
    return accelerator


def test_a_zero_point_moves_the_range(heard):
    b = Builder(0, (2, 5, 5), Format(2, 6), samples=1)
    b.tensors[b.input] = Tensor.fixed((2, 5, 5), b.fmt, 1.0, [-128, 127])
    accelerator = loaded(b.finish(b.conv(b.input, 4))[0])
    x = np.ones((1, 2, 5, 5)) * [[[3.9]], [[-3.9]]]
    accelerator.predict(x)
    assert accelerator.report.input_saturated == 0 and not heard
    accelerator.predict(np.abs(x))
    assert accelerator.report.input_saturated == 0.5
    assert "span 3.9 to 3.9, and the network holds -3.99 to 0.00781" in str(heard[0].message)


@pytest.mark.parametrize("backend", ["ref", "rtl"])
def test_the_share_is_of_the_values_that_no_integer_holds(heard, backend):
    b = Builder(0, (4, 5, 5), samples=2)
    net, x = b.finish(b.conv(b.input, 4))
    fmt, x = net.graph.format, np.zeros(x.shape)
    steps = [fmt.highest + 0.4, fmt.lowest - 0.4, fmt.highest + 0.6, fmt.lowest - 0.6, 1e300]
    x.flat[:5] = np.multiply(steps, held(net) / fmt.highest)
    with loaded(net, backend=backend, overrides=SMALL) as accelerator:
        accelerator.predict(x)
        assert accelerator.report.as_dict()["input_saturated"] == 3 / 200
        accelerator.predict(x[1])
        assert accelerator.report.input_saturated == 0


def test_one_warning_for_each_load_points_at_the_callers_line(heard, demo):
    net, x = demo
    accelerator = loaded(net)
    for _ in range(3):
        accelerator.predict(x[:2] * 20)
    accelerator.load(net)
    accelerator.benchmark(x[:2] * 20, seconds=0.01)
    assert [(each.category, each.filename) for each in heard] == [(cnna.RunWarning, __file__)] * 2


def test_the_warning_names_the_likely_cause(heard, demo):
    net, x = demo
    raw = replace(net, preprocessing=Preprocessing.for_input(x.shape[1:], "raw"))
    for network, given, cause in (
        (net, x * 20, "scaled otherwise than the calibration"),
        (net, x * 255, "Give pictures as uint8"),
        (cnna.Network(net.graph), (x * 255).astype(np.uint8), "export the model with its prepro"),
        (raw, DEMO / "images" / "bag", "not prepared as pictures now are"),
    ):
        loaded(network).predict(given)
        assert cause in str(heard.pop().message) and not heard


def test_one_spoilt_sample_is_not_hidden_by_the_others(heard, demo):
    net, x = demo
    accelerator = loaded(net)
    accelerator.predict(np.concatenate([x, x, x, x, x[:1] * 255]))
    assert accelerator.report.input_saturated < 0.01 and len(heard) == 1


def test_a_trimmed_background_an_outlier_and_random_samples_stay_silent(heard, demo):
    net, x = demo
    accelerator, spike = loaded(net), x[:1].copy()
    spike.flat[0] = 1000
    accelerator.predict(spike)
    accelerator.predict(np.full_like(spike, held(net) * 1.05))
    assert accelerator.report.input_saturated == 1
    accelerator.benchmark(seconds=0.01)
    assert not heard


def test_an_input_that_the_host_reads_first(heard):
    m = Model()
    framed = m.Pad(m.input(3, 16, 16), [0, 0, 1, 1, 0, 0, 1, 1], 0.5)
    (x,) = m.samples()
    net = cnna.export(m.finish(m.conv(framed, 3, 4)), x)
    assert net.graph.tensors[net.graph.inputs[0].tensor].scale is None
    accelerator = loaded(net)
    accelerator.predict(x[:2])
    assert accelerator.report.input_saturated == 0 and not heard
    accelerator.predict(x[:2] * 20)
    assert accelerator.report.input_saturated > 0.3 and len(heard) == 1


@pytest.mark.parametrize("command", ["run", "eval"])
def test_the_commands_count_all_batches_and_warn_once(cli, demo, tmp_path, command):
    net, x = demo
    x = np.concatenate([x[:2], x[2:5] * 20])
    np.savez(tmp_path / "loud.npz", x=x, y=np.arange(5))
    arguments = (command, DEMO / "fashion_vgg.cnna", "--batch", 2, "--json")
    finished = cli(*arguments, tmp_path / "loud.npz")
    assert finished.json["input_saturated"] == pytest.approx(np.mean(x > held(net)))
    (warning,) = (line for line in finished.err.splitlines() if "clipped" in line)
    assert warning.startswith("warning: ") and "scaled otherwise" in warning
    finished = cli(*arguments, DEMO / "images")
    assert (finished.json["input_saturated"], finished.err) == (0, "")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::cnna.ExportWarning")
@pytest.mark.parametrize("name", shared_folders("models"))
def test_the_shared_models_are_silent_on_samples_that_they_were_not_calibrated_on(heard, name):
    folder = shared_path("models", name)
    x = np.load(folder / "x.npy")
    for fmt in ("q2.14", "q2.6"):
        accelerator = loaded(cnna.export(next(folder.glob("model.*")), x[::2], fmt))
        accelerator.predict(x[1::2])
        assert not [each for each in heard if each.category is cnna.RunWarning]
