"""Gates and moves run in the core, in one start, and a decoder is the host's tail."""

import numpy as np
import pytest

import cnna
from cnna.compiler import compile_graph
from cnna.hardware.capabilities import reported
from cnna.quantize.quality import signal_to_noise
from tests.cores import CONFIGS, assert_exact, driver_for
from tests.onnx_models import Model, source_outputs


def resized(factor, convention):
    scales = np.float32([1, 1, *factor])
    options = {"mode": "linear", "coordinate_transformation_mode": convention}
    return lambda m, x: m.Resize(x, "", scales, **options)


def focus(m, x):
    corners = [(0, 0), (1, 0), (0, 1), (1, 1)]
    return m.Concat(*(m.Slice(x, at, [99, 99], [2, 3], [2, 2]) for at in corners), axis=1)


def transposed(side, stride, group=1, **options):
    def apply(m, x):
        weights = m.weights(8, 8 // group, side, side)
        return m.ConvTranspose(x, weights, strides=[stride] * 2, group=group, **options)

    return apply


def gated(m, x, gate):
    return m.Mul(x, m.Sigmoid(gate))


# From 8 channels of 6x10, with the channels that each gives.
STEPS = {
    "squeeze-and-excite": (8, lambda m, x: gated(m, x, m.conv(m.GlobalAveragePool(x), 8, 8, 1))),
    "a gate for each pixel": (8, lambda m, x: gated(m, x, m.conv(x, 8, 1))),
    "a product": (8, lambda m, x: m.Mul(x, m.conv(x, 8, 8))),
    "a square": (8, lambda m, x: m.Mul(x, x)),
    "a square as a power": (8, lambda m, x: m.Pow(x, 2.0)),
    "transposed 2/2": (8, transposed(2, 2)),
    "transposed 3/2": (8, transposed(3, 2, pads=[1] * 4, output_padding=[1, 1])),
    "transposed depthwise": (8, transposed(4, 2, group=8, pads=[1] * 4)),
    "transposed 2/3": (8, transposed(2, 3)),
    "shuffle": (2, lambda m, x: m.DepthToSpace(x, blocksize=2, mode="CRD")),
    "depth to space": (2, lambda m, x: m.DepthToSpace(x, blocksize=2, mode="DCR")),
    "space to depth": (32, lambda m, x: m.SpaceToDepth(x, blocksize=2)),
    "focus": (32, focus),
    "a crop": (8, lambda m, x: m.Slice(x, [1, 2], [-1, 9], [2, 3], [1, 3])),
    "half-pixel": (8, resized((2, 2), "half_pixel")),
    "half-pixel by 3 and 4": (8, resized((3, 4), "pytorch_half_pixel")),
    "aligned corners": (8, resized((2, 3), "align_corners")),
    "reflect": (8, lambda m, x: m.Pad(x, [0, 0, 2, 1, 0, 0, 1, 3], mode="reflect")),
    "edge": (8, lambda m, x: m.Pad(x, [0, 0, 1, 2, 0, 0, 3, 0], mode="edge")),
}


def between_convolutions(name):
    m, (channels, step) = Model(), STEPS[name]
    y = step(m, m.Relu(m.conv(m.input(3, 6, 10), 3, 8)))
    return m.finish(m.conv(y, channels, 5)), m.samples()


@pytest.mark.parametrize("name", STEPS)
def test_in_the_core(name):
    model, x = between_convolutions(name)
    net = cnna.export(model, x)
    compilation = compile_graph(net.graph, CONFIGS["default"])
    assert compilation.starts == 1 and not compilation.partition.on_host
    assert signal_to_noise(source_outputs(model, x)[0], net.predict(x[0])) > 55


@pytest.mark.slow
@pytest.mark.parametrize(("core", "format"), [("4x8-second", "q2.14"), ("8x24-8bit", "q2.6")])
def test_on_the_rtl(core, format):
    with driver_for(CONFIGS[core]) as driver:
        for name in STEPS:
            model, (x,) = between_convolutions(name)
            assert_exact(driver, cnna.export(model, x, format), x[:2], batch=2, keep_all=False)


def test_a_decoder_runs_once_after_the_core():
    """As YOLOv8's, with a convolution after a softmax."""
    m = Model()
    x = m.conv(m.input(3, 4, 4), 3, 8)
    bins = m.Transpose(m.Reshape(m.conv(x, 8, 16, 1), [0, 4, 4, 16]), perm=[0, 2, 1, 3])
    sides = m.Conv(m.Softmax(bins, axis=1), np.arange(4.0).reshape(1, 4, 1, 1))
    boxes = m.Mul(m.Add(m.Reshape(sides, [0, 4, 16]), np.arange(16.0)), 32.0)
    scores = m.Sigmoid(m.Reshape(m.conv(x, 8, 3, 1), [0, 3, 16]))
    net = cnna.export(m.finish(m.Concat(boxes, scores, axis=1)), m.samples(), "q2.6")
    assert compile_graph(net.graph, CONFIGS["8x24-8bit"]).starts == 1
    assert [layer.op for layer in net.graph.layers if layer.is_integer] == ["conv"] * 3
    assert net.graph.tensors[net.graph.outputs[0].tensor].quantization is None


@pytest.mark.parametrize("last", ["Sigmoid", "Tanh", "HardSwish", "Mish"])
def test_a_final_activation_costs_a_core_without_gates_no_second_start(last):
    m = Model()
    x = m.Relu(m.conv(m.input(3, 6, 6), 3, 8))
    model = m.finish(getattr(m, last)(m.conv(x, 8, 4)), m.conv(x, 8, 2))
    graph = cnna.export(model, m.samples()).graph
    compilation = compile_graph(graph, CONFIGS["default"], capabilities=reported(0b11))
    assert compilation.starts == 1
    assert not any(map(graph.macs, compilation.partition.on_host))


@pytest.mark.parametrize("move", ["a crop", "reflect", "half-pixel"])
def test_a_move_of_the_input_that_the_host_reads_stays_on_the_host(move):
    m = Model()
    x = STEPS[move][1](m, m.input(8, 6, 10))
    model = m.finish(m.conv(m.Concat(x, m.Tanh(x), axis=1), 16, 4))
    graph = cnna.export(model, m.samples()).graph
    assert compile_graph(graph, CONFIGS["default"], capabilities=reported(0b11)).starts == 1
