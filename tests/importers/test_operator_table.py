import re
from pathlib import Path

from cnna.importers.from_keras.functions import KERAS_OPS
from cnna.importers.from_keras.layers import LAYERS, TRAINING_ONLY
from cnna.importers.from_onnx.node import OPERATORS, QUANTIZED_OPERATORS
from cnna.importers.from_tflite.constants import FOLDS
from cnna.importers.from_tflite.node import ARITHMETIC, MOVES

PAGE = (Path(__file__).parents[2] / "docs/reference/operators.md").read_text(encoding="utf-8")


def listed(column):
    rows = [line.split("|") for line in PAGE.splitlines() if line.count("|") == 6]
    supported = [row[column] for row in rows if "nowhere" not in row[4]]
    return set(re.findall(r"\w+", " ".join(supported)))


def test_the_manual_lists_every_onnx_operator():
    assert OPERATORS.keys() | QUANTIZED_OPERATORS.keys() <= listed(2)


def test_the_manual_lists_every_keras_layer_and_operator():
    elsewhere = {*TRAINING_ONLY, "Activation", "RandomCrop"}
    kinds = {re.sub("[12]D$", "", kind) for kind in LAYERS.keys() - elsewhere}
    assert kinds | KERAS_OPS.keys() <= listed(3)


def test_the_manual_lists_just_the_tflite_operators_that_cnna_takes():
    section = PAGE.split("## TFLite's operators")[1].split("\n## ")[0]
    cells = [line.split("|")[2] for line in section.splitlines() if line.startswith("|")][2:]
    kinds = {entry.split()[-1] for cell in cells for entry in cell.split(",")}
    assert kinds == {*ARITHMETIC, *MOVES, *FOLDS}
