from dataclasses import replace

import numpy as np
import pytest

from cnna.errors import CnnaError
from cnna.graph import Format, Rescale, Tensor, Window, limits
from cnna.graph.validate import validate
from tests.builder import Builder, same

CONV, RESIDUAL, MAX, AVERAGE, GATHER, UPSAMPLE, HOST = range(7)


@pytest.fixture(scope="module")
def graph():
    b = Builder(0, (2, 6, 6), Format(2, 6))
    t = b.conv(b.input, 4, same(3))
    t = b.average_pool(b.max_pool(b.conv(t, 4, residual=t)), same(3))
    return b.finish(b.host("tanh", [b.upsample(b.gather([t, t]))]))[0].graph


def with_layer(graph, index, **changes):
    layers = list(graph.layers)
    layers[index] = replace(layers[index], **changes)
    return replace(graph, layers=tuple(layers))


def with_rescale(graph, index, **changes):
    rescale = graph.layers[index].rescale
    for name in changes.keys() - {"low", "high"}:
        changes[name] = np.full(len(rescale), changes[name])
    return with_layer(graph, index, rescale=replace(rescale, **changes))


def refused(graph, message):
    with pytest.raises(CnnaError, match=message):
        validate(graph)


@pytest.mark.parametrize(
    ("index", "changes", "message"),
    [
        (CONV, {"inputs": ()}, "has no input"),
        (CONV, {"inputs": ("conv_1",)}, "before it is written"),
        (CONV, {"output": "nowhere"}, "unknown tensor"),
        (RESIDUAL, {"output": "conv_0"}, "a second time"),
        (CONV, {"window": same(3, stride=2)}, r"makes the shape \(4, 3, 3\)"),
        (CONV, {"window": same(3, stride=0)}, "impossible"),
        (CONV, {"window": Window((3, 3), pads=(-1, 1, 3, 1))}, "impossible"),
        (CONV, {"window": Window((7, 7))}, "kernel larger"),
        (CONV, {"window": same(3, stride=16_385)}, "stride of 16,385, past the limit"),
        (CONV, {"window": same(5)}, "weights of shape"),
        (CONV, {"groups": 3}, "into 3 groups"),
        (CONV, {"groups": 0}, "into 0 groups"),
        (CONV, {"weights": np.zeros((4, 2, 3, 3))}, "int16 weights"),
        (CONV, {"weights": np.full((4, 2, 3, 3), -128, np.int16)}, "weights beyond"),
        (CONV, {"weights": np.full((4, 2, 3, 3), -32768, np.int16)}, "weights beyond"),
        (RESIDUAL, {"inputs": ("conv_0", "input")}, "residual, of shape"),
        (MAX, {"inputs": ("conv_0", "conv_1")}, "2 inputs"),
        (AVERAGE, {"counted_pads": (2, 1, 1, 1)}, "counts the padding"),
        (AVERAGE, {"counted_pads": (1, 1, 1, 1)}, "needs 4 int64 entries"),
        (GATHER, {"channels": np.arange(1, 9)}, "from 0 to 7"),
        (GATHER, {"channels": np.arange(-1, 7)}, "from 0 to 7"),
        (GATHER, {"inputs": ("avgpool_3", "conv_0")}, "different sizes"),
        (UPSAMPLE, {"factor": (2.0, 2)}, "factor"),
        (HOST, {"op": "levitate"}, "tanh_6.*levitate"),
        (HOST, {"attributes": {"speed": 3}}, "tanh_6.*speed"),
    ],
)
def test_faulty_layers(graph, index, changes, message):
    refused(with_layer(graph, index, **changes), message)


@pytest.mark.parametrize(
    ("name", "lowest", "highest"),
    [
        ("multiplier", -32768, 32767),
        ("negative_multiplier", -32768, 32767),
        ("residual_multiplier", -(2**24), 2**24 - 1),
        ("shift", 0, 62),
        ("low", -32768, 32767),
    ],
)
def test_rescale_fields_end_at_their_widths(name, lowest, highest):
    b = Builder(0, (2, 3, 3))
    graph = b.finish(b.add(b.input, b.input))[0].graph
    for inside, outside in ((lowest, lowest - 1), (highest, highest + 1)):
        validate(with_rescale(graph, 0, **{name: inside}))
        refused(with_rescale(graph, 0, **{name: outside}), "outside|no range")


def test_a_residual_multiplier_needs_a_residual(graph):
    refused(with_rescale(graph, CONV, residual_multiplier=1), "residual_multiplier outside 0 to 0")


@pytest.mark.parametrize(("fmt", "bits"), [(Format(2, 6), 32), (Format(2, 14), 48)])
def test_the_accumulator_proof_is_exact_to_the_last_bit(fmt, bits):
    b = Builder(0, (2, 1, 1), fmt)
    weights = np.array([[100, -27], [1, 1]], np.int16).reshape(2, 2, 1, 1)
    graph = b.finish(b.conv(b.input, 2, weights=weights, residual=b.input))[0].graph
    room = 2 ** (bits - 1) - (127 + 1000) * 2 ** (fmt.bits - 1)
    validate(with_rescale(graph, 0, residual_multiplier=-1000, bias=1 - room))
    refused(with_rescale(graph, 0, residual_multiplier=-1000, bias=-room), f"the {bits}-bit")


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("conv_0", Tensor((4, 6, 6)), "in fixed point"),
        ("conv_0", Tensor.fixed((4, 36), Format(2, 6), 1.0), "in fixed point"),
        ("conv_0", Tensor.fixed((4, 0, 6), Format(2, 6), 1.0), "has the shape"),
        ("conv_0", Tensor.fixed((4, 6, 6), Format(2, 6), 0.0), "has the scale"),
        ("conv_0", Tensor.fixed((4, 6, 6), Format(2, 6), float("nan")), "has the scale"),
        ("maxpool_2", Tensor.fixed((4, 3, 3), Format(2, 6), 9.0), "keep its input's scale"),
        ("upsample_5", Tensor.fixed((8, 6, 6), Format(2, 6), 9.0), "keep its input's scale"),
        ("input", Tensor.fixed((2, 6, 7), Format(2, 6), 1.0), "input 'input' has the shape"),
        ("spare", Tensor((1,)), "nothing writes"),
        ("spare", Tensor((2**28 + 1,)), "268,435,456 values"),
        ("spare", Tensor((1, 1, 2**24 + 1)), "16,777,216 rows or columns"),
    ],
)
def test_faulty_tensors(graph, name, tensor, message):
    refused(replace(graph, tensors=graph.tensors | {name: tensor}), message)


def test_faulty_ports(graph):
    (port,) = graph.inputs
    refused(replace(graph, outputs=()), "no output")
    refused(replace(graph, inputs=(port, port)), "same tensor")
    refused(replace(graph, inputs=(replace(port, axes=(0, 1, 1)),)), "has the axes")
    refused(replace(graph, outputs=(replace(port, tensor="nowhere"),)), "unknown tensor")


def test_only_a_kernel_that_covers_its_input_may_pass_the_limit():
    b = Builder(0, (1, 1, 20_000))
    graph = b.finish(b.dense(b.input, 2), b.average_pool(b.input))[0].graph
    refused(with_layer(graph, 1, window=Window((1, 19_999))), "kernel extent of 19,999")


def test_too_many_weights_are_refused_unread(graph):
    limits.check_weight_count(2**30)
    weights = np.broadcast_to(np.int16(1), (2**15, 2**15, 3, 3))
    rescale = Rescale.identity(2**15, graph.format)
    refused(with_layer(graph, CONV, weights=weights, rescale=rescale), "2 GiB")
