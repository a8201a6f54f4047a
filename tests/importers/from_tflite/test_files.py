"""TFLite files as converters write them, and those that must be refused."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import cnna
from cnna.errors import CheckError, CnnaError
from cnna.graph import floats
from cnna.importers.from_tflite import node, source
from cnna.importers.sources import import_model
from cnna.quantize import ExportWarning
from cnna.quantize.quality import signal_to_noise
from tests.tflite_models import Model, source_outputs

WHOLE = {"dtype": "int32"}


def small(**options):
    m = Model()
    x = m.conv(m.input(6, 5, 2, **options), 2, 4, fusedActivationFunction=1)
    return m, m.FULLY_CONNECTED(
        m.RESHAPE(x, [options.get("batch", 1), -1]), m.weights(3, 120), None
    )


def assert_exports(path, samples, expected=None, least=55, **options):
    net = cnna.export(path, samples, **options)
    assert net.provenance["check"]["against"] == "LiteRT"
    found = net.predict(samples)
    expected = expected or source_outputs(path, samples)
    for theirs, ours in zip(expected, found if len(expected) > 1 else [found], strict=True):
        assert theirs.shape == ours.shape and signal_to_noise(theirs, ours) > least
    return net


def test_the_command_knows_a_file_by_its_content_and_prints_no_noise(tmp_path):
    m, y = small()
    m.graph.tensors[y].name = "net/dense/MatMul;net/dense/BiasAdd"
    path = m.save(tmp_path, y).rename(tmp_path / "model.lite")
    np.save(tmp_path / "x.npy", m.samples()[0])
    arguments = ["export", path, "--calib", tmp_path / "x.npy", "-o", tmp_path / "n"]
    done = subprocess.run(
        [sys.executable, "-m", "cnna", *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "") and "agrees with LiteRT" in done.stdout
    graph = cnna.load(tmp_path / "n").graph
    assert [layer.name for layer in graph.layers] == ["conv_2d0", "net/dense/MatMul"]
    assert graph.outputs[0].name == "net/dense/MatMul;net/dense/BiasAdd"


def test_reading_needs_no_other_extra(tmp_path):
    m, y = small()
    code = (
        "import sys; sys.modules.update(dict.fromkeys(('onnx', 'h5py', 'keras', 'tensorflow')));"
        "from cnna.importers.sources import import_model; import_model(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", code, m.save(tmp_path, y)], check=True)


def test_several_inputs_and_outputs_with_open_sizes(tmp_path):
    m = Model()
    a, b = m.input(4, 6, 2, open_axes=(0, 1, 2)), m.input(8, 12, 3, open_axes=(0, 1, 2))
    size = m.STRIDED_SLICE(m.SHAPE(b, outType=2, **WHOLE), [1], [3], [1], shape=[2], **WHOLE)
    y = m.ADD(m.RESIZE_BILINEAR(m.conv(a, 2, 3), size), b)
    path = m.save(tmp_path, [m.MEAN(y, [1, 2]), y])
    assert_exports(path, m.samples())
    with pytest.raises(CnnaError, match=r"'input0' open, as \(\?, \?, 2\).*--input-shape"):
        cnna.export(path)
    with pytest.warns(ExportWarning, match="timing only"):
        net = cnna.export(path, input_shape=[(2, 2, 2), (5, 3, 3)])
    assert net.graph.outputs[1].shape == (5, 3, 3)


def test_a_fixed_batch_becomes_any_batch(tmp_path):
    m, y = small()
    samples = m.samples(5)
    expected = source_outputs(m.save(tmp_path, y), samples)
    m, y = small(batch=3)
    assert_exports(m.save(tmp_path, y), samples, expected)


def test_pixels_that_are_cast_to_floats(tmp_path):
    m = Model()
    path = m.save(tmp_path, m.conv(m.CAST(m.input(6, 5, 2, dtype="uint8")), 2, 3))
    assert_exports(path, [m.rng.integers(0, 256, (3, 6, 5, 2)).astype(np.float32)])


def test_buffers_after_the_flatbuffer(tmp_path):
    m, y = small()
    samples, start, tail = m.samples(), 4096, b""
    expected = source_outputs(path := m.save(tmp_path, y), samples)
    for buffer in m.model.buffers[1:]:
        buffer.offset, buffer.size = start + len(tail), len(buffer.data)
        tail, buffer.data = tail + bytes(buffer.data), None
    path.write_bytes(m.packed().ljust(start, b"\0") + tail)
    assert_exports(path, samples, expected)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(CnnaError, match="damaged.*cut short"):
        cnna.export(path, samples)


def test_int8_weights_with_float_maps_make_a_float_model(tmp_path):
    m = Model()
    integers = m.rng.integers(-127, 128, (5, 3, 3, 8), np.int8)
    weights = m.constant(integers, scale=m.rng.uniform(0.001, 0.01, 5))
    path = m.save(tmp_path, m.CONV_2D(m.input(6, 5, 8), weights, m.weights(5)))
    net = assert_exports(path, m.samples(), least=35)  # the interpreter rounds the input
    assert net.provenance["check"]["snr_db"] > 100


def test_sparse_weights_in_blocks(tmp_path):
    def level(size=0, segments=None, indices=None):
        found = schema.DimensionMetadataT()
        found.denseSize = size
        if segments:
            found.format = schema.DimensionType.SPARSE_CSR
            found.arraySegmentsType = found.arrayIndicesType = schema.SparseIndexVector.Uint8Vector
            found.arraySegments, found.arrayIndices = schema.Uint8VectorT(), schema.Uint8VectorT()
            found.arraySegments.values, found.arrayIndices.values = segments, indices
        return found

    m = Model()
    stored = m.constant(m.weights(12), shape=(3, 8))
    sparsity = m.graph.tensors[stored].sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap = [0, 1, 2], [1]
    sparsity.dimMetadata = [level(3), level(0, [0, 2, 2, 3], [0, 1, 1]), level(4)]
    y = m.FULLY_CONNECTED(m.input(8), m.DENSIFY(stored, shape=(3, 8)), None)
    assert_exports(m.save(tmp_path, y), m.samples())


def test_a_detectors_refusal_names_the_outputs_that_work(cli, tmp_path):
    m = Model()
    x = m.conv(m.input(6, 5, 2), 2, 4)
    boxes, scores = m.RESHAPE(m.conv(x, 4, 4), [1, 30, 4]), m.LOGISTIC(m.conv(x, 4, 3))
    samples = m.samples()
    expected = source_outputs(m.save(tmp_path, [boxes, scores]), samples)
    found = m.TFLite_Detection_PostProcess(boxes, scores, m.weights(30, 4), results=4)
    path = m.save(tmp_path, [*found, m.TOPK_V2(found[1], 3, results=2)[0]])
    refusal = cli("export", path, "-o", tmp_path / "n")
    assert refusal.status == 2 and "(TFLite_Detection_PostProcess): it decodes" in refusal.err
    assert "(TOPK_V2)" in refusal.err and refusal.err.endswith("--outputs reshape2 logistic4\n")
    assert_exports(path, samples, expected, outputs=["reshape2", "logistic4"])
    with pytest.raises(CnnaError, match="no tensor named 'reshape'.* such as 'reshape2'"):
        cnna.export(path, outputs="reshape")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (lambda m, x: m.CUMSUM(x, 1), r"'cumsum0' \(CUMSUM\): cnna has no such operator"),
        (lambda m, x: m.FlexErf(x), r"\(FlexErf\)"),
        (lambda m, x: m.SIN(x), r"\(SIN\): cnna has it only for constants"),
        (lambda m, x: m.ADD(x, m.BATCH_MATMUL([[1.0]], [[2.0]])), "reads only constants"),
        (lambda m, x: m.BATCH_MATMUL([[1.0]], [[2.0]], x), "does not fit its inputs"),
        (lambda m, x: m.CONV_3D(x, x), "three spatial axes"),
        (lambda m, x: m.CAST(x, dtype="complex64"), "type COMPLEX64"),
        (lambda m, x: m.CAST(x, **WHOLE), "makes whole numbers"),
        (lambda m, x: m.ADD(x, x, **WHOLE), "integers that have no scale"),
        (lambda m, x: m.ADD(x, x, fusedActivationFunction=5), "SIGN_BIT"),
        (lambda m, x: m.CONV_2D(x, x, None), "input 1 is computed from the data"),
        (lambda m, x: m.conv(x, 3, 4), r"\(CONV_2D\).* does not fit its inputs"),
        (lambda m, x: m.TILE(x, [1, 1 << 20, 1 << 20, 1]), "past the limit"),
        (lambda m, x: m.ADD(x, m.FILL([1 << 20, 1 << 20], 1.0)), "past the limit"),
        (lambda m, x: m.ADD(x, m.tensor("lost")), "damaged.*nothing in it gives the tensor 'lost'"),
        (lambda m, x: m.ADD(x, m.constant([1.0], shape=[2])), "damaged.*its tensor 'constant1'"),
        (lambda m, x: m.RELU(m.input(3, dtype="string")), "input 'input1'.*type STRING"),
    ],
)
def test_refusals(tmp_path, case, message):
    m = Model()
    with pytest.raises(CnnaError, match=message):
        import_model(m.save(tmp_path, case(m, m.input(6, 5, 2))))


def test_a_wrong_import_fails_the_check(tmp_path, monkeypatch):
    m = Model()
    monkeypatch.setitem(node.ARITHMETIC, "RELU6", lambda given: given.x)
    with pytest.raises(CheckError, match="differs from LiteRT's"):
        cnna.export(m.save(tmp_path, m.RELU6(m.conv(m.input(6, 5, 2), 2, 4))), m.samples())


def test_an_interpreter_that_refuses_or_crashes_only_costs_the_check(tmp_path, monkeypatch):
    m, y = small()
    m.model.operatorCodes[0].version = 99
    path = m.save(tmp_path, y)
    with pytest.warns(ExportWarning, match="not checked against LiteRT: .*version '99'"):
        cnna.export(path, m.samples())
    (tmp_path / "crash.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setattr(source, "_PROGRAM", tmp_path / "crash.py")
    with pytest.warns(ExportWarning, match="not checked against LiteRT: it crashed"):
        cnna.export(path, m.samples())


def test_damaged_files_are_refused_or_read(tmp_path):
    m, y = small()
    y = m.SOFTMAX(m.PAD(y, [[0, 0], [1, 1]]), beta=1.0)
    whole, samples = (path := m.save(tmp_path, y)).read_bytes(), m.samples(1)
    rng, refused = np.random.default_rng(0), 0
    tracemalloc.start()
    for trial in range(200):
        content = bytearray(whole[: rng.integers(1, len(whole) - 16)] if trial < 50 else whole)
        for place in rng.integers(len(content), size=3 * (trial >= 50)):
            content[place] ^= 1 << rng.integers(8)
        path.write_bytes(content)
        try:
            graph = import_model(path).graph
        except CnnaError:
            refused += 1
            continue
        assert trial >= 50
        if graph.inputs[0].shape == samples[0].shape[1:]:
            with np.errstate(all="ignore"):
                floats.predict(graph, samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 80 < refused < 200 and peak < 1 << 28


@pytest.mark.slow
def test_training_starts_from_a_file(tmp_path):
    import cnna.train

    m, y = small()
    path, (x,) = m.save(tmp_path, y), m.samples()
    found = cnna.train.prepare(path, x).to_network().predict(x)
    assert signal_to_noise(source_outputs(path, [x])[0], found) > 55


def test_a_widened_constant_that_declares_no_shape(tmp_path):
    m = Model()
    y = m.MUL(m.input(3, 3, 4), m.DEQUANTIZE(np.float16([0.3, 1.5, 2.5, 0.7])))
    assert_exports(m.save(tmp_path, y), m.samples())


def overflowing(m):
    x = m.input(4, dtype="int8", scale=0.02)
    weights = m.constant(np.full((8, 4), 100, np.int8), scale=0.01)
    bias = m.constant(np.full(8, -(2**31), np.int32), scale=0.0002)
    return m.FULLY_CONNECTED(x, weights, bias, dtype="int8", scale=0.05)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (overflowing, "a bias that overflows its sums"),
        (lambda m: m.MUL(m.input(6, 8, 4), [1e-40]), "takes it for 0"),
        (lambda m: m.PRELU(m.input(6, 8, 2), [0.1, np.nan]), "a slope is NaN"),
        (
            lambda m: m.RESIZE_NEAREST_NEIGHBOR(
                m.input(6, 8, 4), [1, 8], alignCorners=True, halfPixelCenters=True
            ),
            "both align_corners and half_pixel_centers",
        ),
    ],
)
def test_a_flaw_of_the_file_is_named_and_is_no_failed_check(tmp_path, make, message):
    m = Model()
    with pytest.raises(CnnaError, match=message) as caught:
        cnna.export(m.save(tmp_path, make(m)), m.samples())
    assert not isinstance(caught.value, CheckError)
