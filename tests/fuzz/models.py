"""The oracles that networks and the three kinds of model share."""

from pathlib import Path
from unittest.mock import patch

import numpy as np

import cnna
from cnna.graph import limits
from tests.fuzz.verdicts import command, expect, expect_equal, no_refusal

# At cnna's own limits a sound model takes gigabytes and minutes. With these, all that it accepts
# fits the caps, and so a cap that is hit shows a size that no check has seen.
small_limits = patch.multiple(limits, MAX_TENSOR_VALUES=1 << 17, MAX_WEIGHT_BYTES=1 << 22)


@small_limits
def judge_export(model):
    """`cnna export` holds its reading to the model's own framework, and exits 1 if they differ.

    If the framework will not run the file, the user must be told.
    """
    command("export", model, "-o", "net.cnna")
    with no_refusal("the exported network"):
        net = cnna.load("net.cnna")
        told = any("was not checked" in note for note in net.provenance["warnings"])
        expect(net.provenance["check"] or told, "the import was not checked, and nothing says so")
        check_round_trip(net)


def samples_for(net):
    rng = np.random.default_rng(0)
    return [rng.standard_normal((1, *port.shape), np.float32) for port in net.graph.inputs]


def check_round_trip(net):
    """Gives the reference's answers."""
    answers = net.predict(samples_for(net))
    shapes = [y.shape[1:] for y in (answers if isinstance(answers, list) else [answers])]
    expect_equal(shapes, [port.shape for port in net.graph.outputs], "the outputs' shape")
    net.save("once.cnna")
    again = cnna.load("once.cnna")
    again.save("twice.cnna")
    expect(Path("once.cnna").read_bytes() == Path("twice.cnna").read_bytes(), "a save changes it")
    np.testing.assert_equal(again.predict(samples_for(net)), answers)
    return answers
