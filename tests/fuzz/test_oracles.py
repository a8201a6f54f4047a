"""An oracle passes what cnna makes of an input, and notices a wrong result that is planted."""

import importlib
import json
from dataclasses import replace

import pytest

from cnna.errors import CheckError
from tests.fuzz.toml import STORED
from tests.fuzz.verdicts import Wrong
from tests.fuzz.worker import write_files


def stored(name):
    return (STORED / name).read_bytes()


def boxes(target):
    pictures = {f"set/images/{name}.jpg": target.PICTURE for name in "ab"}
    return pictures | {"set/boxes.json": json.dumps(target.COCO).encode()}


# For each target: its input, a function of cnna, and what becomes of that function's result.
PLANTED = {
    "boards": (
        lambda _: {"mine.toml": stored("like.toml")},
        "cnna.hardware.boards.as_type",
        lambda value: value + 0.01 if isinstance(value, float) else value,
    ),
    "configurations": (
        lambda _: {"board.toml": stored("board.toml"), "space.toml": stored("space.toml")},
        "cnna.dse.plan._range",
        lambda values: values[:1],
    ),
    "labels": (
        lambda _: {"labels.txt": b'{"1": "dog", "0": "cat"}'},
        "cnna.data.labels._in_order",
        lambda names: names[::-1],
    ),
    "annotations": (boxes, "cnna.vision.coco_files._box", lambda box: [box[0] + 1, *box[1:]]),
    "onnx": (
        lambda _: {"model.onnx": stored("training/source.onnx")},
        "cnna.importers.from_onnx.translate._widened",
        lambda array: -array if array.ndim == 4 else array,
    ),
    "networks": (
        lambda _: {"net.cnna": stored("version1.cnna")},
        "cnna.graph.stored.Rescale",
        lambda rescale: replace(rescale, bias=rescale.bias + 1),
    ),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_wrong_result_is_noticed(name, tmp_path, monkeypatch):
    target = importlib.import_module(f"tests.fuzz.targets.{name}")
    files, function, spoil = PLANTED[name]
    write_files(tmp_path / "input", files(target))
    monkeypatch.chdir(tmp_path / "input")
    target.judge()

    module, _, attribute = function.rpartition(".")
    right = getattr(importlib.import_module(module), attribute)
    monkeypatch.setattr(function, lambda *args, **kwargs: spoil(right(*args, **kwargs)))
    with pytest.raises((Wrong, CheckError)):
        target.judge()
