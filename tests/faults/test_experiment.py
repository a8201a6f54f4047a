"""Each outcome is what the host would see, whatever shortcuts lead to it."""

from collections import Counter
from dataclasses import replace

import pytest

from cnna.faults.outcomes import DETECTED, HUNG, MASKED, SILENT, Flip
from cnna.faults.tasks import Draw, experiment_on, inject
from tests.faults.subjects import CORES, built, subject

pytestmark = pytest.mark.slow


def flips(protection, experiment, count, *, matching=""):
    """Drawn evenly from the bits of the registers with these words in their paths."""
    registers = [
        each if matching in each.path else replace(each, words=0)
        for each in built(protection).registers
    ]
    return list(map(Draw(registers, experiment.cycles, seed=0), range(count)))


@pytest.mark.parametrize(("protection", "host_layer"), [("none", 0), ("none", 1), ("full", 1)])
def test_checkpoints_and_early_stops_change_no_outcome(protection, host_layer):
    with experiment_on(built(protection), subject(protection, host_layer=host_layer), 1) as tried:
        assert len(tried._starts) == 1 + host_layer
        drawn = flips(protection, tried, 100) + flips(protection, tried, 100, matching="_q")
        quick, spent = [], []
        for shortcuts in (True, False):
            before = tried._injector.now()
            quick.append([tried.outcome(flip, shortcuts=shortcuts) for flip in drawn])
            spent.append(tried._injector.now() - before)
    assert quick[0] == quick[1]
    assert Counter(each.kind for each in quick[0])[SILENT if protection == "none" else DETECTED] > 9
    assert spent[0] < spent[1] / 2


@pytest.mark.parametrize(
    ("path", "bit", "expected"),
    [
        ("u_counters.busy_q", 3, MASKED),
        ("u_control.read_error_q", 0, DETECTED),
        ("u_writer.u_open.count_q", 4, HUNG),
        ("u_drain.slot_q", 0, SILENT),
    ],
)
def test_each_outcome(path, bit, expected):
    number = [each.path for each in built("none").registers].index(path)
    with experiment_on(built("none"), subject("none"), 0) as experiment:
        assert experiment.outcome(Flip(number, 0, bit, experiment.cycles // 2)).kind == expected


def test_only_some_silent_flips_change_the_top_answer():
    with experiment_on(built("none"), subject("none"), 0) as experiment:
        drawn = flips("none", experiment, 600, matching="g_record_word")
        late = (replace(flip, cycle=experiment.cycles - 1 - flip.cycle // 10) for flip in drawn)
        found = list(map(experiment.outcome, late))
    assert {(each.kind, each.changes_top_answer) for each in found} == {
        (MASKED, False),
        (SILENT, False),
        (SILENT, True),
    }


@pytest.mark.parametrize(
    "matching",
    [
        *("u_queue.memory", "u_queue.head_q", "u_beats.memory", "u_table.memory"),
        *("u_ram.memory", "u_activations.g_part", "u_scratchpad.u_ram", "g_record_word"),
        *("u_pair.sum_o", "u_pair.product_q", "u_capture", "product_low_q", "u_terms.", "u_gains."),
    ],
)
def test_full_protection_leaves_no_flip_in_these_silent(matching):
    with experiment_on(built("full"), subject("full"), 0) as experiment:
        drawn = flips("full", experiment, 150, matching=matching)
        found = {experiment.outcome(flip).kind for flip in drawn}
    assert found == {MASKED, DETECTED}


def test_a_flip_in_a_checker_is_at_worst_a_needless_alarm():
    with experiment_on(built("full"), subject("full"), 0) as experiment:
        drawn = flips("full", experiment, 100, matching="_check.")
        assert {experiment.outcome(flip).kind for flip in drawn} == {MASKED, DETECTED}


def test_full_protection_leaves_a_tenth_of_the_silent_outcomes():
    silent = {
        level: sum(each.outcome == SILENT for each in inject(range(600), subject(level)))
        for level in CORES
    }
    assert silent["none"] >= 30
    assert silent["full"] <= silent["none"] / 10
