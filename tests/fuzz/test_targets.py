"""A quick share of `python -m bench.fuzz`: the first inputs of its seed 0."""

import pytest

from tests.fuzz.hunt import hunt
from tests.fuzz.targets import TARGETS

INPUTS = {
    "networks": 50,
    "tflite": 30,
    "onnx": 50,
    "keras": 10,
    "labels": 1000,
    "annotations": 120,
    "boards": 80,
    "configurations": 80,
    "sweeps": 20,
}


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_each_input_gives_a_right_result_or_a_cause(target):
    tally = hunt(f"tests.fuzz.targets.{target}", inputs=INPUTS[target])
    assert not tally.faults, f"input {tally.faults[0].name}: {tally.faults[0].symptom}"
    assert tally.verdicts["accepted"] and tally.verdicts["refused"]
