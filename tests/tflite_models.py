"""Small TFLite files, written operator by operator, and the interpreter's answers for them."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
_OPTIONS = {
    "Conv2D": "CONV_2D",
    "DepthwiseConv2D": "DEPTHWISE_CONV_2D",
    "Pool2D": "MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D",
    "Reducer": "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL",
    "BatchMatMul": "BATCH_MATMUL",
    "L2Norm": "L2_NORMALIZATION",
}


class Tensor(int):
    """Its number in the graph."""


class Model:
    """`m.RELU(x)` adds that operator. Keywords are its options, or describe its result."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.graph, self.model = schema.SubGraphT(), schema.ModelT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.shapes = []

    def tensor(self, name, dtype="float32", shape=(), scale=None, zero=0, axis=0):
        tensor = schema.TensorT()
        tensor.name, tensor.shape = name, list(shape)
        tensor.type = getattr(schema.TensorType, str(dtype).upper())
        if scale is not None:
            given = tensor.quantization = schema.QuantizationParametersT()
            given.scale, given.quantizedDimension = np.ravel(scale).tolist(), axis
            given.zeroPoint = np.broadcast_to(zero, len(given.scale)).tolist()
        self.graph.tensors.append(tensor)
        return Tensor(len(self.graph.tensors) - 1)

    def input(self, *shape, batch=1, open_axes=(), **kind):
        full = list(enumerate((batch, *shape)))
        name = f"input{len(self.shapes)}"
        x = self.tensor(name, shape=[1 if a in open_axes else n for a, n in full], **kind)
        self.graph.tensors[x].shapeSignature = [-1 if a in open_axes else n for a, n in full]
        self.graph.inputs.append(x)
        self.shapes.append(shape)
        return x

    def constant(self, values, **kind):
        if isinstance(values, Tensor) or values is None:
            return -1 if values is None else values
        array = np.asarray(values)
        if "dtype" not in kind and array.itemsize == 8:
            array = array.astype(f"{array.dtype.kind}4")
        kind = {"dtype": array.dtype, "shape": array.shape, **kind}
        x = self.tensor(f"constant{len(self.graph.tensors)}", **kind)
        self.graph.tensors[x].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return x

    def weights(self, *shape):
        return self.rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)

    def conv(self, x, inputs, outputs, kernel=3, **options):
        weights = self.weights(outputs, kernel, kernel, inputs)
        return self.CONV_2D(x, weights, self.weights(outputs), **options)

    def __getattr__(self, kind):
        return lambda *inputs, **settings: self.add(kind, *inputs, **settings)

    def add(self, kind, *inputs, results=1, custom=None, stride=(1, 1), **options):
        result = {k: options.pop(k) for k in ("dtype", "shape", "scale", "zero") if k in options}
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if kind == "BROADCAST_TO" else 1  # it has no first one
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode, operator.customOptions = kind, list(custom or b"")
        usual = kind.title().replace("_", "")
        table = next((k for k, kinds in _OPTIONS.items() if kind in kinds.split()), usual)
        if hasattr(schema.BuiltinOptions, f"{table}Options"):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")()
            assert options.keys() <= vars(operator.builtinOptions).keys()
            vars(operator.builtinOptions).update(options, strideH=stride[0], strideW=stride[1])
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs = list(map(self.constant, inputs))
        name = f"{kind.lower()}{len(self.graph.operators)}"
        operator.outputs = [self.tensor(name + f":{n}" * (n > 0), **result) for n in range(results)]
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return operator.outputs if results > 1 else operator.outputs[0]

    def packed(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, folder, outputs):
        self.graph.outputs = outputs if isinstance(outputs, list) else [outputs]
        (folder / "model.tflite").write_bytes(self.packed())
        return folder / "model.tflite"

    def samples(self, count=3):
        return [self.rng.normal(size=(count, *shape)).astype(np.float32) for shape in self.shapes]


def source_outputs(path, samples, resolver=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
    """Real values in and out, for a model with a batch of 1."""
    interpreter = Interpreter(str(path), experimental_op_resolver_type=resolver)
    for port, x in zip(interpreter.get_input_details(), samples, strict=True):
        interpreter.resize_tensor_input(port["index"], (1, *x.shape[1:]))
    interpreter.allocate_tensors()
    results = []
    for sample in zip(*samples, strict=True):
        for port, x in zip(interpreter.get_input_details(), sample, strict=True):
            scale, zero = port["quantization"]
            if scale:
                limits = np.iinfo(port["dtype"])
                x = np.clip(np.rint(x / np.float32(scale)) + zero, limits.min, limits.max)
            interpreter.set_tensor(port["index"], x[None].astype(port["dtype"]))
        interpreter.invoke()
        results.append([])
        for port in interpreter.get_output_details():
            y, (scale, zero) = interpreter.get_tensor(port["index"]), port["quantization"]
            y = y[0] if y.shape[:1] == (1,) else y
            results[-1].append((y.astype(np.float32) - zero) * (scale or 1))
    return [np.array(y) for y in zip(*results, strict=True)]
