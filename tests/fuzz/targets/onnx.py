"""ONNX files, changed field by field."""

from contextlib import suppress
from functools import cache, partial

import onnx
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantFormat

from cnna.importers.from_onnx.node import OPERATORS, QUANTIZED_OPERATORS
from tests import detectors
from tests.fuzz import archives, models, mutate
from tests.fuzz.toml import STORED
from tests.onnx_models import random_model
from tests.quantized_models import few_bits, statically_quantized

_DRAWN, _QUANTIZED = 200, 12
_WHOLE = [partial(onnx.load, STORED / "training/source.onnx"), lambda: few_bits(2)[0]]
_WHOLE += [detectors.yolov8, detectors.yolox, detectors.segmenter]
_KINDS = sorted({*OPERATORS, *QUANTIZED_OPERATORS, "Constant", "ConstantOfShape", "If", "Loop"})
_MODES = ["SAME_UPPER", "SAME_LOWER", "VALID", "nearest", "linear", "reflect", "wrap", "floor"]
_MODES += ["align_corners", "asymmetric", "tf_crop_and_resize", "not_larger", "CRD", "tanh"]


def make(rng):
    kind, count = rng.choice(
        [*[(_drawn, _DRAWN)] * 6, *[(_quantized, _QUANTIZED)] * 3, (_whole, 5)]
    )
    data = kind(rng.randrange(count))
    if rng.random() < 0.1:
        return {"model.onnx": mutate.in_bytes(rng, data)}
    model = onnx.load_from_string(data)
    for _ in mutate.times(rng):
        while model.SerializeToString() == data:
            # Protobuf takes no value of another type or range, and a change may find no place.
            with suppress(TypeError, ValueError, LookupError, OverflowError, onnx.defs.SchemaError):
                rng.choice([_field, _field, _field, _tensor, _node, _attribute])(rng, model)
        data = model.SerializeToString()
    return {"model.onnx": data}


def judge():
    models.judge_export("model.onnx")


@cache
def _drawn(seed):
    return random_model(seed)[0].SerializeToString()


@cache
def _quantized(seed):
    form = (QuantFormat.QDQ, QuantFormat.QOperator)[seed % 2]
    model, samples = random_model(seed, host=False)
    model = statically_quantized(model, samples, quant_format=form, per_channel=seed % 4 > 1)
    return model.SerializeToString()


@cache
def _whole(number):
    return _WHOLE[number]().SerializeToString()


def _messages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _messages(inner)


def _field(rng, model):
    """Each type of message is as likely as any other, but for the two that mean most."""
    messages = list(_messages(model))
    kinds = sorted({type(each) for each in messages}, key=str)
    kind = rng.choice([*kinds, *[AttributeProto] * 6, *[NodeProto] * 3])
    message = rng.choice([each for each in messages if type(each) is kind])
    given = [field for field, _ in message.ListFields()]
    field = rng.choice(given if rng.random() < 0.8 else list(message.DESCRIPTOR.fields))
    old = getattr(message, field.name)
    names = [name for node in model.graph.node for name in (*node.input, *node.output)]
    if rng.random() < 0.1:
        message.ClearField(field.name)
    elif hasattr(old, "ListFields"):
        old.SetInParent()
    elif isinstance(old, bytes):
        new = rng.choice([mutate.in_bytes(rng, old), rng.choice(_MODES).encode()])
        setattr(message, field.name, new)
    elif not hasattr(old, "extend"):
        setattr(message, field.name, mutate.value(rng, old, names))
    elif not field.message_type:
        new = mutate.in_tree(rng, list(old) or [1], names)
        old.extend(new)
        del old[: len(old) - len(new)]
    elif old and rng.random() < 0.5:
        del old[rng.randrange(len(old))]
    else:
        old.append(rng.choice(old)) if old else old.add()


def _tensor(rng, model):
    """The small ones hold the shapes, the axes and the scales."""
    tensor = min(rng.choices(model.graph.initializer, k=2), key=TensorProto.ByteSize)
    array = archives.in_array(rng, numpy_helper.to_array(tensor))
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def _node(rng, model):
    rng.choice(model.graph.node).op_type = rng.choice(_KINDS)


def _attribute(rng, model):
    """One that the operator has, and the model leaves at its default."""
    node = rng.choice(model.graph.node)
    name, given = rng.choice(sorted(onnx.defs.get_schema(node.op_type).attributes.items()))
    values = {
        "INT": mutate.number(rng, 1),
        "INTS": [mutate.number(rng, 1)] * rng.choice([1, 2, 4]),
        "FLOAT": mutate.number(rng, 1.0),
        "STRING": rng.choice(_MODES),
    }
    node.attribute.append(helper.make_attribute(name, values[given.type.name]))
