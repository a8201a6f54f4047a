"""Graphs as PyTorch's two exporters write them, for code that is common in its models."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import cnna
from cnna.errors import CnnaError
from cnna.ops import Host
from tests.importers.from_onnx.test_files import assert_exports
from tests.onnx_models import Model


def start(batch=1):
    m = Model()
    return m, m.Relu(m.conv(m.input(2, 6, 5, batch=batch), 2, 4))


@pytest.mark.parametrize(
    ("product", "macs"),
    [
        (lambda m, x: m.MatMul(x, m.weights(4, 3)), 12),
        (lambda m, x: m.MatMul(m.weights(3, 4), x), 12),
        (lambda m, x: m.MatMul(x, m.weights(1, 1, 4, 3)), 12),
        (lambda m, x: m.MatMul(m.Unsqueeze(x, [0]), m.weights(4)), 4),
    ],
)
def test_a_linear_layer_after_a_full_squeeze_runs_in_the_core(product, macs):
    m, x = start()
    model = m.finish(m.Reshape(product(m, m.Squeeze(m.GlobalAveragePool(x))), [1, -1]))
    graph = assert_exports(model, m.samples()).graph
    assert not any(isinstance(layer, Host) for layer in graph.layers)
    assert graph.macs(graph.layers[-1]) == macs


@pytest.mark.parametrize("scores", [1, 3])
def test_an_output_with_only_the_batch_axis_gets_no_other(scores, tmp_path):
    m, x = start()
    model = m.finish(m.Gather(m.Gemm(m.Flatten(x), m.weights(120, scores)), 0, axis=1))
    (x,) = m.samples()
    assert_exports(model, [x]).save(tmp_path / "net.cnna")
    assert cnna.load(tmp_path / "net.cnna").predict(x).shape == (8,)


@pytest.mark.parametrize(("rows", "columns"), [(4, 5), (12, 10)])
def test_an_adaptive_pool_that_gathers_its_windows(rows, columns):
    m, x = start()
    by_row, by_column = (
        np.arange(size)[:, None] * given // size + np.arange(1 + (given % size in range(1, given)))
        for given, size in ((6, rows), (5, columns))
    )
    picks = np.stack(np.broadcast_arrays(by_row[:, :, None, None], by_column), -1)
    x = m.Transpose(m.GatherND(m.Transpose(x, perm=[2, 3, 0, 1]), picks), perm=[4, 5, 0, 1, 2, 3])
    assert_exports(m.finish(m.ReduceMean(x, [-3, -1], keepdims=0)), m.samples())


def test_local_response_norm_as_a_pool_over_channels():
    m, x = start()
    squares = m.Pad(m.Reshape(m.Mul(x, x), [1, 1, 4, 6, -1]), [0, 0, 1, 0, 0] * 2)
    means = m.Squeeze(m.AveragePool(squares, kernel_shape=[3, 1, 1], count_include_pad=1), [1])
    assert_exports(m.finish(m.Div(x, m.Pow(m.Add(m.Mul(means, 0.1), 1.0), 0.75))), m.samples())


@pytest.mark.parametrize("idle", range(3))
def test_a_pool_that_leaves_one_of_three_axes_alone(idle):
    m = Model()
    kernel, strides = (np.insert(pair, idle, 1).tolist() for pair in ([3, 2], [2, 1]))
    pads = np.insert([[1, 0], [0, 1]], idle, 0, axis=1).ravel().tolist()
    y = m.MaxPool(m.input(2, 5, 6, 7), kernel_shape=kernel, strides=strides, pads=pads)
    assert_exports(m.finish(y), m.samples())


@pytest.mark.parametrize("constant", [False, True])
def test_assignment_to_a_slice(constant):
    m, x = start()
    x = m.Transpose(x, perm=[1, 0, 2, 3])
    new = m.weights(2, 1, 6, 5) if constant else m.Sigmoid(m.Slice(x, [0], [2]))
    y = m.Transpose(m.ScatterND(x, [[3], [1]], new), perm=[1, 0, 2, 3])
    assert_exports(m.finish(m.conv(y, 4, 2)), m.samples())


def test_constants_that_mention_a_fixed_batch():
    def model(batch):
        m, x = start(batch)
        x = m.Mul(x, m.Expand(m.GlobalAveragePool(x), [batch, 4, 6, 5]))
        grid = m.weights(1, 1, 6, 5).repeat(batch, axis=0)
        return m.finish(m.Add(m.Concat(grid, x, axis=1), grid)), m.samples()

    assert_exports(*model(4), like=model(1)[0])


def test_a_fixed_batch_that_cannot_be_undone_is_named():
    m, x = start(batch=3)
    model = m.finish(m.Reshape(m.Transpose(x, perm=[1, 0, 2, 3]), [4, 90]))
    with pytest.raises(CnnaError, match="with a batch of 1"):
        cnna.export(model, m.samples())


def test_a_live_module_is_told_the_way_through_onnx():
    module = type("Module", (), {"__module__": "torch.nn.modules.module"})
    with pytest.raises(CnnaError, match="torch.onnx.export"):
        cnna.export(type("Net", (module,), {})())


def test_layers_are_named_after_their_modules():
    m, x = start()
    model = m.finish(m.Sigmoid(m.MaxPool(x, kernel_shape=[2, 2])))
    conv, _, pool, sigmoid = model.graph.node
    model.graph.initializer[0].name = conv.input[1] = "stem.conv.weight"
    for node, scopes in [
        (conv, ["", "stem", "stem.bn", "_native_batch_norm_legit_no_training"]),
        (pool, ["", "stem", "max_pool2d"]),
        (sigmoid, ["", "sigmoid"]),
    ]:
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=str(scopes))
    names = [layer.name for layer in assert_exports(model, m.samples()).graph.layers]
    assert names == ["stem.conv", "stem.max_pool2d", "sigmoid"]


@pytest.mark.parametrize(("opset", "gains"), [(18, 2), (21, 4)])
def test_group_norm_in_both_its_definitions(opset, gains):
    m, x = start()
    m.opset = opset
    y = m.GroupNormalization(x, *m.weights(2, gains), num_groups=2)
    assert_exports(m.finish(y), m.samples())


@pytest.mark.parametrize("like_data", [False, True])
def test_a_forgotten_eval_is_named(like_data):
    m, x = start()
    noise = m.RandomUniformLike(x if like_data else m.ConstantOfShape([1, 4, 1, 1]))
    with pytest.raises(CnnaError, match=r"model\.eval\(\)"):
        cnna.export(m.finish(m.Mul(x, noise)), m.samples())


def test_a_loop_over_constants_is_run_at_export():
    """Its body reads a constant from outside, and it has no condition, as in `as_strided`."""
    m = Model()
    x, step = m.conv(m.input(2, 6, 5), 2, 4), m.Identity(np.int64([1]))
    number, truth = TensorProto.INT64, TensorProto.BOOL
    ends = [("trip", number, []), ("going", truth, []), ("before", number, [2])]
    ends += [("goes_on", truth, []), ("after", number, [2])]
    ends = [helper.make_tensor_value_info(*end) for end in ends]
    nodes = [
        helper.make_node("Identity", ["going"], ["goes_on"]),
        helper.make_node("Add", ["before", step], ["after"]),
    ]
    body = helper.make_graph(nodes, "body", ends[:3], ends[3:])
    channels = m.Loop(np.int64(2), "", np.int64([1, 0]), body=body)
    assert_exports(m.finish(m.Gather(x, channels, axis=1)), m.samples())
