"""Small models that are quantized already: by hand with `Quantized`, or by onnxruntime."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnxruntime import quantization

from cnna.importers.from_onnx import runtimes
from tests.onnx_models import Model, source_outputs

_MICROSOFT, _QONNX = "com.microsoft", "qonnx.custom_op.general"


class Quantized(Model):
    """`Model`, with the quantizers of other domains."""

    def pair(self, x, scale, zero_point=0, kind=np.int8, **attributes):
        """QuantizeLinear, and DequantizeLinear after it."""
        terms = np.array(scale, np.float32), np.array(zero_point).astype(kind)
        return self.DequantizeLinear(
            self.QuantizeLinear(x, *terms, **attributes), *terms, **attributes
        )

    def integer_conv(self, x, before, after, side=3, largest=127, **attributes):
        """With int8 weights, the last of which are kept as `integers`, and a scale for each row."""
        self.integers = self.rng.integers(
            -largest, largest + 1, (after, before, side, side), np.int8
        )
        scales = self.rng.uniform(1, 2, after) / largest / np.sqrt(before * side * side)
        weights = self.DequantizeLinear(self.integers, scales, axis=0)
        bias = self.rng.normal(0, 0.2, after)
        return self.Conv(x, weights, bias, **{"pads": [side // 2] * 4, **attributes})

    def quant(self, x, scale, bits, zero_point=0.0, **attributes):
        terms = (np.array(term, np.float32) for term in (scale, zero_point, bits))
        return self.Quant(x, *terms, domain=_QONNX, **{"signed": 1, "narrow": 0, **attributes})

    def signs(self, x, scale=1.0):
        return self.BipolarQuant(x, np.array(scale), domain=_QONNX)

    def trunc(self, x, *terms):
        return self.Trunc(x, *terms, domain=_QONNX)

    def finish(self, *outputs):
        model = super().finish(*outputs)
        used = {node.domain for node in model.graph.node} & {_MICROSOFT, _QONNX}
        model.opset_import.extend(helper.make_opsetid(domain, 1) for domain in sorted(used))
        return model


def few_bits(bits):
    """A model like FINN's CNV, whose weights and maps have these bits, and its samples."""
    m = Quantized()
    x, before, size = m.quant(m.input(3, 16, 16), 1 / 64, 8), 3, 2.0 ** (bits - 2)
    for _ in range(5):
        weights = m.quant(m.rng.normal(0, size, (16, before, 3, 3)), 1.0, bits, narrow=1)
        x = m.Mul(m.Conv(x, weights), 1 / np.sqrt(9 * before) / max(size, 1))
        x, before = m.quant(m.batch_norm(x, 16), 1 / size, bits, narrow=1), 16
    return m.finish(x), m.samples(4)[0]


class _Feeds(quantization.CalibrationDataReader):
    def __init__(self, model, samples):
        names = [item.name for item in model.graph.input]
        each = zip(*(x[:, None] for x in samples), strict=True)
        self._feeds = (dict(zip(names, sample, strict=True)) for sample in each)

    def get_next(self):
        return next(self._feeds, None)


def statically_quantized(model, samples, **options):
    """What onnxruntime's `quantize_static` makes of a float model."""
    model = onnx.shape_inference.infer_shapes(model)
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
            onnx.save(model, source)
            quantization.quantize_static(source, target, _Feeds(model, samples), **options)
            return onnx.load(target)
    finally:
        logging.disable(logging.NOTSET)


def runtime_outputs(model, samples):
    return source_outputs(runtimes.rewritten(model), samples)
