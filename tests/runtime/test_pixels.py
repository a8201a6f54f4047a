"""The table from pixels to integers gives what normalising and quantizing give."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import cnna
from cnna.data import images
from cnna.graph import Format
from cnna.network import Preprocessing
from cnna.runtime import inputs
from cnna.runtime.clipping import Gauge
from cnna.runtime.pixels import PixelTable
from tests.builder import Builder
from tests.runtime.test_accelerator import SMALL

ROWS, COLUMNS = 16, 20
STEPS = {
    "within the range": {"mean": (0.4, 0.5, 0.6), "std": (1, 2, 3)},
    "bgr, clipped at both ends": {"channels": "bgr", "mean": (0.4, 0.5, 0.6), "std": 0.05},
    "falling": {"std": (-0.1, 0.2, -0.3)},
    "all clipped": {"mean": 1000},
    "cropped": {"resize": 24},
    "grey": {"channels": "grey", "std": 0.1},
}


def network(name, layout="chw", fmt=None, varied=False):
    steps = Preprocessing((ROWS, COLUMNS), layout, **STEPS[name])
    b = Builder(0, (steps.depth, ROWS, COLUMNS), fmt or Format(2, 14), samples=1, varied=varied)
    graph = b.finish(b.conv(b.input, 4))[0].graph
    axes = (2, 0, 1) if layout == "hwc" else (0, 1, 2)
    port = replace(graph.inputs[0], shape=steps.shape, axes=axes)
    return cnna.Network(replace(graph, inputs=(port,)), steps)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize(("layout", "fmt"), [("chw", Format(2, 6)), ("hwc", Format(2, 14))])
def test_the_integers_and_the_clipping_are_those_of_floats(name, layout, fmt):
    net = network(name, layout, fmt, varied=True)
    table, pixels = PixelTable.of(net), noise(9, ROWS, COLUMNS, net.preprocessing.depth)
    x = net.preprocessing.normalize(pixels)
    np.testing.assert_equal(table.encode(pixels), net.encode(x))
    assert table.clipped(pixels).mean() == pytest.approx(
        Gauge(net).measure(inputs.read(net, x)).share
    )


def test_there_is_none_where_the_tensors_channels_are_not_the_pictures():
    graph = network("falling").graph
    port = replace(graph.inputs[0], shape=(ROWS, COLUMNS, 3))
    steps = Preprocessing((ROWS, COLUMNS), "hwc")
    assert PixelTable.of(cnna.Network(replace(graph, inputs=(port,)), steps)) is None


@pytest.mark.parametrize("name", STEPS)
def test_a_core_answers_and_warns_as_the_reference(name):
    net, frame, own = network(name), noise(30, 40, 3), noise(3, ROWS, COLUMNS, 3)
    floats = np.zeros(net.preprocessing.shape, np.float32)
    frames = [frame, own, own[0, ..., ::-1], [Image.fromarray(frame), own], [frame, floats]]
    found = []
    for backend in ("ref", "csim"):
        with (
            cnna.Accelerator(backend=backend, overrides=SMALL) as accelerator,
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always")
            accelerator.load(net, batch=2)
            answers = [
                (y, round(accelerator.report.input_saturated, 9))
                for y in accelerator.stream(frames)
            ]
        found.append((answers, [str(each.message) for each in caught]))
    np.testing.assert_equal(*found)


@pytest.mark.parametrize("batch", [1, 2])
def test_a_benchmark_times_the_resizing_and_not_the_decoding(batch, tmp_path, monkeypatch):
    Image.fromarray(noise(30, 40, 3)).save(tmp_path / "frame.png")
    events = []

    def noting(event, function):
        return lambda *arguments: events.append(event) or function(*arguments)

    for name in ("read_image", "fit_image"):
        monkeypatch.setattr(images, name, noting(name, getattr(images, name)))
    with cnna.Accelerator(backend="csim", overrides=SMALL) as accelerator:
        accelerator.load(network("within the range"), batch=batch)
        assert accelerator.benchmark(tmp_path / "frame.png").samples == batch
    # For any warning, to warm up, and to be timed.
    assert events == ["read_image", *["fit_image"] * 3 * batch]
