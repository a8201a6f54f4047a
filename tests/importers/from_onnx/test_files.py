"""ONNX files as exporters write them, and those that must be refused."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import cnna
from cnna.errors import CheckError, CnnaError
from cnna.quantize import ExportWarning
from cnna.quantize.quality import signal_to_noise
from tests.onnx_models import Model, source_outputs


def small(m=None, **options):
    m = m or Model()
    x = m.Relu(m.conv(m.input(2, 6, 5, **options), 2, 4))
    return m.finish(m.Gemm(m.Flatten(x), m.weights(120, 3))), m.samples()


def assert_exports(model, samples, like=None, **options):
    net = cnna.export(model, samples, **options)
    assert net.provenance["check"]["against"] == "onnxruntime"
    (expected,) = source_outputs(like or model, samples)
    assert signal_to_noise(expected, net.predict(samples)) > 55
    return net


@pytest.mark.parametrize("name", ["MODEL.ONNX", "no extension", "modèle.json"])
def test_the_file_name_does_not_matter(tmp_path, name):
    model, samples = small()
    (tmp_path / name).write_bytes(model.SerializeToString())
    assert assert_exports(tmp_path / name, samples, like=model).provenance["model"] == name


def test_external_data_is_found_beside_the_model_and_missed_by_name(tmp_path):
    (model, samples), path = small(), tmp_path / "m.onnx"
    onnx.save(small()[0], path, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert_exports(path, samples, like=model)
    (tmp_path / "w.bin").write_bytes((tmp_path / "w.bin").read_bytes()[:-8])
    with pytest.raises(CnnaError, match="another file"):
        cnna.export(path, samples)
    (tmp_path / "w.bin").unlink()
    with pytest.raises(CnnaError, match="w.bin"):
        cnna.export(path, samples)


@pytest.mark.parametrize("shape", [[3, 120], [3, -1], [-1, 120]])
def test_a_fixed_batch_becomes_any_batch(shape):
    def model(batch, shape):
        m = Model()
        x = m.Reshape(m.conv(m.input(2, 6, 5, batch=batch), 2, 4), shape)
        return m.finish(m.Gemm(x, m.weights(120, 3))), m.samples(5)

    assert_exports(*model(3, shape), like=model("n", [-1, 120])[0])


def test_a_model_that_mixes_its_batch_fails_the_check():
    m = Model()
    model = m.finish(m.Softmax(m.conv(m.input(2, 6, 5, batch=2), 2, 4), axis=0))
    with pytest.raises(CheckError, match="differs from onnxruntime"):
        cnna.export(model, m.samples())


def test_an_input_without_a_batch_axis_is_named():
    m = Model()
    x, without = m.input(4, 6, 5), m.input(6, 5, batch=4)
    with pytest.raises(CnnaError, match="any size in 'x0', 4 in 'x1'") as refusal:
        cnna.export(m.finish(m.Add(x, without)), m.samples())
    assert not isinstance(refusal.value, CheckError)


def test_an_output_of_rounding_noise_cannot_be_checked():
    m = Model()
    x = m.conv(m.input(2, 6, 17), 2, 4)
    model = m.finish(m.ReduceMean(m.Concat(x, m.Neg(x), axis=3), np.array([3])))
    with pytest.warns(ExportWarning) as warned:
        cnna.export(model, m.samples())
    assert any("nothing but rounding noise" in str(one.message) for one in warned)


def test_a_model_that_onnxruntime_cannot_load_says_that_it_is_unchecked():
    model, samples = small()
    model.ir_version = 99
    with pytest.warns(ExportWarning, match="not checked"):
        assert cnna.export(model, samples).provenance["check"] is None


def test_open_sizes_come_from_the_samples_or_from_the_user(tmp_path):
    m = Model()
    model = m.finish(m.conv(m.input(2, "rows", "columns"), 2, 4))
    x = m.rng.standard_normal((4, 2, 7, 9), np.float32)
    assert_exports(model, [x])
    for arrays in ({"x": x}, {"arr_0": x}, {"y_train": np.zeros(4), "X_train": x}):
        np.savez(tmp_path / "data.npz", **arrays)
        assert cnna.export(model, tmp_path / "data.npz").graph.inputs[0].shape == (2, 7, 9)
    for shape in ("2x7x9", "(1, 2, 7, 9)", [2, 7, 9], {"x0": (2, 7, 9)}):
        assert_exports(model, [x], input_shape=shape)
    for shape, fault in [(None, "--input-shape"), ("7,9,2", "not fit"), ("2x-7x9", "not an input")]:
        with pytest.raises(CnnaError, match=fault):
            cnna.export(model, input_shape=shape)


def test_a_byte_input_may_be_cast():
    m = Model()
    x = m.Cast(m.input(2, 6, 5, kind=TensorProto.UINT8), to=TensorProto.FLOAT)
    assert_exports(m.finish(m.conv(x, 2, 4)), [m.rng.integers(256, size=(4, 2, 6, 5), dtype="u1")])


def test_nodes_may_come_in_any_order_and_unused_ones_may_be_anything():
    m = Model()
    m.LSTM("x0", np.ones((1, 4, 1)), np.ones((1, 4, 1)))
    model, samples = small(m)
    nodes = list(model.graph.node)[::-1]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    with pytest.warns(ExportWarning, match="not checked"):
        net = cnna.export(model, samples)
    assert signal_to_noise(source_outputs(small()[0], samples)[0], net.predict(samples)) > 55


def test_a_branch_on_a_shape_is_taken_at_export():
    m = Model()
    x = m.GlobalAveragePool(m.conv(m.input(2, 6, 5), 2, 4))

    def branch(op):
        output = helper.make_tensor_value_info(op, TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(op, [x], [op])], op, [], [output])

    is_one = m.Equal(m.Gather(m.Shape(x), 3), 1)
    y = m.If(is_one, then_branch=branch("Neg"), else_branch=branch("Sin"))
    assert_exports(m.finish(y), m.samples())


def test_old_opsets_give_their_settings_as_attributes():
    m = Model(opset=7)
    x = m.Pad(m.input(2, 6, 5), pads=[0, 0, 1, 1, 0, 0, 1, 1], mode="edge")
    x = m.Upsample(m.Clip(m.conv(x, 2, 4), min=-1.0, max=2.0), scales=[1.0, 1.0, 2.0, 1.5])
    x = m.Split(m.Slice(x, starts=[1], ends=[-2], axes=[2]), split=[1, 3], axis=1, outputs=2)[1]
    x = m.Squeeze(m.ReduceMean(x, axes=[3]), axes=[3])
    assert_exports(m.finish(m.Softmax(m.Unsqueeze(x, axes=[1]))), m.samples())


def test_one_message_lists_all_that_runs_nowhere():
    m = Model()
    x = m.conv(m.Sin(m.input(2, 6, 5)), 2, 4)
    x = m.Resize(x, "", [1.0, 1.0, 2.0, 2.0], mode="cubic")
    x = m.MaxPool(m.Unsqueeze(m.Sin(x), [2]), kernel_shape=[2, 2, 2])
    with pytest.raises(CnnaError) as caught:
        cnna.export(m.finish(m.ArgMin(m.DynamicQuantizeLinear(x, outputs=3)[0])))
    heading, *lines = str(caught.value).splitlines()
    assert "6 layers" in heading
    expected = ["'sin0' (Sin), 'sin3' (Sin)", "cubic", "three spatial", "statically", "indices"]
    assert all(words in line for words, line in zip(expected, lines, strict=True))


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("m.onnx", b"", "is empty"),
        ("m.onnx", b"<html>Not found</html>", "not an ONNX model"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("m.onnx.data", b"1234", "only weights. Name m.onnx,"),
        ("m.PT", b"PK", "Convert"),
        ("m.onnx", None, "No such file"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, name, content, fault):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(CnnaError, match=fault):
        cnna.export(tmp_path / name)


def test_a_file_cut_anywhere_is_refused(tmp_path):
    data, path = small()[0].SerializeToString(), tmp_path / "m.onnx"
    for length in [*range(1, len(data), 41), *range(len(data) - 12, len(data))]:
        path.write_bytes(data[:length])
        with pytest.raises(CnnaError, match="damaged"):
            cnna.export(path)


def test_a_damaged_name_is_refused(tmp_path):
    (tmp_path / "m.onnx").write_bytes(small()[0].SerializeToString().replace(b"conv0", b"con\xff0"))
    with pytest.raises(CnnaError, match="not text"):
        cnna.export(tmp_path / "m.onnx")


def test_weights_that_hold_nan_are_named():
    model, samples = small()
    bias = model.graph.initializer[1]
    bias.CopyFrom(numpy_helper.from_array(np.float32([0, np.nan, 0, 0]), bias.name))
    with pytest.raises(CnnaError, match="'conv0' gives NaN"):
        cnna.export(model, samples)


def test_weights_that_do_not_fit_are_named():
    m = Model()
    with pytest.raises(CnnaError, match="'conv0'.* meet 2 channels"):
        cnna.export(m.finish(m.conv(m.input(2, 6, 5), 3, 4)))


def test_opset_6_is_refused():
    with pytest.raises(CnnaError, match="opset 6"):
        cnna.export(small(Model(opset=6))[0])


HUGE = 10**6


@pytest.mark.parametrize(
    "grow",
    [
        lambda m, x: m.Add(x, m.input(1, HUGE, HUGE)),
        lambda m, x: m.Tile(x, [1, 1, HUGE, HUGE]),
        lambda m, x: m.Expand(x, [HUGE, HUGE, 1, 1, 1]),
        lambda m, x: m.Pad(x, [0, 0, HUGE, HUGE, 0, 0, 0, 0]),
        lambda m, x: m.Resize(x, "", "", [1, 1, HUGE, HUGE]),
        lambda m, x: m.conv(x, 1, 1, pads=[HUGE] * 4),
        lambda m, x: m.conv(x, 1, 1, pads=[16000] * 4),
        lambda m, x: m.ConvTranspose(x, np.ones((1, 1, 2, 2)), strides=[HUGE] * 2),
        lambda m, x: m.MaxPool(x, kernel_shape=[HUGE] * 2, pads=[HUGE - 1] * 4),
        lambda m, x: m.Add(x, m.ConstantOfShape([HUGE, HUGE, 1, 1])),
    ],
)
def test_sizes_past_a_limit_are_refused_before_they_are_allocated(grow):
    m = Model()
    with pytest.raises(CnnaError, match="past the limit"):
        cnna.export(m.finish(grow(m, m.input(1, 4, 4))))


@pytest.mark.parametrize("opset", [9, 11, 13, 17])
def test_computed_sizes_fold_as_pytorch_writes_them(opset):
    m = Model(opset=opset)
    x = m.conv(m.input(2, 6, 5), 2, 4)
    rows = m.Cast(
        m.Gather(m.Shape(x), m.Constant(value=numpy_helper.from_array(np.array(2)))),
        to=TensorProto.FLOAT,
    )
    half = m.Div(m.Add(m.Cast(m.Floor(m.Mul(rows, 1.0)), to=TensorProto.INT64), 1), 2)
    half = m.Unsqueeze(half, axes=[0]) if opset < 13 else m.Unsqueeze(half, [0])
    ones = m.ConstantOfShape([1], value=numpy_helper.from_array(np.array([1])))
    channels = m.Where(m.Equal(ones, [1]), [8], [0])
    x = m.Reshape(x, m.Concat(ones, channels, half, [-1], axis=0))
    assert_exports(m.finish(m.conv(x, 8, 2)), m.samples())


def test_local_functions_are_inlined():
    m = Model()
    model = m.finish(m.Block(m.conv(m.input(2, 6, 5), 2, 4), domain="user"))
    body = [helper.make_node("Relu", ["a"], ["b"])]
    model.functions.append(
        helper.make_function("user", "Block", ["a"], ["b"], body, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("user", 1))
    assert len(assert_exports(model, m.samples()).graph.layers) == 1


def test_too_many_weights_are_refused_before_their_file_is_read(tmp_path):
    model, samples = small()
    for tensor in model.graph.initializer[:2]:
        tensor.dims[:] = [3, 1 << 28]
        onnx.external_data_helper.set_external_data(tensor, "absent.data")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(CnnaError, match="weights, past the limit"):
        cnna.export(tmp_path / "m.onnx", samples)


def test_an_output_that_is_listed_twice_counts_once():
    model, samples = small()
    model.graph.output.append(model.graph.output[0])
    assert_exports(model, samples, like=small()[0])


def requantized(m, x, scale=0.1, zero_point=(0,), swapped=False):
    terms = np.float32(0.1), np.int8(0)
    x = m.QuantizeLinear(x, *terms)
    first = (np.int8([1]), *terms, x) if swapped else (x, *terms, np.float32(scale))
    y = m.QLinearSigmoid(*first, np.int8(zero_point), domain="com.microsoft")
    return m.DequantizeLinear(y, *terms)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda m, x: m.conv(x, 2, 4, group=1.0), "cannot be interpreted as an integer"),
        (lambda m, x: m.PRelu(x), "its slope is missing"),
        (lambda m, x: m.Clip(x, -1.0, -np.inf), "it clamps from -1.0 to -inf"),
        (lambda m, x: m.Expand(x, [1] * 40), "does not fit its inputs"),
        (lambda m, x: m.Mul(m.Mul(x, 3e38), 1e-38), "NaN or infinity in onnxruntime itself"),
        (lambda m, x: requantized(m, x, zero_point=()), "one of them is empty"),
        (lambda m, x: requantized(m, x, scale=1e19), "absurdly large"),
        (lambda m, x: requantized(m, x, swapped=True), "its first input is a constant"),
    ],
)
def test_a_senseless_node_is_refused_with_its_cause(make, message):
    m = Model()
    with pytest.raises(CnnaError, match=message) as caught:
        cnna.export(m.finish(make(m, m.input(2, 6, 5))), m.samples())
    assert not isinstance(caught.value, CheckError)


def test_a_function_that_is_called_with_too_many_inputs():
    model, samples = small()
    model.functions.append(helper.make_function("", "Relu", [], [], [], model.opset_import))
    with pytest.raises(CnnaError, match="functions do not fit their calls"):
        cnna.export(model, samples)
