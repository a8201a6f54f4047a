"""Each operator and option, against the interpreter. x is a map of (1, 6, 8, 4)."""

import itertools
import struct

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

from cnna.graph import floats
from cnna.importers.from_tflite.constants import FOLDS
from cnna.importers.from_tflite.node import ARITHMETIC, MOVES
from cnna.importers.sources import import_model
from tests.tflite_models import SAME, VALID, Model, source_outputs

PADS = [[0, 0], [1, 2], [2, 0], [0, 0]]
TRUTH, WHOLE = {"dtype": "bool"}, {"dtype": "int32"}
UNARY = "ABS ELU EXP GELU HARD_SWISH L2_NORMALIZATION LOGISTIC LOG_SOFTMAX NEG RELU RELU6"
UNARY += " RELU_0_TO_1 RELU_N1_TO_1 SQUARE TANH"
RAMP = np.array([0.3, 1.5, 2.5, 0.7])


def positive(m, x):
    return m.ADD(m.ABS(x), [0.5])


def as_float(m, x):
    return m.CAST(x)


def above(m, x, level=0.0):
    return m.GREATER(x, [level], **TRUTH)


def size(m, x, axis):
    shape = m.SHAPE(x, outType=2, **WHOLE)
    return m.STRIDED_SLICE(shape, [axis], [axis + 1], [1], shrinkAxisMask=1, **WHOLE)


def transposed(m, x, rows, columns, kernel, **options):
    return m.TRANSPOSE_CONV([1, rows, columns, 3], m.weights(3, *kernel, 4), x, RAMP[:3], **options)


def dilated(m, x, padding):
    phases = m.SPACE_TO_BATCH_ND(x, [2, 3], [[2, 2], [3, 4]])
    y = m.RELU(m.conv(phases, 4, 5, padding=padding))
    return m.BATCH_TO_SPACE_ND(y, [2, 3], [[0, 0], [0, 1]])


def dilated_row(m, x):
    phases = m.SPACE_TO_BATCH_ND(m.RESHAPE(x, [1, 48, 4]), [2], [[4, 0]])
    y = m.CONV_2D(m.EXPAND_DIMS(phases, -3), m.weights(4, 1, 3, 4), RAMP, padding=VALID)
    return m.BATCH_TO_SPACE_ND(m.SQUEEZE(y, squeezeDims=[-3]), [2], [[0, 0]])


def folded(m, x, kind, *operands, **settings):
    return m.MUL(x, as_float(m, m.add(kind, *operands, **settings)))


CASES = [
    *(lambda m, x, kind=kind: m.add(kind, m.MUL(x, [3.0])) for kind in UNARY.split()),
    *(lambda m, x, kind=kind: m.add(kind, positive(m, x)) for kind in ("LOG", "SQRT", "RSQRT")),
    *(
        lambda m, x, kind=kind: [
            m.add(kind, *pair)
            for y in [positive(m, x)]
            for pair in ((y, RAMP), (RAMP, y), (y, m.LOGISTIC(x)))
        ]
        for kind in ["ADD", "SUB", "MUL", "DIV", "POW", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]
    ),
    *(
        lambda m, x, kind=kind: m.SELECT_V2(m.add(kind, m.RELU(x), [0.0], **TRUTH), x, RAMP)
        for kind in ("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
    ),
    *(
        lambda m, x, kind=kind: m.SELECT(
            m.add(kind, above(m, x, -1.0), m.LOGICAL_NOT(above(m, x), **TRUTH), **TRUTH),
            x,
            m.NEG(x),
        )
        for kind in ("LOGICAL_AND", "LOGICAL_OR")
    ),
    *(
        lambda m, x, kind=kind: [m.add(kind, x, [1, 2]), m.add(kind, x, -1, keepDims=True)]
        for kind in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
    ),
    *(
        lambda m, x, kind=kind: as_float(m, m.add(kind, above(m, x), [3], **TRUTH))
        for kind in ("REDUCE_ANY", "REDUCE_ALL")
    ),
    *(
        lambda m, x, kind=kind, padding=padding: m.add(
            kind, x, filterHeight=3, filterWidth=2, stride=(2, 1), padding=padding
        )
        for kind in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
        for padding in (SAME, VALID)
    ),
    *(
        lambda m, x, kind=kind, corners=corners, centres=centres: [
            m.add(kind, x, sizes, alignCorners=corners, halfPixelCenters=centres)
            for sizes in ([12, 16], [11, 3], [1, 8], [9, 20])
        ]
        for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        for corners, centres in ((False, False), (True, False), (False, True))
    ),
    lambda m, x: [m.conv(m.MUL(x, [9.0]), 4, 3, fusedActivationFunction=n) for n in range(4)],
    lambda m, x: m.conv(x, 4, 5, stride=(2, 3)),
    lambda m, x: m.conv(x, 2, 6, padding=VALID, dilationWFactor=2),
    lambda m, x: m.conv(m.RESHAPE(x, [2, 3, 8, 4]), 4, 2),
    lambda m, x: m.DEPTHWISE_CONV_2D(
        x, m.weights(1, 3, 2, 8), m.weights(8), depthMultiplier=2, dilationHFactor=2
    ),
    lambda m, x: transposed(m, x, 12, 16, (3, 4), stride=(2, 2), fusedActivationFunction=1),
    lambda m, x: transposed(m, x, 11, 23, (5, 2), stride=(2, 3)),
    lambda m, x: transposed(m, x, 14, 10, (3, 3), stride=(2, 1), padding=VALID),
    lambda m, x: dilated(m, x, VALID),
    lambda m, x: dilated(m, x, SAME),
    dilated_row,
    lambda m, x: m.FULLY_CONNECTED(x, m.weights(5, 192), m.weights(5)),
    lambda m, x: m.FULLY_CONNECTED(x, m.weights(5, 4), None, keepNumDims=True),
    lambda m, x: m.FULLY_CONNECTED(x, m.weights(5, 4), None),
    lambda m, x: m.FULLY_CONNECTED(x, m.weights(5, 32), None, fusedActivationFunction=1),
    lambda m, x: m.FULLY_CONNECTED(x, m.RESHAPE(x, [48, 4]), m.weights(48)),
    lambda m, x: m.FULLY_CONNECTED(x, m.weights(4, 192), m.MEAN(x, [0, 1, 2])),
    lambda m, x: m.BATCH_MATMUL(x, m.weights(5, 4), adjY=True),
    lambda m, x: m.BATCH_MATMUL(m.weights(8, 3), x, adjX=True),
    lambda m, x: m.BATCH_MATMUL(x, x, adjY=True),
    lambda m, x: m.ADD_N(x, m.RELU(x), m.TANH(x)),
    lambda m, x: m.SUB(x, m.MEAN(x, [1, 2], keepDims=True), fusedActivationFunction=1),
    lambda m, x: [m.LEAKY_RELU(x, alpha=0.3), m.PRELU(x, RAMP.reshape(1, 1, 4))],
    lambda m, x: m.GELU(x, approximate=True),
    lambda m, x: [m.SOFTMAX(x, beta=1.0), m.SOFTMAX(x, beta=0.4)],
    lambda m, x: m.LOCAL_RESPONSE_NORMALIZATION(x, radius=1, bias=2.0, alpha=0.3, beta=0.6),
    lambda m, x: m.ARG_MAX(x, 3, outputType=2, **WHOLE),
    lambda m, x: [m.RESHAPE(x, [1, -1, 2]), m.RESHAPE(x, newShape=[1, 192])],
    lambda m, x: m.SQUEEZE(m.EXPAND_DIMS(m.TRANSPOSE(x, [0, 3, 1, 2]), 2)),
    lambda m, x: [m.CONCATENATION(x, m.RELU(x), axis=axis) for axis in (-1, 1)],
    lambda m, x: m.PACK(*m.UNPACK(x, num=4, axis=3, results=4)[::-1], valuesCount=4, axis=1),
    lambda m, x: m.SPLIT(3, x, numSplits=2, results=2),
    lambda m, x: m.SPLIT_V(x, [1, -1, 2], 2, numSplits=3, results=3),
    lambda m, x: m.SLICE(x, [0, 1, 2, 0], [1, -1, 3, 2]),
    lambda m, x: m.STRIDED_SLICE(x, [0, 1, -2, 0], [0, 0, 1, 9], [1, 2, -2, 1], endMask=3),
    lambda m, x: m.STRIDED_SLICE(
        x, [0, 0, -1], [0, 0, 0], [1, 1, 1], ellipsisMask=1, newAxisMask=2, shrinkAxisMask=4
    ),
    lambda m, x: m.STRIDED_SLICE(x, [0, 1, 2, 1], [1, 2, 3, 2], [1, 1, 1, 1], offset=True),
    lambda m, x: [m.REVERSE_V2(x, [2]), m.TILE(x, [1, 2, 1, 3])],
    lambda m, x: m.BROADCAST_TO(m.MEAN(x, [1], keepDims=True), [1, 3, 8, 4]),
    lambda m, x: m.GATHER(x, [[3, 0], [1, 1]], axis=-1),
    lambda m, x: m.GATHER(x, m.rng.integers(0, 8, (1, 6, 3)), axis=2, batchDims=2),
    lambda m, x: m.GATHER_ND(x, [[[0, 5], [0, 2]]]),
    lambda m, x: m.SCATTER_ND([[[0, n] for n in (4, 1, 1, 0, 6, 1)]], x, [1, 7, 8, 4]),
    lambda m, x: m.DYNAMIC_UPDATE_SLICE(x, m.SLICE(x, [0] * 4, [1, 2, 3, 4]), [0, 1, 7, 0]),
    lambda m, x: [m.DEPTH_TO_SPACE(x, blockSize=2), m.SPACE_TO_DEPTH(x, blockSize=2)],
    lambda m, x: [m.PAD(x, PADS), m.PADV2(x, PADS, 1.5), m.PAD(x, [[0, 0]] * 3 + [[0, 3]])],
    lambda m, x: [m.MIRROR_PAD(x, PADS, mode=mode) for mode in (0, 1)],
    lambda m, x: m.ADD(x, m.ZEROS_LIKE(x)),
    lambda m, x: m.CONCATENATION(x, m.FILL(m.SHAPE(x, outType=2, **WHOLE), 2.0), axis=3),
    lambda m, x: m.RESHAPE(
        x, m.PACK(size(m, x, 0), m.DIV(size(m, x, 2), 3, **WHOLE), -1, valuesCount=3, **WHOLE)
    ),
    lambda m, x: m.MUL(x, m.DEQUANTIZE(RAMP.astype(np.float16))),
    lambda m, x: folded(m, x, "RANK", x, **WHOLE),
    lambda m, x: folded(m, x, "RANGE", 1, size(m, x, 2), 2, **WHOLE),
    lambda m, x: folded(m, x, "BROADCAST_ARGS", [2, 1, 3], [5, 1, 4, 1], **WHOLE),
    lambda m, x: folded(m, x, "REDUCE_PROD", m.SHAPE(x, outType=2, **WHOLE), [0], **WHOLE),
    lambda m, x: folded(m, x, "PAD", RAMP[:2], [[1, 1]]),
    *(
        lambda m, x, kind=kind: folded(m, x, kind, RAMP * [1, -1, 1, -1])
        for kind in ["CEIL", "COS", "FLOOR", "LOGISTIC", "RELU", "ROUND", "SIGN", "SIN"]
    ),
    *(
        lambda m, x, kind=kind: folded(m, x, kind, [7, -7, 4, 1], [2, 2, 4, 3], **WHOLE)
        for kind in ("FLOOR_DIV", "FLOOR_MOD", "DIV")
    ),
    *(
        lambda m, x, kind=kind: folded(m, x, kind, [7, 2, 4, 1], [2], **TRUTH)
        for kind in ("EQUAL", "NOT_EQUAL")
    ),
    lambda m, x: folded(m, x, "ATAN2", RAMP, -RAMP[::-1]),
]


def built(case):
    m = Model()
    return m, case(m, m.input(6, 8, 4))


def kinds_in(case):
    names = (tensor.name.rstrip("0123456789:") for tensor in built(case)[0].graph.tensors)
    return [name for name in names if name not in ("input", "constant")]


def assert_as_in_the_interpreter(case, folder, **options):
    m, outputs = built(case)
    path, samples = m.save(folder, outputs), m.samples()
    graph = import_model(path).graph
    found, expected = floats.predict(graph, samples), source_outputs(path, samples, **options)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, strict=True)
    return graph


@pytest.mark.parametrize("case", CASES, ids=lambda case: kinds_in(case)[-1])
def test_an_operator_gives_the_interpreters_answers(tmp_path, case):
    assert_as_in_the_interpreter(case, tmp_path)


def test_every_operator_has_a_case():
    tried = set(itertools.chain.from_iterable(map(kinds_in, CASES)))
    elsewhere = {"Convolution2DTransposeBias", "QUANTIZE", "DENSIFY", "FAKE_QUANT"}
    kinds = {*ARITHMETIC, *MOVES, *FOLDS} - elsewhere
    assert {kind.lower().rstrip("0123456789") for kind in kinds} <= tried


def test_mediapipes_transposed_convolution(tmp_path):
    def case(m, x):
        options = struct.pack("<3i", 1, 2, 2)
        weights = m.weights(4, 2, 2, 4)
        return m.Convolution2DTransposeBias(x, weights, RAMP, custom=options, shape=(1, 12, 16, 4))

    assert_as_in_the_interpreter(case, tmp_path, resolver=OpResolverType.AUTO)


@pytest.mark.parametrize("case", [lambda m, x: dilated(m, x, VALID), dilated_row])
def test_a_convolution_over_phases_is_one_dilated_layer(tmp_path, case):
    graph = assert_as_in_the_interpreter(case, tmp_path)
    (conv,) = (layer for layer in graph.layers if layer.op == "conv")
    assert max(conv.window.dilation) > 1


def test_a_dense_layer_on_listed_pixels_needs_no_host(tmp_path):
    def case(m, x):
        y = m.FULLY_CONNECTED(m.RESHAPE(m.conv(x, 4, 4), [48, 4]), m.weights(5, 4), None)
        return m.conv(m.RESHAPE(m.RELU(y), [1, 6, 8, 5]), 5, 2)

    graph = assert_as_in_the_interpreter(case, tmp_path)
    assert [layer.op for layer in graph.layers] == ["conv", "dense", "conv"]
